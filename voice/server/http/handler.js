// Every HTTP request: first the gate, then an asset or a route.

import { DOOR_HEADERS, doorPage } from "../access/door.js";
import { Failure, forPage, messageOf, statusOf } from "../failure.js";
import { findAsset } from "./assets.js";
import { parseObject, readBody } from "./body.js";

/**
 * @import { IncomingMessage, OutgoingHttpHeaders, RequestListener } from "node:http"
 * @typedef {{ status: number, headers: OutgoingHttpHeaders, body?: string | Buffer }} Reply
 *
 * @callback Route Gives a value for JSON, or a Buffer.
 * @param {Record<string, unknown>} fields Those of the query, and of a body of JSON.
 * @param {IncomingMessage} request
 * @returns {unknown}
 *
 * @typedef {Record<string, Route>} Routes By method and path: `GET /api/files`.
 */

const MAX_FORM_BYTES = 4096;
/** Room for the largest file that the editor opens, with JSON's escapes. */
const MAX_JSON_BYTES = 8 << 20;

const ALWAYS = {
  "cache-control": "no-store",
  "content-security-policy": "default-src 'none'; sandbox; frame-ancestors 'none'",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
};
/** No browser runs or renders what is sent like this. */
const BYTES = { "content-type": "application/octet-stream", "content-disposition": "attachment" };

/**
 * @param {import("../access/gate.js").Gate} gate
 * @param {import("../agent/agent.js").Agent} agent
 * @param {Routes} routes
 * @param {(isEverywhere: boolean) => void} onSignOut
 * @returns {RequestListener}
 */
export function createHandler(gate, { secrets, stringify }, routes, onSignOut) {
  /** @type {(status: number, value: unknown) => Reply} */
  const json = (status, value) => ({
    status,
    headers: { "content-type": "application/json" },
    body: stringify(value ?? {}),
  });
  /** @type {(status: number, problem?: string, username?: string) => Reply} */
  const door = (status, problem, username) => ({
    status,
    headers: DOOR_HEADERS,
    body: doorPage(gate.wantsPassword, problem, username),
  });

  /** @type {(request: IncomingMessage) => Promise<Reply>} */
  async function signIn(request) {
    const form = new URLSearchParams(String(await readBody(request, MAX_FORM_BYTES)));
    try {
      gate.checkPassword(request, form.get("username") ?? "", form.get("password") ?? "");
      return { status: 303, headers: gate.welcome(request) };
    } catch (error) {
      if (error instanceof Failure)
        return door(error.status, error.message, form.get("username") ?? "");
      throw error;
    }
  }

  /** @type {(request: IncomingMessage, isEverywhere: boolean) => Reply} */
  function signOut(request, isEverywhere) {
    const reply = json(200, {});
    Object.assign(reply.headers, gate.signOut(request, isEverywhere));
    onSignOut(isEverywhere);
    return reply;
  }

  /** @type {(request: IncomingMessage, url: URL) => Promise<Reply>} */
  async function callRoute(request, url) {
    gate.checkKey(request, request.headers["x-gitagent-key"]);
    const name = `${request.method} ${url.pathname}`;
    if (name === "POST /api/sign-out") return signOut(request, false);
    if (name === "POST /api/sign-out/everywhere") return signOut(request, true);
    const route = routes[name];
    if (!route) throw new Failure(404, `There is no route ${name}.`);
    const isJson = request.headers["content-type"] === "application/json";
    const body = isJson ? parseObject(String(await readBody(request, MAX_JSON_BYTES))) : {};
    secrets.refresh();
    const value = await route({ ...Object.fromEntries(url.searchParams), ...body }, request);
    return Buffer.isBuffer(value) ? { status: 200, headers: BYTES, body: value } : json(200, value);
  }

  /** @type {(request: IncomingMessage) => Promise<Reply>} */
  async function answer(request) {
    gate.checkSource(request);
    if (!request.url?.startsWith("/")) throw new Failure(400, "The path must start with /.");
    const url = new URL(`http://server${request.url}`);
    if (url.pathname.startsWith("/api/")) return callRoute(request, url);
    if (url.pathname === "/sign-in")
      return request.method === "POST" && gate.wantsPassword ? signIn(request) : door(401);

    const token = url.searchParams.get("token");
    if (token !== null && gate.takesToken(token))
      return { status: 303, headers: gate.welcome(request) };
    if (!gate.hasCookie(request))
      return door(401, token === null ? undefined : "That link is not valid, or not any more.");
    if (token !== null) return { status: 303, headers: { location: "/" } };

    const asset = findAsset(url.pathname, request.headers.host ?? "");
    if (!asset) throw new Failure(404, "There is no such page.");
    return { status: 200, ...asset };
  }

  return async (request, response) => {
    const { status, headers, body } = await answer(request).catch((cause) => {
      const error = forPage(cause);
      return json(statusOf(error), { error: messageOf(error) });
    });
    response.writeHead(status, { ...ALWAYS, ...headers }).end(body);
  };
}
