import type { GCMessage, Query, SessionInfo, SessionOptions } from "../index.js";

/** The conversations of this user, or else of this workspace, newest first. */
export function listSessions(options?: SessionOptions): Promise<SessionInfo[]>;

/** The `user`, `assistant`, `tool_use` and `tool_result` messages. The id is matched whole. */
export function getSessionMessages(id: string, options?: SessionOptions): Promise<GCMessage[]>;

/** Gives what was deleted: the session, and those of its sub-agents. */
export function deleteSession(id: string, options?: SessionOptions): Promise<SessionInfo[]>;

/** Erases the user's memory and its history, skills, sessions, files and audit records. */
export function deleteUser(id: string, options?: SessionOptions): Promise<void>;

/** What stands for this user in folder names, in a store and in the audit log. */
export function userKey(id: string): string;

/**
 * Answers a request of the AI SDK's `useChat`, in the session that has the chat's id. Without
 * `canUseTool`, the calls that the agent wants approved are put to the browser.
 */
export function chatResponse(
  request: Request,
  options: SessionOptions & { user: string },
): Promise<Response>;

/** A query as a response for `useChat`. The query is aborted if the reader leaves. */
export function toChatResponse(query: Query): Response;

/** A stored session as `useChat` takes it, with the approvals that wait. */
export function getChatMessages(id: string, options?: SessionOptions): Promise<UIMessage[]>;

/** As the AI SDK defines it. */
export interface UIMessage {
  id: string;
  role: "system" | "user" | "assistant";
  parts: any[];
}

/**
 * Named logs of text, each of one owner. Names are ASCII, and a record holds no NUL. A method that
 * fails is called again. See `docs/store.md`.
 */
export interface Store {
  /** For each entry, the records from that index on. */
  read(owner: string, logs: { log: string; from: number }[]): Promise<string[][]>;
  /** In one step, if each log has exactly `at` records. Otherwise it changes nothing, and gives `false`. */
  append(owner: string, logs: { log: string; at: number; records: string[] }[]): Promise<boolean>;
  /** The logs whose names start with `prefix`, in any order. */
  list(owner: string, prefix: string): Promise<StoredLog[]>;
  /** Deletes the logs whose names start with `prefix`. */
  delete(owner: string, prefix: string): Promise<void>;
}

/** One log, as {@link Store.list} describes it. */
export interface StoredLog {
  log: string;
  /** Its first record. */
  first: string;
  /** Of all its records, as UTF-8. */
  bytes: number;
  /** When it last got a record, in milliseconds since 1970. */
  updatedAt: number;
}

/** Rejects with the first rule that the store breaks, or gives the rules that it keeps. */
export function checkStore(store: Store): Promise<string[]>;
