// Servers that say too much, or nothing.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { folder, read } from "../../support/machine.mjs";

export const event = (data) => `data: ${JSON.stringify(data)}\n\n`;

/** Gives the server's address. */
export async function listen(t, server) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** An answer of `start`, and then `piece` for as long as anyone listens. */
export const flood =
  (piece, { start = "", status = 200, type = "text/event-stream" } = {}) =>
  (_, response) => {
    response.writeHead(status, { "content-type": type, location: "/again" }).write(start);
    const bytes = Buffer.from(piece.repeat(Math.ceil(65_536 / piece.length)));
    const source = new Readable({ read: () => source.push(bytes) });
    pipeline(source, response, () => {});
  };

/** For `serves`: a model that answers so. */
export const asModel = (answer) => async (t) => ({
  model: `test:m@${await listen(t, createServer(answer))}/v1`,
});

/** For `serves`: the scripted model, and a server that answers so, whose address is in `variable`. */
export const beside =
  (variable, answer) =>
  async (t, { serve, startWaiting }) => {
    const server = createServer(answer).on("request", startWaiting);
    return { ...(await serve()), env: { [variable]: await listen(t, server) } };
  };

/** For `serves`: the scripted model, and a proxy that itself answers so as the marketplace. */
export const asMarketplace =
  (answer) =>
  async (t, { serve }) => {
    const dir = folder();
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert
      -subj /CN=test -addext subjectAltName=DNS:api.skillsmp.com -addext basicConstraints=CA:FALSE`;
    execFileSync("openssl", request.split(/\s+/), { cwd: dir, stdio: "pipe" });
    const secure = createSecureServer({ key: read(dir, "key"), cert: read(dir, "cert") }, answer);
    const proxy = createServer().on("connect", (_, socket) => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      secure.emit("connection", socket);
    });
    const env = {
      SKILLSMP_API_KEY: "k",
      HTTPS_PROXY: await listen(t, proxy),
      NODE_EXTRA_CA_CERTS: join(dir, "cert"),
    };
    return { ...(await serve()), env };
  };

/** For `sdk`: asks the scripted model as if it were Bedrock, which needs credentials first. */
export const askBedrock = ({ query, show }, options) => {
  process.env.AWS_ENDPOINT_URL = options.model.split("@")[1];
  show(query({ ...options, model: "amazon-bedrock:m" }));
};
