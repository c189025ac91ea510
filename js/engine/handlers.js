// The JavaScript functions of one run, which the engine calls by index.

const { resolve } = require("node:path");
const { callTool, describeTool } = require("../sdk/tools.js");

/** @typedef {import("../../index").GCToolDefinition | import("../../index").RuntimeTool} Tool */

/** @param {Tool[]} given The `tools` option. Plugins' tools follow them. */
function createHandlers(given) {
  const tools = [...given];
  /** @type {import("../../index").PluginHookHandler[]} */
  const hooks = [];
  /** @type {Map<string, import("../../index").RecordingPluginApi>} By folder. */
  const plugins = new Map();

  /** @type {import("./protocol").Servers} */
  const servers = {
    tool: (call, signal) => callTool(tools[call.index], call, signal),
    pluginHook: ({ index, input }) => hooks[index](input),
    replace: (request, signal) => require("./replace.js").replace(request, signal),
    installation: () => ({ node: process.execPath, package: resolve(__dirname, "..", "..") }),
    vm: (request, signal) => require("../sandbox/e2b.js").serveVm(request, signal),
    async loadPlugin(request) {
      const api = await require("./plugin-loader.js").runEntry(request);
      plugins.set(request.dir, api);
      const registered = Object.entries(api.getHooks() ?? {}).flatMap(([event, list]) =>
        list.map(({ _handler }) => ({ event, index: hooks.push(_handler) - 1 })),
      );
      return {
        tools: api.getTools().map((tool) => describeTool(tool, tools.push(tool) - 1)),
        hooks: registered,
        prompt: api.getPrompt(),
        layers: api.getMemoryLayers(),
      };
    },
  };
  return { servers, plugins };
}

module.exports = { createHandlers };
