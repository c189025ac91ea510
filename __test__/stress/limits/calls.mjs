// Past the limits of tools, hooks and MCP servers.

import { fixture } from "../../fixtures/mcp/support.mjs";
import { guard, manifest, scriptTool, skill } from "../../support/files.mjs";
import { calls, toolNames } from "../../support/model.mjs";
import { asMarketplace, beside, event, flood } from "./servers.mjs";
import { device, MB, nested, pipe, times, vast, write } from "./sizes.mjs";

const serving = (servers) => manifest(`mcp_servers: ${JSON.stringify(servers)}\n`);
const told = (request) => request.messages.findLast(({ role }) => role === "tool").content;
const toldAtMost = (count) => (request) => told(request).length < count + 200;
const PNG = "89504e470d0a1a0a00";
const image = { type: "image", mimeType: "image/png", data: btoa("\x89PNG\r\n\x1a\n") };
const skills = (count) => Object.assign({}, ...times(count, (n) => skill(`s${n}`, "Deploy sites")));
const begin = () => ["task_tracker", { action: "begin", objective: "Deploy sites" }];
const listed = (request) => told(request).match(/^- /gm).length;
const photo = () => ["capture_photo", { reason: "A" }];
const COPIES = "~/.gitagent/replaced";
const FRESH_FRAME = "touch -d tomorrow memory/.latest-frame.jpg";
const edit = (old_string, new_string, regex) => () => [
  "edit",
  { path: "a", old_string, new_string, regex, replace_all: true },
];

/** An MCP server whose stream breaks in a call, and cannot be had again. */
async function breaking(request, response) {
  if (request.method !== "POST") return response.writeHead(500).end();
  const { id, method } = JSON.parse(Buffer.concat(await request.toArray()));
  if (id === undefined) return response.writeHead(202).end();
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (method === "tools/call") return response.write("id: 1\ndata:\n\n", () => response.destroy());
  const serverInfo = { name: "s", version: "1" };
  const hello = { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo };
  const result = method === "initialize" ? hello : { tools: [{ name: "act", inputSchema: {} }] };
  response.end(event({ jsonrpc: "2.0", id, result }));
}

