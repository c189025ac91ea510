// `loadAgent()` and the two `discover…()` functions.

const { Bridge } = require("../engine/bridge.js");
const { call } = require("../engine/calls.js");
const { failureOf } = require("../engine/errors.js");
const { createHandlers } = require("../engine/handlers.js");

/**
 * Runs a session that makes no model request, and gives its events.
 * @param {object} options
 * @param {import("../engine/protocol").Servers} servers
 * @param {unknown[]} commands
 * @param {AbortSignal} [signal]
 * @returns {Promise<import("../engine/protocol").Event[]>}
 */
function withoutModel(options, servers, commands, signal) {
  return new Promise((resolve, reject) => {
    /** @type {import("../engine/protocol").Event[]} */
    const events = [];
    const abort = () => bridge.send("abort");
    const bridge = new Bridge(
      "NativeQuery",
      { purpose: "callsOnly", ...options },
      servers,
      (event) => {
        events.push(event);
        const error = event.event === undefined && failureOf(event);
        if (error) {
          reject(error);
        } else if (event.event === "closed") {
          signal?.removeEventListener("abort", abort);
          resolve(events);
        }
      },
    );
    signal?.addEventListener("abort", abort);
    for (const command of signal?.aborted ? ["abort"] : commands) bridge.send(command);
  });
}

/** @type {typeof import("../../index").loadAgent} */
async function loadAgent(agentDir, model, env) {
  const options = { dir: agentDir, model: model ?? undefined, env: env ?? undefined };
  const { servers, plugins } = createHandlers([]);
  const events = await withoutModel({ ...options, purpose: "inspect" }, servers, []);
  const agent = events.find((event) => event.event === "inspected")?.data;
  const finish = (/** @type {any} */ plugin) =>
    finishPlugin(plugin, plugins.get(plugin.directory), options);
  return { ...agent, agentDir, plugins: agent.plugins.map(finish) };
}

/**
 * Adds the parts of a loaded plugin that are functions.
 * @param {any} plugin
 * @param {import("../../index").RecordingPluginApi | undefined} api
 * @param {object} options
 * @returns {import("../../index").LoadedPlugin}
 */
function finishPlugin(plugin, api, options) {
  /** @type {Record<string, import("../../index").HookDefinition[]>} */
  const hooks = {};
  const registered = Object.entries(api?.getHooks() ?? {}).flatMap(([event, list]) =>
    list.map((hook) => ({ event, ...hook })),
  );
  for (const { event, ...hook } of [...plugin.hooks, ...registered]) {
    hooks[event] = [
      ...(hooks[event] ?? []),
      { ...hook, description: hook.description ?? undefined },
    ];
  }
  return {
    ...plugin,
    tools: plugin.tools.map((/** @type {any} */ tool) => runnable(tool, options)),
    programmaticTools: api?.getTools() ?? [],
    hooks: Object.keys(hooks).length > 0 ? { hooks } : null,
  };
}

/**
 * A declarative tool that runs as a model's call of it would, under the agent's hooks.
 * @param {{ name: string, description: string, parameters: object }} tool
 * @param {object} options
 * @returns {import("../../index").RuntimeTool}
 */
function runnable({ name, description, parameters }, options) {
  return {
    name,
    label: name,
    description,
    parameters: { type: "object", properties: {}, ...parameters },
    async execute(_toolCallId, args, signal) {
      const events = await withoutModel(
        options,
        {},
        [{ call: { name, args } }, { end: {} }],
        signal,
      );
      const result = events.find(
        (event) => event.event === undefined && event.type === "tool_result",
      );
      if (!result || result.isError) throw new Error(result?.content ?? "Operation aborted");
      return { content: [{ type: "text", text: result.content }], details: undefined };
    },
  };
}

/** @type {typeof import("../../index").discoverSkills} */
function discoverSkills(agentDir) {
  return call("discoverSkills", { agentDir });
}

/** @type {typeof import("../../index").discoverWorkflows} */
function discoverWorkflows(agentDir) {
  return call("discoverWorkflows", { agentDir });
}

module.exports = { loadAgent, discoverSkills, discoverWorkflows };
