import { once } from "node:events";
import { createServer } from "node:http";
import { codeOf, messageOf } from "../failure.js";

/** The machine has no IPv6. */
const NO_SUCH_ADDRESS = ["EADDRNOTAVAIL", "EAFNOSUPPORT", "EPROTONOSUPPORT"];

/**
 * `localhost` is two addresses. We take both, or another program could get the launch URL.
 * @param {import("../config.js").Config} config
 * @param {import("node:http").RequestListener} onRequest
 * @param {import("./sockets.js").Sockets["upgrade"]} onUpgrade
 */
export async function listen({ host, isLoopback, port: wanted }, onRequest, onUpgrade) {
  /** @type {import("node:http").Server[]} */
  const servers = [];
  const close = () =>
    Promise.all(
      servers.map((server) => {
        const closed = new Promise((resolve) => server.close(resolve));
        server.closeAllConnections();
        return closed;
      }),
    );

  let port = wanted;
  for (const address of isLoopback ? ["127.0.0.1", "::1"] : [host]) {
    const server = createServer(onRequest).on("upgrade", onUpgrade);
    try {
      await once(server.listen(port, address), "listening");
    } catch (error) {
      if (servers.length > 0 && NO_SUCH_ADDRESS.includes(codeOf(error) ?? "")) continue;
      await close();
      throw new Error(explain(error, address, port), { cause: error });
    }
    server.on("error", (error) => console.warn(`The web UI lost a connection: ${error.message}`));
    servers.push(server);
    port = /** @type {import("node:net").AddressInfo} */ (server.address()).port;
  }
  return { port, close };
}

/**
 * @param {unknown} error
 * @param {string} address
 * @param {number} port
 */
function explain(error, address, port) {
  switch (codeOf(error)) {
    case "EADDRINUSE":
      return `Port ${port} is in use. Stop the program that has it, or give your command another number with --port.`;
    case "EACCES":
      return `You may not listen on port ${port}. Choose one above 1023 with --port.`;
    default:
      return `The web UI cannot listen on ${address}: ${messageOf(error)}. Check GITAGENT_HOST.`;
  }
}
