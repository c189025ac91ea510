// Uses every public type and export as a caller would. It is compiled, never run.

import type {
  AdapterBackend,
  AgentManifest,
  ClientAudioMessage,
  ClientFileMessage,
  ClientMessage,
  ClientTextMessage,
  ClientVideoFrameMessage,
  ComplianceWarning,
  EnvConfig,
  GCAssistantMessage,
  GCHookContext,
  GCHookResult,
  GCHooks,
  GCMessage,
  GCPreToolUseContext,
  GCStreamDelta,
  GCSystemMessage,
  GCToolDefinition,
  GCToolResultMessage,
  GCToolUseMessage,
  GCUserMessage,
  GitagentPluginApi,
  LoadedAgent,
  LoadedPlugin,
  LocalRepoOptions,
  LocalSession,
  ModelUsage,
  MultimodalAdapter,
  MultimodalAdapterConfig,
  PluginConfig,
  PluginManifest,
  Query,
  QueryOptions,
  SandboxConfig,
  SandboxContext,
  SandboxOptions,
  ServerAgentDone,
  ServerAgentThinking,
  ServerAgentWorking,
  ServerAudioDelta,
  ServerError,
  ServerFilesChanged,
  ServerInterrupt,
  ServerLogEntry,
  ServerMemorySaving,
  ServerMessage,
  ServerToolCall,
  ServerToolResult,
  ServerTranscript,
  SessionCosts,
  SkillMetadata,
  SubAgentMetadata,
  TelemetryOptions,
  ToolDefinition,
  ToolMetadata,
  VoiceAdapter,
  VoiceAdapterConfig,
  VoiceServerOptions,
  WorkflowMetadata,
} from "@open-gitagent/gitagent";
import * as sdk from "@open-gitagent/gitagent";
import { z } from "zod";

/** Compiles only if the value has that type. */
declare function is<T>(value: T): T;

export async function querying() {
  const greet: GCToolDefinition = sdk.tool("greet", "Greets", {}, async ({ name }) => `Hi ${name}`);
  const definition: ToolDefinition<{ path: string }> = {
    name: "size",
    description: "Measures",
    parameters: {},
    execute: async ({ path }) => String(path.length),
    metadata: is<ToolMetadata>({ isReadOnly: true }),
  };
  is<number>(sdk.getToolMetadata(sdk.buildTool(definition)).maxResultSizeChars);
  const hooks: GCHooks = {
    onSessionStart: (context: GCHookContext): GCHookResult => ({
      action: "block",
      reason: context.agentName,
    }),
    preToolUse: async ({ args }: GCPreToolUseContext) => ({ action: "modify", args }),
    onError: ({ error }) => console.error(error.trim()),
  };
  async function* prompt(): AsyncIterable<GCUserMessage> {
    yield { type: "user", content: "Hello" };
  }
  const options: QueryOptions = {
    prompt: prompt(),
    hooks,
    tools: [greet, sdk.buildTool(definition)],
    repo: is<LocalRepoOptions>({ url: "https://example.com/a.git", token: "t" }),
    sandbox: is<SandboxOptions>({ provider: "e2b", timeout: 60 }),
  };
  const run: Query = sdk.query(options);
  const tracker = new sdk.CostTracker();
  for await (const message of run) {
    if (message.type === "delta") is<GCStreamDelta>(message);
    else if (message.type === "assistant") is<GCAssistantMessage>(message);
    else if (message.type === "tool_use") is<GCToolUseMessage>(message);
    else if (message.type === "tool_result") is<GCToolResultMessage>(message);
    else if (message.type === "system") is<GCSystemMessage>(message);
    else is<GCUserMessage>(message);
    if (message.type === "assistant" && message.usage) tracker.add(message.model, message.usage);
  }
  is<SessionCosts[]>([run.costs(), tracker.get()]);
  is<ModelUsage[]>(Object.values(run.costs().modelUsage));
  is<Record<string, PluginConfig> | undefined>(is<AgentManifest>(run.manifest()).plugins);

  const messages: GCMessage[] = sdk.truncateToolResults(run.messages(), 100);
  is<number>(
    sdk.estimateTokens(sdk.messagesToText(messages)) + sdk.estimateMessageTokens(messages),
  );
  if (is<boolean>(sdk.needsCompaction(messages).needed))
    is<string>(sdk.buildCompactPrompt(messages));
  // @ts-expect-error A prompt is text.
  sdk.query({ prompt: 7 });
}

