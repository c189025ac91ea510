const PULSE_MS = 20_000;

/**
 * Ends a connection whose other side has gone without a word, as after a change of network.
 * @param {import("ws").WebSocket} socket An open one.
 */
export function watchPulse(socket) {
  let isAlive = true;
  const revive = () => {
    isAlive = true;
  };
  const timer = setInterval(() => {
    if (!isAlive) return socket.terminate();
    isAlive = false;
    socket.ping();
  }, PULSE_MS).unref();
  socket.on("pong", revive).on("message", revive);
  socket.on("close", () => clearInterval(timer));
}
