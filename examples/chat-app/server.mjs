// The back end: the page, and four routes.

import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { postgresStore } from "@open-gitagent/fleet/postgres";
import {
  chatResponse,
  deleteUser,
  getChatMessages,
  listSessions,
  openAgent,
  tool,
} from "@open-gitagent/gitagent";
import { build } from "esbuild";
import { z } from "zod";

const { DATABASE_URL, MODEL, PORT = "3000" } = process.env;
const here = (/** @type {string} */ path) => fileURLToPath(new URL(path, import.meta.url));
const place = {
  agent: here("agent"),
  store: DATABASE_URL ? postgresStore(DATABASE_URL) : undefined,
};

const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Tea shop</title>
<meta name="viewport" content="width=device-width"><style>
  body { font: 1rem/1.5 system-ui; max-width: 44rem; margin: 2rem auto; padding: 0 1rem; color-scheme: light dark }
  nav, form { display: flex; flex-wrap: wrap; gap: .5rem; margin: 1rem 0 } input { flex: 1 }
  p { white-space: pre-wrap } .user { font-weight: 600 } [aria-current=true] { font-weight: 700 }
</style><main></main><script type="module" src="/page.js"></script>`;
const script = await build({
  entryPoints: [here("page.jsx")],
  bundle: true,
  minify: true,
  jsx: "automatic",
  write: false,
});

/** @param {string} user A tool knows its user from here, and never from the model. */
const refund = (user) =>
  tool("refund", "Refunds an order of this customer", { order: z.number().int() }, ({ order }) => {
    console.log(`Refunded order ${order} of ${user}`);
    return `Order ${order} is refunded.`;
  });

/** @param {Request} request */
async function route(request) {
  const { pathname, searchParams } = new URL(request.url);
  const respond = (/** @type {string} */ text, /** @type {string} */ type) =>
    new Response(text, { headers: { "content-type": type } });
  if (pathname === "/") return respond(PAGE, "text/html");
  if (pathname === "/page.js") return respond(script.outputFiles[0].text, "text/javascript");
  const user = request.headers.get("x-user");
  if (user === null) return new Response("Nobody is signed in", { status: 401 });
  const own = { ...place, user };
  switch (`${request.method} ${pathname}`) {
    case "POST /api/chat":
      return chatResponse(request, {
        ...own,
        model: MODEL,
        tools: [refund(user)],
        hooks: { onError: ({ error }) => console.error(error) },
      });
    case "GET /api/chat":
      return Response.json(await getChatMessages(searchParams.get("id") ?? "", own));
    case "GET /api/me": {
      const [sessions, memory] = await Promise.all([listSessions(own), openAgent(own).memory()]);
      const chats = sessions.map(({ id, title }) => ({ id, title }));
      return Response.json({ chats, memory: memory.map((entry) => entry.text) });
    }
    case "DELETE /api/me":
      await deleteUser(user, place);
      return Response.json({});
    default:
      return new Response("Not found", { status: 404 });
  }
}

const server = createServer(async (incoming, outgoing) => {
  // Another site's page must not reach this server under a name of its own.
  if (!/^(localhost|127\.0\.0\.1):\d+$/.test(incoming.headers.host ?? ""))
    return outgoing.writeHead(403).end();
  try {
    const response = await route(
      new Request(`http://localhost${incoming.url}`, {
        method: incoming.method,
        headers: /** @type {Record<string, string>} */ (incoming.headers),
        body: incoming.method === "POST" ? /** @type {any} */ (incoming) : undefined,
        .../** @type {object} */ ({ duplex: "half" }),
      }),
    );
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    // If the browser leaves, this cancels the body, which stops the agent.
    await pipeline(Readable.fromWeb(/** @type {any} */ (response.body)), outgoing);
  } catch (error) {
    if (outgoing.headersSent) return;
    console.error(error);
    outgoing.writeHead(500).end("It failed. The server's log says why.");
  }
});
server.listen(Number(PORT), "127.0.0.1", () => {
  console.log(`Open http://localhost:${Object(server.address()).port}`);
});
