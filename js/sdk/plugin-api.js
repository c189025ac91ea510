// What a plugin's `register(api)` is given.

/** @type {typeof import("../../index").createPluginApi} */
function createPluginApi(pluginId, pluginDir, config) {
  /** @type {import("../../index").GCToolDefinition[]} */
  const tools = [];
  /** @type {NonNullable<ReturnType<import("../../index").RecordingPluginApi["getHooks"]>>} */
  const hooks = {};
  /** @type {string[]} */
  const prompts = [];
  /** @type {import("../../index").MemoryLayerDefinition[]} */
  const layers = [];
  const prefix = `[plugin:${pluginId}]`;
  return {
    pluginId,
    pluginDir,
    config,
    logger: {
      info: (message) => console.log(`${prefix} ${message}`),
      warn: (message) => console.warn(`${prefix} ${message}`),
      error: (message) => console.error(`${prefix} ${message}`),
    },
    registerTool(definition) {
      tools.push(definition);
    },
    registerHook(event, handler) {
      const description = `Registered by ${pluginId}`;
      const hook = {
        script: `plugin:${pluginId}:${event}`,
        description,
        baseDir: pluginDir,
        _handler: handler,
      };
      hooks[event] = [...(hooks[event] ?? []), hook];
    },
    addPrompt(text) {
      prompts.push(text);
    },
    registerMemoryLayer(layer) {
      layers.push(layer);
    },
    getTools: () => [...tools],
    getHooks: () => (Object.keys(hooks).length > 0 ? { ...hooks } : null),
    getPrompt: () => prompts.join("\n\n"),
    getMemoryLayers: () => [...layers],
  };
}

module.exports = { createPluginApi };
