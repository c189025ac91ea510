// A stdio MCP server with as many tools as its argument says.

const { createInterface } = require("node:readline");

const property = { type: "string", description: "What the tool is to work on, in a few words" };
const tools = Array.from({ length: Number(process.argv[2]) }, (_, index) => ({
  name: `t${index}`,
  description: `Does the job number ${index}, and says how that went. `.repeat(4),
  inputSchema: { type: "object", properties: { a: property, b: property, c: property } },
  annotations: { readOnlyHint: true },
}));
/** @type {Record<string, object>} */
const results = {
  initialize: {
    protocolVersion: "2024-11-05",
    capabilities: { tools: {} },
    serverInfo: { name: "bench", version: "1" },
  },
  "tools/list": { tools },
  "tools/call": { content: [{ type: "text", text: "Fine" }] },
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  if (id !== undefined)
    console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] }));
});
