// These are installed only by the benchmark.
declare module "ai";
declare module "@ai-sdk/openai-compatible";
declare module "@earendil-works/pi-agent-core";
declare module "@earendil-works/pi-ai/api/openai-completions";
declare module "@openai/agents";
