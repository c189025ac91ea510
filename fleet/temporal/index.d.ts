import type {
  GCImage,
  RunResult,
  SessionOptions,
  Store,
  WorkflowResult,
} from "@open-gitagent/gitagent";
import type { Client } from "@temporalio/client";
import type { NativeConnection, Worker } from "@temporalio/worker";

/** `store` and `taskQueue` must be the workers'. The queue is `gitagent` by default. */
export function createFleet(options: { client: Client; store: Store; taskQueue?: string }): Fleet;

export interface Address {
  user?: string;
  /** Any id. The session starts with its first message. */
  session: string;
}

export type Approvals = NonNullable<SessionOptions["approvals"]>;

/** Each method resolves once a worker has accepted the work. A session does one thing at a time. */
export interface Fleet {
  /** Sending the same `id` again gives the same result, and repeats nothing. */
  send(message: Address & { prompt: string; images?: GCImage[]; id?: string }): Promise<Run>;
  /** Joins the prompt that is being answered, or else is answered as a prompt. */
  steer(message: Address & { prompt: string; id?: string }): Promise<Run>;
  /** Answers the `pending` of a result, and goes on. */
  approve(answer: Address & { approvals: Approvals }): Promise<Run>;
  /** Runs one of the agent's workflows. `session` names the run, which a second call goes on with. */
  runWorkflow(run: Address & { name: string; inputs?: Record<string, any> }): Promise<Run>;
  /** Stops what the session is doing, and drops what waits. The session stays. */
  cancel(session: Address): Promise<void>;
}

export interface Run {
  id: string;
  result(): Promise<Result>;
}

/** `turns` and `costUsd` count the last attempt. A workflow's gate is pending as the tool `workflow`. */
export interface Result extends RunResult {
  structuredOutput?: unknown;
  error?: string;
  workflow?: WorkflowResult;
}

/** Also makes Temporal's schedules match the agent's. Call `run()` on what it gives. */
export function createWorker(options: WorkerOptions): Promise<Worker>;

export interface WorkerOptions {
  agent: string;
  /** For fetched sources, if the agent's folder is read-only. */
  stateDir?: string;
  store: Store;
  connection: NativeConnection;
  namespace?: string;
  taskQueue?: string;
  /** How many sessions it runs at once. Default: 50. */
  concurrency?: number;
  /** More options for each query, such as `tools`, `model`, `apiKeys` and `repo`. */
  options?: SessionOptions | ((address: Address) => SessionOptions | Promise<SessionOptions>);
  onWarning?: (text: string) => void;
}