export const CALLS = {
  "a command's output": {
    call: () => ["cli", { command: "head -c 1100M /dev/zero" }],
    says: /output truncated/,
    hears: toldAtMost(100_000),
  },
  "a command that never ends": {
    call: () => ["cli", { command: "yes", timeout: 0.5 }],
    says: /timed out after 0.5 seconds/,
  },
  "a page of read": {
    files: { a: "x\n".repeat(3000) },
    call: () => ["read", { path: "a" }],
    says: /Showing lines 1-2000 of 3000/,
  },
  "a line of read": {
    files: { a: "x".repeat(200_000) },
    makes: vast("a", "1100M"),
    call: () => ["read", { path: "a" }],
    says: /Line 1 is cut at 100000 bytes/,
  },
  "an image that is read": {
    files: { "a.png": Buffer.from(PNG, "hex") },
    makes: vast("a.png"),
    call: () => ["read", { path: "a.png" }],
    says: /Binary file/,
  },
  "a UTF-16 file that is read": {
    files: { a: Buffer.from("fffe", "hex") },
    makes: vast("a"),
    call: () => ["read", { path: "a" }],
    says: /EFBIG: larger than the limit of 64 MB/,
  },
  "the age of copies of replaced files": {
    files: { a: "old" },
    makes: `mkdir -p ${COPIES}; for n in $(seq 150); do touch -d "31 days ago" ${COPIES}/$n; done`,
    call: () => ["write", { path: "a", content: "new" }],
    checks: `ls ${COPIES} | wc -l | sed s/^/Kept:/`,
    says: /Kept:100\n/,
  },
  "the size of copies of replaced files": {
    files: { a: "old" },
    makes: `mkdir -p ${COPIES}; truncate -s 1G ${COPIES}/earlier`,
    call: () => ["write", { path: "a", content: "new" }],
    checks: `echo Kept: $(ls ${COPIES})`,
    says: /Kept: \w+-a\n/,
  },
  "the unknown arguments that an error lists": {
    call: () => ["cli", Object.fromEntries(times(10_000, (n) => [`key${n}`, 1]))],
    says: /it has no argument/,
    hears: toldAtMost(4000),
  },
  "a device that is read": { call: () => ["read", { path: "/dev/zero" }], says: /not a regular/ },
  "a file that is edited": {
    makes: vast("a"),
    call: edit("x", "y"),
    says: /EFBIG: larger than the limit of 64 MB/,
  },
  "a file in a snapshot": {
    makes: vast("a"),
    call: () => ["cli", { command: "sh -c true" }],
    says: /a is in no snapshot .*limit of 32 MB/,
  },
  "what an edit makes": {
    files: { a: "x".repeat(100_000) },
    call: edit("x", "y".repeat(100_000)),
    says: /limit of 64 MB/,
  },
  "what a pattern makes": {
    files: { a: "é世".repeat(16_000) },
    call: edit(".", "$'", true),
    says: /limit of 64 MB/,
  },
  "a pattern's time": {
    files: { a: `${"a".repeat(50)}!` },
    call: edit("(a+)+$", "b", true),
    says: /more than 5 seconds/,
  },
  "a path in a call": {
    call: () => ["write", { path: "a/".repeat(200_000), content: "" }],
    sdk: ({ query, show }, options) => show(query({ ...options, permissionMode: "acceptEdits" })),
    says: /ENAMETOOLONG/,
  },
  "grep's results, lines and files": {
    files: { a: "x".repeat(10_000), b: "x".repeat(10_000), c: "x\n".repeat(300) },
    makes: vast("b"),
    call: () => ["grep", { pattern: "x" }],
    says: [/a:1:x{500}…/, /limit of 64 MB, 'b'/, /Showing the first 200 results/],
  },
  "grep's output": {
    files: { a: `${"x".repeat(400)}\n`.repeat(1000) },
    call: () => ["grep", { pattern: "x", limit: 1e9, context: 1e9 }],
    says: /Narrow the search\./,
    hears: toldAtMost(50_000),
  },
  "grep's pattern": {
    call: () => ["grep", { pattern: "a|".repeat(MB / 4) }],
    says: /longer than the limit of 100000 bytes/,
  },
  "what grep's pattern compiles to": {
    call: () => ["grep", { pattern: "((\\w{999}){999}){999}" }],
    says: /Invalid pattern: .*limit/,
  },
  "a glob": {
    call: () => ["glob", { pattern: `${"{a,".repeat(100_000)}${"}".repeat(100_000)}` }],
    says: /longer than the limit of 100000 bytes/,
  },
  "a glob's depth": {
    call: () => ["glob", { pattern: `${"{".repeat(50_000)}${"}".repeat(50_000)}` }],
    says: /Invalid glob/,
  },
  "ignore rules that never end, below a search": {
    files: { "sub/a": "", b: "" },
    makes: device("sub/.gitignore"),
    call: () => ["glob", { pattern: "b" }],
    says: /b\\n\\n\[Folders that could not be read: 1\]/,
  },
  "ignore rules that never end, above a search": {
    files: { "sub/a": "" },
    makes: device(".ignore"),
    call: () => ["glob", { pattern: "a", path: "sub" }],
    says: /not a regular file within the limit of 16 MB/,
  },
  "ignore rules that never end, in a snapshot": {
    makes: device("sub/.gitignore"),
    call: () => ["cli", { command: "sh -c 'echo $((6 * 7)) apples'" }],
    says: /42 apples/,
  },
  "ignore rules that nest": {
    files: { ".gitignore": `${"{a,".repeat(100_000)}${"}".repeat(100_000)}\n` },
    call: () => ["glob", { pattern: "*.yaml" }],
    says: /Done/,
  },
  "the memory that is loaded": {
    files: { "memory/MEMORY.md": "- A fact\n".repeat(100_000) },
    call: () => ["memory", { action: "load" }],
    says: /earlier lines of memory\/MEMORY.md are not shown/,
    hears: toldAtMost(200_000),
  },
  "the memories that are found": {
    files: { "memory/MEMORY.md": `- A fact ${"x".repeat(2000)}\n`.repeat(100) },
    call: () => ["memory", { action: "search", query: "fact" }],
    says: /Showing the best 40 of 100/,
    hears: toldAtMost(40 * 1100),
  },
  "a lock that is a pipe": {
    makes: pipe(".gitagent/memory.lock"),
    call: () => ["memory", { action: "append", content: "- A fact" }],
    says: /not a regular file, '.gitagent\/memory.lock'/,
  },
  "the list of tasks": {
    makes: vast(".gitagent/learning/tasks.json"),
    call: () => ["task_tracker", { action: "list" }],
    says: /limit of 64 MB/,
  },
  "a month's archive": {
    files: { "memory/MEMORY.md": "- A fact\n" },
    makes: vast("memory/archive/2020-01.md"),
    call: () => ["memory", { action: "search", query: "fact" }],
    says: /limit of 64 MB.*2020-01.md/,
  },
  "the skills that are found": {
    files: skills(101),
    call: () => ["skill_search", { query: "deploy ".repeat(MB) }],
    says: /Done/,
    hears: (request) => listed(request) === 10,
  },
  "the skills that are suggested": {
    files: skills(7),
    serves: asMarketplace(flood("[")),
    call: begin,
    says: /Done/,
    hears: (request) => listed(request) === 5,
  },
  "the skills that the marketplace suggests": {
    serves: asMarketplace((_, response) =>
      response.end(JSON.stringify({ results: times(1000, (n) => ({ name: `m${n}` })) })),
    ),
    call: begin,
    says: /m4: \[marketplace\]"/,
  },
  "a skill's negative examples": {
    files: {
      ...skill("s", "S", `negative_examples: [${times(10_000, (n) => `e${n}`)}]\n`),
      ".gitagent/learning/tasks.json": JSON.stringify({
        tasks: [{ id: "t", objective: "Go", status: "active", attempts: 1, steps: [] }],
      }),
    },
    call: () => [
      "task_tracker",
      { action: "end", task_id: "t", outcome: "failure", failure_reason: "new", skill_used: "s" },
    ],
    checks: "echo Kept: $(grep -oE 'e[0-9]+|new' skills/s/SKILL.md)",
    says: /Kept: e9991( e\d+){8} new\n/,
  },
  "a photo": {
    makes: `${vast("memory/.latest-frame.jpg")}; ${FRESH_FRAME}`,
    call: photo,
    says: /limit of 64 MB/,
  },
  "the index of photos": {
    makes: `${vast("memory/photos/INDEX.md")}; ${FRESH_FRAME}`,
    call: photo,
    checks: "echo Left: $(ls memory/photos)",
    says: [/limit of 64 MB.*INDEX.md/, /Left: INDEX.md\n/],
  },
  "a file that is read in a sandbox": {
    makes: vast("a"),
    call: () => ["read", { path: "a" }],
    args: ["--sandbox", "Go"],
    says: /limit of 64 MB/,
  },
  "a script tool's output": {
    files: scriptTool("loud", "head -c 100M /dev/zero | tr '\\0' x"),
    call: () => ["loud"],
    says: /output truncated/,
    hears: toldAtMost(100_000),
  },
  "the depth of arguments": {
    call: () => ["read", `{"path":"a","more":${nested(126)}}`],
    sdk: async ({ query, show }, options) => {
      await show(query(options));
      await show(query({ ...options, continue: true }));
    },
    says: [/nested past the limit of 100 levels/, /started[\s\S]*started/],
  },
  "a schema that refers to itself": {
    call: () => ["loop", { a: 1 }],
    sdk: ({ query, show, tool }, options) => {
      const schema = { allOf: [{ $ref: "#" }], properties: { a: { $ref: "#/properties/a" } } };
      show(query({ ...options, tools: [tool("loop", "", schema, () => "Ran")] }));
    },
    says: /Done/,
  },
  "a schema of many branches": {
    sdk: ({ query, show, tool }, options) => {
      const branch = (_, kind) => ({ properties: { kind: { const: kind } } });
      const schema = { oneOf: Array.from({ length: 20_000 }, branch) };
      show(query({ ...options, tools: [tool("wide", "", schema, () => "")] }));
    },
    says: /Done/,
    hears: ({ tools }) => tools.at(-1).function.parameters.properties.kind.anyOf.length === 20_000,
  },
  "a handler's text": {
    call: () => ["long"],
    sdk: async ({ query, tool }, options) => {
      const tools = [tool("long", "", {}, () => "x".repeat(3e6))];
      for await (const { content } of query({ ...options, tools, maxTurns: 1 })) {
        console.log(content?.replace(/x{9,}/g, ""));
      }
    },
    says: /2000000 chars truncated/,
  },
  "what buildTool's handler gives": {
    call: () => ["long"],
    sdk: ({ buildTool, query, show }, options) => {
      const execute = () => "x".repeat(2 ** 27);
      show(query({ ...options, tools: [buildTool({ name: "long", description: "", execute })] }));
    },
    says: /Done/,
    hears: toldAtMost(50_000),
  },
  "complaints about arguments": {
    call: () => ["numbers", { list: times(10_000, () => "x".repeat(1000)) }],
    sdk: ({ query, show, tool }, options) => {
      const schema = { properties: { list: { items: { type: "number" } } } };
      const tools = [tool("numbers", "", schema, () => "")];
      const hooks = { postToolFailure: ({ error }) => console.log(error) };
      show(query({ ...options, tools, hooks }));
    },
    says: /^Validation failed.*list\/7: [^;]{400,450}$/m,
  },
  "calls side by side": {
    replies: () => [calls(...times(200, () => ["slow"]))],
    sdk: async ({ buildTool, query }, options) => {
      let [running, most] = [0, 0];
      const execute = async () => {
        most = Math.max(most, ++running);
        while (most < 16) await require("node:timers/promises").setTimeout(10);
        await require("node:timers/promises").setTimeout(10);
        running--;
      };
      const metadata = { isConcurrencySafe: true, isReadOnly: true };
      const tools = [buildTool({ name: "slow", description: "", metadata, execute })];
      for await (const _ of query({ ...options, tools }));
      console.log(`At most ${most}`);
    },
    says: /At most 16\n/,
  },
  "a handler's images": {
    call: () => ["long"],
    sdk: ({ query, show, tool }, options) => {
      const images = [{ data: "A".repeat(101 * 2 ** 20), mimeType: "image/png" }];
      show(query({ ...options, tools: [tool("long", "", {}, () => ({ text: "", images }))] }));
    },
    says: /larger than the limit of 100 MB/,
  },

  "a guard's output": {
    files: guard("head -c 100M /dev/zero | tr '\\0' x"),
    call: write,
    says: /printed too much/,
  },
  "a guard's line of many objects": {
    files: guard(`yes {} | head -n 300000 | tr -d '\\n'; echo '{"action":"block","reason":"No"}'`),
    call: write,
    says: /blocked by hook: No/,
  },
  "a guard's time": {
    files: guard("exec sleep 600", "      timeout: 0.1\n"),
    call: write,
    says: /timed out after 0.1 s/,
  },

  "the count of MCP servers": {
    files: serving(times(101, (n) => ({ name: `s${n}`, command: "./absent" }))),
    says: /the limit is 100 servers/,
  },
  "a server's pages": {
    files: serving({ s: fixture({ pages: "endless" }) }),
    says: /not ended after 100 pages/,
  },
  "a server's tools": {
    files: serving({ s: fixture({ tools: times(1001, (n) => `t${n}`) }) }),
    says: /more than 1000 tools/,
    hears: (request) => request.raw.includes("those of: s (1000)"),
  },
  "a server's prompts": {
    files: serving({ s: fixture({ prompts: times(1001, (n) => ({ name: `p${n}` })) }) }),
    says: /offers only 1000 prompts/,
  },
  "a server's list": {
    files: serving({ s: fixture() }),
    call: () => ["s__echo", { tools: [{ name: "big", description: "x".repeat(9 * MB) }] }],
    says: /list is larger than 8 MiB/,
  },
  "a server's message": {
    files: serving({ s: fixture() }),
    call: () => ["s__echo", { bytes: 17 * MB }],
    says: /larger than 16 MiB/,
  },
  "a server's endless line": {
    files: serving({ s: { command: "cat", args: ["/dev/zero"], timeoutMs: 1500 } }),
    says: /MCP server \\"s\\" is skipped/,
  },
  "a server's time for a call": {
    files: serving({ s: { ...fixture(), callTimeoutMs: 100 } }),
    call: () => ["s__echo", { hang: true }],
    says: /cancelled after 100 ms/,
  },
  "a server's text": {
    files: serving({ s: fixture() }),
    call: () => ["s__echo", { bytes: 200_000 }],
    says: /100000 chars truncated/,
  },
  "a server's resource templates": {
    files: serving({ s: fixture({ resources: true, templates: "endless" }) }),
    call: () => ["list_mcp_resources", { server: "s" }],
    says: /x:9\S* \| t\\n\[More templates are left out/,
  },
  "the name of a server's tool": {
    files: serving({ s: fixture({ tools: ["n".repeat(50_000)] }) }),
    says: /Done/,
    hears: (request) => toolNames(request).some((name) => /^s__n{52}_[0-9a-f]{8}$/.test(name)),
  },
  "a server's error": {
    files: serving({ s: fixture() }),
    call: () => ["s__echo", { refuse: "x".repeat(100_000) }],
    says: /Done/,
    hears: toldAtMost(1000),
  },
  "a server's stream that keeps breaking": {
    files: serving({ s: { url: `\${ADDRESS}` } }),
    serves: beside("ADDRESS", breaking),
    call: () => ["s__act"],
    says: /MCP server \\"s\\" failed/,
  },
  "a server's images": {
    files: serving({ s: fixture() }),
    call: () => ["s__echo", { result: { content: times(21, () => image) } }],
    says: /the limit is 20 images/,
  },
};
