// An editor for `gitagent acp`. All that the command sends it must fit the protocol's own schema.

import assert from "node:assert/strict";
import Ajv from "ajv/dist/2020.js";
import { agent, ROOT, read } from "./machine.mjs";
import { serveModel } from "./model.mjs";
import { startPeer } from "./rpc.mjs";

const schema = JSON.parse(
  read(ROOT, "node_modules/@agentclientprotocol/sdk/schema/v1/schema.json"),
);
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "acp");

/** `methods` has the method of each of the editor's requests, by its id. */
export function checkMessages(messages, methods) {
  for (const { id, method, params, result, error } of messages) {
    const isMeant = ([name, type]) =>
      type["x-method"] === (method ?? methods.get(id)) && name.endsWith("Response") === !method;
    const [name] = error ? ["Error"] : Object.entries(schema.$defs).find(isMeant);
    const value = error ?? params ?? result;
    const fits = ajv.validate(`acp#/$defs/${name}`, value);
    assert.ok(fits, `${name}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
  }
}

export const choose = (kind) => (request) => ({
  outcome: {
    outcome: "selected",
    optionId: request.options.find((it) => it.kind === kind).optionId,
  },
});

/** Starts the command and shakes hands. `args` default to a scripted model's. */
export async function connect(
  t,
  script,
  { capabilities = {}, handlers = {}, args, ...options } = {},
) {
  const model = await serveModel(t, script);
  const peer = startPeer(t, ["acp", ...(args?.(model) ?? ["-m", model.model])], options, handlers);
  t.after(() => checkMessages(peer.received, peer.methods));
  const greeting = await peer.request("initialize", {
    protocolVersion: 1,
    clientCapabilities: capabilities,
  });
  const sent = (method) =>
    peer.received.filter((it) => it.method === method).map((it) => it.params);
  const updates = (kind) =>
    sent("session/update")
      .map((it) => it.update)
      .filter((it) => !kind || it.sessionUpdate === kind);
  const text = (kind = "agent_message_chunk") =>
    updates(kind)
      .map((it) => it.content.text)
      .join("");
  /** Each call as its updates have left it. */
  const calls = () =>
    updates("tool_call").map((call) =>
      Object.assign({}, ...updates().filter((it) => it.toolCallId === call.toolCallId)),
    );
  return { ...peer, requests: model.requests, greeting, handlers, sent, updates, text, calls };
}

/** An editor with one session, in a new agent's folder unless `dir` is given. */
export async function openEditor(
  t,
  script,
  { files, dir = agent(files), mcpServers = [], ...options } = {},
) {
  const editor = await connect(t, script, options);
  const session = await editor.request("session/new", { cwd: dir, mcpServers });
  const { sessionId = assert.fail(JSON.stringify(session)) } = session;
  const prompt = (...blocks) =>
    editor.request("session/prompt", {
      sessionId,
      prompt: blocks.map((it) => (typeof it === "string" ? { type: "text", text: it } : it)),
    });
  const set = (configId, value) =>
    editor.request("session/set_config_option", { sessionId, configId, value });
  const cancel = () => editor.notify("session/cancel", { sessionId });
  return { ...editor, dir, session, sessionId, prompt, set, cancel };
}
