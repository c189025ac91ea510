// A stand-in for e2b's API and for the daemon in its VMs, and a git remote that wants a token.
// A "VM" is a folder, and its commands run on this machine.

import { spawn } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { folder, git, needsNode20, repository } from "./machine.mjs";
import { listen } from "./servers.mjs";

export const API_KEY = `e2b_${"0123456789".repeat(4)}`;
export const TOKEN = "git-token-0123456789";
export const NEEDS_E2B = {
  skip: needsNode20("the e2b SDK"),
};

async function serve(t, handle) {
  const server = createServer(async (request, response) => {
    const chunks = [];
    for await (const chunk of request) chunks.push(chunk);
    handle(request, Buffer.concat(chunks), response, new URL(request.url, "http://localhost"));
  });
  const port = await listen(t, server);
  return `http://127.0.0.1:${port}`;
}

function frame(flag, message) {
  const json = Buffer.from(JSON.stringify(message));
  const head = Buffer.from([flag, 0, 0, 0, 0]);
  head.writeUInt32BE(json.length, 1);
  return Buffer.concat([head, json]);
}

/** `vms` lists every VM made; `heard` is all that the SDK sent. What `isIgnored` gets no answer. */
export async function serveE2b(t, isIgnored = () => false) {
  const vms = [];
  const heard = [];
  const url = await serve(t, async (request, body, response, { pathname, searchParams }) => {
    heard.push(JSON.stringify(request.headers), body.toString("latin1"));
    if (isIgnored(`${pathname} ${heard.at(-1)}`)) return;
    const reply = (status, json) => {
      response.writeHead(status, { "content-type": "application/json" });
      response.end(JSON.stringify(json));
    };
    if (pathname.includes("/sandboxes")) {
      if (request.headers["x-api-key"] !== API_KEY) {
        return reply(401, { code: 401, message: "Invalid API key" });
      }
      if (request.method === "DELETE") {
        vms[pathname.split("/").pop()].isRunning = false;
        return response.writeHead(204).end();
      }
      const [, known] = pathname.match(/(\d+)\/connect$/) ?? [];
      if (known && !vms[known].isRunning) return reply(404, { code: 404, message: "Not found" });
      const details = { envdVersion: "0.5.0", envdAccessToken: "access" };
      if (known) return reply(200, { sandboxID: known, ...details });
      vms.push({ settings: JSON.parse(body), home: folder(), temp: folder(), isRunning: true });
      return reply(201, { sandboxID: String(vms.length - 1), ...details });
    }

    const vm = vms[request.headers["e2b-sandbox-id"]];
    if (!vm?.isRunning) return reply(502, { code: 502, message: "The sandbox was not found" });
    const place = (text) =>
      text.replace(/\/tmp(?=\/gitagent-[0-9a-f]{8})/g, vm.temp).replaceAll("/home/user", vm.home);
    if (pathname === "/files") {
      const path = place(searchParams.get("path"));
      if (request.method === "GET") {
        if (vm.refusesDownloads) return reply(500, { code: 500, message: "Internal error" });
        if (!existsSync(path)) return reply(404, { code: 404, message: "No such file" });
        return response.end(readFileSync(path));
      }
      const headers = { "content-type": request.headers["content-type"] };
      const form = await new Response(body, { headers }).formData();
      writeFileSync(path, Buffer.from(await form.get("file").arrayBuffer()));
      return reply(200, [{ name: "file", type: "file", path }]);
    }

    const { cmd, args, cwd, envs } = JSON.parse(body.subarray(5)).process;
    const env = { PATH: process.env.PATH, HOME: vm.home, ...vm.settings.envVars, ...envs };
    const child = spawn(cmd, args.map(place), { cwd: place(cwd ?? vm.home), env });
    child.stdin.end();
    const send = (event) => response.write(frame(0, { event }));
    response.writeHead(200, { "content-type": "application/connect+json" });
    send({ start: { pid: child.pid } });
    for (const stream of ["stdout", "stderr"]) {
      child[stream].on("data", (bytes) => send({ data: { [stream]: bytes.toString("base64") } }));
    }
    child.on("close", (code) => {
      send({ end: { exitCode: code ?? -1, exited: true } });
      response.end(frame(2, {}));
    });
  });
  return { vms, heard, env: { E2B_API_KEY: API_KEY, E2B_API_URL: url, E2B_SANDBOX_URL: url } };
}

/** A remote named `project`, with these files on `main`, or empty. */
export async function serveRemote(t, files) {
  const root = folder();
  if (files) git(root, "clone", "-q", "--bare", repository(files), "project.git");
  else git(root, "init", "-q", "--bare", "project.git");
  const origin = await serve(t, (request, body, response, { pathname, search }) => {
    const given = Buffer.from(request.headers.authorization?.slice(6) ?? "", "base64").toString();
    if (!given.endsWith(`:${TOKEN}`)) {
      return response.writeHead(401, { "www-authenticate": "Basic" }).end();
    }
    const env = {
      ...process.env,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "tester",
      REQUEST_METHOD: request.method,
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    };
    const backend = spawn("git", ["http-backend"], { env });
    const chunks = [];
    backend.stdin.on("error", () => {}).end(body);
    backend.stdout.on("data", (chunk) => chunks.push(chunk));
    backend.on("close", () => {
      const output = Buffer.concat(chunks);
      const end = output.indexOf("\r\n\r\n");
      const lines = output.subarray(0, end).toString().split("\r\n");
      const { Status = "200", ...headers } = Object.fromEntries(lines.map((it) => it.split(": ")));
      response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(end + 4));
    });
  });
  return { url: `${origin}/project.git`, dir: join(root, "project.git") };
}