export async function loading(dir: string) {
  const agent: LoadedAgent = await sdk.loadAgent(dir, "openai:gpt-4o", "staging");
  is<string>(agent.systemPrompt + agent.model.id);
  is<SubAgentMetadata[]>(agent.subAgents);
  is<"error" | "warning">(is<ComplianceWarning[]>(agent.complianceWarnings)[0].severity);
  is<string | undefined>(is<EnvConfig>(agent.envConfig).model_override);
  is<string>(is<PluginManifest>(is<LoadedPlugin[]>(agent.plugins)[0].manifest).id);
  is<string>(is<SkillMetadata[]>(await sdk.discoverSkills(dir))[0].filePath);
  is<string>(sdk.createSecretMasker({ dir }).mask("text"));
  is<string>((await sdk.openAgent({ agent: dir, cwd: dir }).sessions())[0].id);
  is<"yaml" | "markdown">(is<WorkflowMetadata[]>(await sdk.discoverWorkflows(dir))[0].format);

  const api: GitagentPluginApi = sdk.createPluginApi("mine", dir, {});
  api.registerHook("pre_tool_use", async () => ({ action: "allow" }));
  api.addPrompt(api.pluginId);

  const steps = [{ skill: "test", prompt: "Go" }];
  const path = await sdk.saveFlowDefinition(dir, { name: "ship", description: "", steps });
  await sdk.deleteFlowDefinition(dir, (await sdk.loadFlowDefinition(path)).name);
}

export async function connecting(dir: string) {
  const session: LocalSession = sdk.initLocalSession({
    url: "https://example.com/a.git",
    token: "t",
    dir,
  });
  session.commitChanges(session.branch);
  const sandbox: SandboxContext = await sdk.createSandboxContext(
    is<SandboxConfig>({ provider: "e2b" }),
    dir,
  );
  is<string>(sandbox.repoPath);
  await sdk.initTelemetry(is<TelemetryOptions>({ headers: { a: "b" }, enableMetrics: false }));
  if (is<boolean>(sdk.isTelemetryEnabled())) await sdk.shutdownTelemetry();
}

export async function scheduling(agentDir: string) {
  const options = {
    agentDir,
    runPrompt: async (prompt: string) => prompt,
    broadcastToBrowsers: (message: ServerMessage) => console.log(message),
    appendToHistory: (message: ServerMessage) => sdk.appendMessage(agentDir, "main", message),
  };
  const [schedule] = await sdk.discoverSchedules(agentDir);
  is<string>(await sdk.saveSchedule(agentDir, { ...schedule, mode: "once" }));
  await sdk.updateScheduleMeta(agentDir, schedule.id, { enabled: false });
  await sdk.startScheduler(options);
  await sdk.reloadSchedules(options);
  await sdk.executeScheduledJob(schedule, options, true);
  sdk.stopScheduler();
  await sdk.deleteSchedule(agentDir, schedule.id);
}

