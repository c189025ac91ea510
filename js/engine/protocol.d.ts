// What crosses between JavaScript and the addon. Private to this package.

import type { FileChange, GCHooks, GCMessage, SandboxOptions, ScheduleMessage } from "../../index";

export type Request =
  | { kind: "tool"; index: number; callId: string; args: Record<string, unknown> }
  | { kind: "hook"; name: keyof GCHooks; context: never }
  | { kind: "loadPlugin"; id: string; dir: string; entry: string; config: Record<string, unknown> }
  | { kind: "pluginHook"; index: number; input: never }
  | {
      kind: "approve";
      callId: string;
      tool: string;
      args: Record<string, unknown>;
      change?: FileChange;
      always?: string;
    }
  | { kind: "replace"; text: string; pattern: string; flags: string; replacement: string }
  | { kind: "checkOutput"; value: unknown }
  | { kind: "store"; method: keyof import("../../index").Store; args: [string, never] }
  | { kind: "installation" }
  | VmRequest
  | { kind: "runPrompt"; prompt: string }
  | { kind: "announce"; message: ScheduleMessage }
  | { kind: "warn"; text: string }
  | { kind: "armed" }
  | { kind: "jobSettings" }
  | { kind: "evalProgress"; progress: import("../../index").EvalProgress }
  | { kind: "stepNote"; text: string }
  | { kind: "stepResult"; step: import("../../index").StepResult }
  | { kind: "stepMessage"; message: GCMessage }
  | { kind: "approveStep"; text: string }
  | { kind: "openSignIn"; url: string; problem: string | null }
  | { kind: "write"; stream: "stdout" | "stderr"; text: string }
  | import("../terminal/view").ConsoleRequest
  | { kind: "readLine"; prompt: string }
  | { kind: "readAll"; patienceMs: number | null }
  | { kind: "readMessage" }
  | { kind: "readSecret"; prompt: string }
  | { kind: "startWebUi"; webUi: WebUi }
  | { kind: "stopWebUi" };

export interface WebUi {
  variables: Record<string, string>;
  hasTelemetry: boolean;
  adapter: import("../../index").AdapterBackend;
  apiKey: string;
  agentDir: string;
  agent: string | null;
  cwd: string | null;
  stateDir: string | null;
  model: string | null;
  env: string | null;
  port: number | null;
}

export type VmRequest = { kind: "vm"; vm: string } & (
  | { action: "create"; args: { state: VmState; seconds: number } }
  | { action: "watch" | "rescue"; args: { state: VmState } }
  | { action: "run"; args: VmProgram }
  | { action: "upload" | "download"; args: { here: string; there: string } }
  /** `check` fails if the SDK is missing. `leave` lets the VM run on, and gives its id. */
  | { action: "check" | "kill" | "leave" }
);

/** The engine's record of a VM. JavaScript reads these fields, and hands all of it back. */
export interface VmState {
  id: string;
  branch: string;
  repoPath: string;
  options: SandboxOptions;
  vars: Record<string, string>;
  folder: string | null;
}

export interface VmSaved {
  isPushed: boolean;
  warnings: string[];
  errors: string[];
}

export interface VmProgram {
  argv: string[];
  cwd: string;
  /** In base64. */
  input: string;
  seconds: number;
  /** stderr joins stdout. */
  merged: boolean;
  /** How many of each stream's last bytes are kept. */
  keep: number;
}

/** What answers each kind of request. `signal` aborts if the engine withdraws the request. */
export type Servers = {
  [Kind in Request["kind"]]?: (
    request: Extract<Request, { kind: Kind }>,
    signal: AbortSignal,
  ) => unknown;
};

export type Event =
  | (GCMessage & { event?: undefined })
  | {
      event: "loaded";
      data: {
        sessionId: string;
        manifest: import("../../index").AgentManifest;
        mcpPrompts: import("../../index").McpPrompt[];
      };
    }
  // biome-ignore lint/suspicious/noExplicitAny: the engine's half of a LoadedAgent
  | { event: "inspected"; data: any }
  | { event: "idle"; data: import("../../index").Outcome }
  | { event: "answer"; data: import("../../types/generated").SessionAnswer }
  | { event: "refused"; data: { kind: import("../../index").ErrorKind; message: string } }
  | { event: "callProgress"; data: { callId: string; text: string } }
  | { event: "context"; data: import("../../index").ContextUse }
  | { event: "adjusted"; data: { kind: import("../../index").ErrorKind; message: string } | null }
  | { event: "progress"; data: string }
  | { event: "closed" }
  | { event: "resolved"; data: unknown }
  | { event: "rejected"; data: { kind: import("../../index").ErrorKind; message: string } }
  | { event: "exit"; data: number };

export type Incoming =
  | Event
  // The text of a delta.
  | string
  | { event: "ask"; id: number; request: Request }
  | { event: "tell"; request: Request }
  | { event: "withdraw"; id: number };

export interface Native {
  send(json: string): void;
  answer(json: string): void;
  costs(): string;
  jobs(): string;
  stop(): void;
}

type NativeClass = new (start: string, env: string, listener: (batch: string) => void) => Native;

export interface NativeTelemetry {
  isOn(): boolean;
  takePending(): string;
  recordRefusal(parent: string, env: string): void;
  shutDown(): Promise<void>;
  leave(shutsDown: boolean): void;
}

export interface FinishedSpan {
  name: string;
  kind: "internal" | "client";
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  startTime: [number, number];
  endTime: [number, number];
  status: "unset" | "ok" | "error";
  statusMessage?: string;
  attributes: Record<string, unknown>;
}

export interface Addon {
  NativeTelemetry: {
    start(options: string, env: string): NativeTelemetry | null;
    current(): NativeTelemetry | null;
  };
  NativeQuery: NativeClass;
  NativeCli: NativeClass;
  NativeCall: NativeClass;
  NativeMasker: new (
    options: string,
    env: string,
  ) => {
    /** `null` if the text holds no secret. */
    mask(text: string): string | null;
    holdsSecret(content: Buffer): boolean;
    refresh(env: string): void;
  };
  callSync(call: string, env: string): string;
}

declare global {
  /** The types of e2b's dependencies name it, and those of Node 18 lack it. */
  type HeadersInit = NonNullable<ConstructorParameters<typeof Headers>[0]>;
}