export async function speaking(adapter: VoiceAdapter, agentDir: string) {
  const instructions =
    sdk.DEFAULT_VOICE_INSTRUCTIONS + (await sdk.getVoiceContext(agentDir, "main"));
  const adapterConfig: VoiceAdapterConfig = is<MultimodalAdapterConfig>({
    apiKey: "",
    instructions,
  });
  is<VoiceServerOptions>({ adapter: is<AdapterBackend>("gemini-live"), adapterConfig, agentDir });
  await is<MultimodalAdapter>(adapter).connect({
    toolHandler: async (task) => task + (await sdk.getAgentContext(agentDir, "main")),
    onMessage: (message) => sdk.appendMessage(agentDir, "main", message),
  });
  const sent: ClientMessage[] = [
    is<ClientAudioMessage>({ type: "audio", audio: "" }),
    is<ClientVideoFrameMessage>({
      type: "video_frame",
      frame: "",
      mimeType: "image/png",
      source: "screen",
    }),
    is<ClientTextMessage>({ type: "text", text: "Hello" }),
    is<ClientFileMessage>({ type: "file", name: "a.txt", mimeType: "text/plain", data: "" }),
  ];
  for (const message of sent) adapter.send(message);
  is<ServerMessage[]>([
    ...sdk.loadHistory(agentDir, "main"),
    is<ServerAudioDelta>({ type: "audio_delta", audio: "" }),
    is<ServerTranscript>({ type: "transcript", role: "user", text: "Hel", partial: true }),
    is<ServerAgentWorking>({ type: "agent_working", query: "Go" }),
    is<ServerAgentDone>({ type: "agent_done", result: "Done" }),
    is<ServerToolCall>({ type: "tool_call", toolName: "read", args: {} }),
    is<ServerToolResult>({ type: "tool_result", toolName: "read", content: "", isError: false }),
    is<ServerAgentThinking>({ type: "agent_thinking", text: "Hm" }),
    is<ServerError>({ type: "error", message: "No" }),
    is<ServerInterrupt>({ type: "interrupt" }),
    is<ServerFilesChanged>({ type: "files_changed" }),
    is<ServerMemorySaving>({ type: "memory_saving", status: "done" }),
    is<ServerLogEntry>({
      type: "log_entry",
      entry: { id: 1, ts: "", source: "agent", level: "info", message: "" },
    }),
  ]);
  if (is<string>(await sdk.summarizeHistory(agentDir, "main"))) sdk.deleteHistory(agentDir, "main");
  // @ts-expect-error The browser sends no such message.
  adapter.send({ type: "interrupt" });
}

export async function session() {
  const opened = await sdk.openSession({ agent: "a", cwd: "b", stateDir: "c" });
  if ((await opened.prompt("Go")) === "failed")
    await opened.rewind(await opened.planRewind("undo"));
  for await (const message of opened) {
    if (message.type === "system" && message.errorKind === "auth") await opened.close();
  }
  // @ts-expect-error A session gets its prompts later.
  await sdk.openSession({ prompt: "Go" });
}

export async function server(request: Request, store: sdk.Store) {
  const shape = { city: z.string(), days: z.number().default(3) };
  sdk.tool("a", "", shape, ({ city, days }) => city.repeat(days));
  sdk.tool("b", "", z.object(shape), ({ city, days }) => city.repeat(days));
  sdk.tool("c", "", {}, ({ anything }) => anything);
  // @ts-expect-error The schema has no such field.
  sdk.tool("d", "", shape, ({ town }) => town);
  // @ts-expect-error It is a number.
  sdk.tool("e", "", z.object(shape), ({ days }) => days.length);
  const bare = await sdk.query({ prompt: "Go", outputFormat: z.object(shape) }).result();
  is<number | undefined>(bare.structuredOutput?.days);
  const outputFormat = { type: "json_schema", schema: shape } as const;
  const wrapped = await sdk.query({ prompt: "Go", outputFormat }).result();
  is<string | undefined>(wrapped.structuredOutput?.city);

  const own = { agent: "a", user: "u", store, apiKeys: { openai: "key" } };
  const [{ id }] = await sdk.listSessions(own);
  const run = sdk.query({ ...own, resume: id, approvals: { call: { behavior: "allow" } } });
  is<Response[]>([sdk.toChatResponse(run), await sdk.chatResponse(request, own)]);
  is<string | undefined>((await run.result()).pending?.[0].toolCallId);
  await Promise.all([sdk.getSessionMessages(id, own), sdk.getChatMessages(id, own)]);
  await Promise.all([sdk.deleteSession(id, own), sdk.deleteUser("u", own), sdk.checkStore(store)]);
  is<string>(sdk.userKey("u"));
  // @ts-expect-error It needs a user.
  await sdk.chatResponse(request, { agent: "a" });
}
