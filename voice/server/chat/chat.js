// A conversation. It belongs to the server, so it goes on while pages come and go.

import { randomUUID } from "node:crypto";
import { Failure, messageOf } from "../failure.js";
import { Approvals } from "./approvals.js";
import { compose } from "./attachments.js";
import { Modes } from "./modes.js";
import { ofKind } from "./notes.js";
import { replay, unsent } from "./replay.js";
import { Runner } from "./runner.js";
import { SelfEdits } from "./self-edits.js";
import { withSpeech } from "./speech-context.js";
import { Transcript } from "./transcript.js";

/**
 * @import { GCImage, GCMessage, Session, SessionDetails } from "@open-gitagent/gitagent"
 * @import { ChatSettings, ChatStatus, Item, Mode, Prompt, ToPage } from "../../protocol.js"
 * @import { Content, Message, Note } from "./notes.js"
 * @typedef {{ notes: Note[], stored?: SessionDetails }} Stored
 * @typedef {(message: ToPage) => void} Watcher
 * @typedef {object} Task
 * @property {Message} message
 * @property {string} content
 * @property {GCImage[]} images
 * @property {Prompt & Item} item
 * @property {(answer: string) => void} done
 */

const MAX_QUEUED = 50;
const STOPPED = "The user stopped this before it was done.";
/** The core does not announce the end of a job. */
const JOB_CHECK_MS = 1000;

export class Chat {
  usedAt = new Date();
  workedAt = 0;
  /** @type {import("../speech/call.js").Call | undefined} */
  call;
  /** @type {Set<Watcher>} */
  #watchers = new Set();
  /** @type {Task[]} */
  #queue = [];
  /** @type {Promise<void> | undefined} */
  #working;
  /** @type {Promise<unknown>} The last use of the session. Each waits for the one before. */
  #lastUse = Promise.resolve();
  /** How the task in hand has gone so far. */
  #outcome = { answer: "", isStopped: false };
  #cost = { costUsd: 0, costUnknown: false };
  /** @type {ChatStatus["context"]} As it was after the last prompt. */
  #context;
  #wasRewound = false;
  /** @type {number | undefined} The size of the journal when the rows were built from it. */
  #shownBytes;
  /** @type {ChatSettings} */
  #settings = {};
  /** @type {NodeJS.Timeout | undefined} */
  #jobCheck;
  /** @type {Mode} */
  #mode;
  #edits;
  #modes;
  #notes;
  #agent;

  /**
   * @param {import("../agent/agent.js").Agent} agent
   * @param {import("./history.js").History} history
   * @param {import("./notes.js").Notes} notes
   * @param {string} id Also that of its session.
   */
  constructor(agent, history, notes, id) {
    this.id = id;
    this.history = history;
    this.transcript = new Transcript(this.#tell, (notice) => this.keep(notice));
    this.approvals = new Approvals(agent, this.transcript);
    this.runner = new Runner(
      agent,
      id,
      {
        askAbout: "required",
        canUseTool: this.approvals.ask,
        onToolProgress: (it) => this.transcript.progress(it),
      },
      {
        hear: (message) => this.#hear(message),
        warn: (text) => this.transcript.note("warning", text),
      },
    );
    this.#agent = agent;
    this.#notes = notes;
    this.#edits = new SelfEdits(agent, id, (text) => this.transcript.note("warning", text));
    this.#modes = new Modes(agent);
    this.#mode = this.#modes.of(id);
  }

  /** @returns {ChatStatus} */
  get status() {
    const { session } = this.runner;
    const [context, jobs] = [session?.context(), session?.jobs() ?? []];
    return {
      isBusy: this.#working !== undefined,
      mode: this.#mode,
      ...this.#cost,
      ...this.#settings,
      wasRewound: this.#wasRewound,
      context: context ?? this.#context,
      jobs,
    };
  }

  get isInUse() {
    const { isBusy, jobs } = this.status;
    return this.#watchers.size > 0 || isBusy || jobs.some((job) => job.ending === null);
  }

  /** Builds its rows from what is stored. Rejects if nothing is. */
  async load() {
    this.#show(await this.#read());
  }

  /** Takes in what Telegram or a terminal has added, which they can while it has no session. */
  async catchUp() {
    const isViewOnly = () => !this.runner.session && !this.#working && !this.call;
    if (!this.runner.isStored || !isViewOnly()) return;
    await this.#inTurn(async () => {
      const found = await this.#read();
      if (isViewOnly() && found.stored?.bytes !== this.#shownBytes) this.#show(found);
    });
  }

  /** @returns {Promise<Stored>} */
  async #read() {
    const notes = [...this.#notes.of(this.id), ...(await this.history.spokenNotes(this.id))];
    const stored = await this.#agent.service.session(this.id).catch((error) => {
      // A chat in which the agent was given nothing has no session.
      if (notes.length === 0 || error.kind !== "not_found") throw error;
      return undefined;
    });
    return { notes, stored };
  }

  /** @param {Stored} found */
  #show({ notes, stored }) {
    this.#shownBytes = stored?.bytes;
    this.runner.isStored = stored !== undefined;
    this.#wasRewound = stored?.entries.some((entry) => entry.type === "rewind") ?? false;
    const costUsd = (stored?.costUsd ?? 0) - (ofKind(notes, "fork").at(-1)?.costUsd ?? 0);
    this.#cost = { costUsd, costUnknown: stored?.costUnknown ?? false };
    this.#context = ofKind(notes, "context").at(-1)?.context;
    const { model, effort, folder, commit } = ofKind(notes, "settings").at(-1) ?? {};
    // A terminal may have begun it.
    const begunIn = this.#agent.workspaces
      .list()
      .slice(1)
      .find((it) => it.path === stored?.workspace);
    this.#settings = { model, effort, commit, folder: folder ?? begunIn?.path };
    const watchers = this.#watchers;
    this.#watchers = new Set();
    this.transcript.clear();
    replay(
      this.transcript,
      /** @type {import("./replay.js").Entry[]} */ (stored?.entries ?? []),
      notes,
    );
    for (const watcher of watchers) this.watch(watcher);
  }

  /** @param {Watcher} watcher */
  watch(watcher) {
    this.#watchers.add(watcher);
    watcher({ type: "chat", chat: this.id, items: this.transcript.items, status: this.status });
  }

  /** @param {Watcher} watcher */
  unwatch(watcher) {
    this.#watchers.delete(watcher);
    this.usedAt = new Date();
  }

  /** @param {Content & { at?: string }} note */
  keep(note) {
    this.#notes.add({ ...note, chat: this.id, replies: this.transcript.replies });
  }

  /**
   * It counts from the next prompt.
   * @param {Mode} mode
   */
  setMode(mode) {
    if (mode !== this.#mode) this.#modes.keep(this.id, mode, { isChosen: true });
    this.#mode = mode;
    this.#tellStatus();
  }

  /** @param {ChatSettings} changes */
  async configure(changes) {
    const settings = { ...this.#settings, ...changes };
    // A model that cannot be used is refused here, and so never stored.
    if (changes.model && this.runner.session)
      await this.use((it) => it.setModel(String(changes.model)));
    else if (changes.model) await this.#inTurn(() => this.runner.ready(this.#mode, settings));
    this.#settings = settings;
    this.keep({ kind: "settings", ...settings });
    this.#tellStatus();
  }

  /** @param {string} path A workspace. It is fixed once the agent has been given something. */
  moveTo(path) {
    return this.#inTurn(async () => {
      if (this.#working || this.transcript.items.some((it) => it.kind === "prompt" && it.number))
        throw new Failure(409, "This chat has begun, so it stays in its folder. Start a new one.");
      await this.runner.close();
      if (this.runner.isStored) await this.#agent.service.deleteSession(this.id);
      this.runner.isStored = false;
      await this.configure({ folder: path === this.#agent.folders.workspace ? undefined : path });
    });
  }

  /** @param {string} commit For a new chat. One whose agent does not load is refused. */
  async useVersion(commit) {
    await this.#inTurn(() => this.runner.ready(this.#mode, { commit }));
    await this.configure({ commit });
    const version = commit.slice(0, 7);
    this.transcript.note("info", `This chat has the agent as of ${version}, and saves no memory.`);
  }

  /**
   * Gives the session to `work`, while the agent is idle.
   * @template T
   * @param {(session: Session) => Promise<T>} work
   */
  use(work) {
    if (this.#working) throw new Failure(409, "The agent is working. Wait for it, or stop it.");
    return this.#inTurn(async () => work(await this.runner.ready(this.#mode, this.#settings)));
  }

  /**
   * @param {string} text
   * @param {string[]} files
   * @param {GCImage} [frame]
   */
  type(text, files, frame) {
    this.#enqueue({ text, files }, frame, () => {});
  }

  /**
   * Work that the speech model hands over.
   * @param {string} text
   * @returns {Promise<string>} The answer, or what went wrong.
   */
  delegate(text) {
    return new Promise((done) =>
      this.#enqueue({ text, files: [], isSpoken: true }, undefined, done),
    );
  }

  /**
   * Sends a message that was not sent, or discards it. Another page may have done so first.
   * @param {string} key
   * @param {boolean} isSent
   */
  settle(key, isSent) {
    const item = this.transcript.items.find((it) => it.kind === "prompt" && it.unsentId === key);
    const message = ofKind(this.#notes.of(this.id), "message").find((it) => it.key === key);
    if (!item || !message) return;
    if (isSent) this.type(message.text, message.files);
    this.keep({ kind: "taken", key });
    this.transcript.remove(item);
  }

  stop() {
    for (const { item, message, done } of this.#queue.splice(0)) {
      this.transcript.update(item, unsent(message));
      done(STOPPED);
    }
    if (!this.#working) return;
    this.#outcome.isStopped = true;
    this.runner.interrupt();
  }

  async close() {
    this.call?.end();
    this.stop();
    await this.#working;
    await this.#inTurn(() => this.runner.close());
    clearTimeout(this.#jobCheck);
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  #inTurn(work) {
    const done = this.#lastUse.then(work);
    this.#lastUse = done.catch(() => {});
    return done;
  }

  /**
   * @param {Omit<Message, "kind" | "key">} given
   * @param {GCImage | undefined} frame
   * @param {Task["done"]} done
   */
  #enqueue(given, frame, done) {
    const { content, images, unseen } = compose(
      this.#agent.files,
      given,
      this.#settings.folder,
      frame,
    );
    if (!content) throw new Failure(400, "The message is empty.");
    if (this.#queue.length >= MAX_QUEUED)
      throw new Failure(429, `${MAX_QUEUED} messages are waiting already. Let the agent catch up.`);
    /** @type {Message} */
    const message = { kind: "message", key: randomUUID(), ...given };
    this.keep(message);
    /** @type {Prompt} */
    const prompt = {
      kind: "prompt",
      text: content,
      isSpoken: given.isSpoken,
      state: this.#working && "queued",
    };
    this.#queue.push({ message, content, images, done, item: this.transcript.add(prompt) });
    for (const path of unseen)
      this.transcript.note(
        "warning",
        `${path} is over 20 MB, so the model is told of it but cannot see it.`,
      );
    if (this.#working) return;
    this.#working = this.#work();
    this.#changed();
  }

  async #work() {
    for (let task = this.#queue.shift(); task; task = this.#queue.shift()) {
      const next = task;
      this.#outcome = { answer: "", isStopped: false };
      task.done(await this.#inTurn(() => this.#answer(next)));
      this.#agent.announce({ type: "files_changed" });
    }
    this.#working = undefined;
    this.#changed();
  }

  /** @param {Task} task */
  async #answer(task) {
    const { transcript, history } = this;
    if (task.item.state === "queued") {
      // Its place is after the answer that it waited for.
      transcript.remove(task.item);
      task.item = transcript.add({ ...task.item, state: undefined });
    }
    await history.followBranch();
    if (!task.message.isSpoken)
      history.append({ type: "transcript", role: "user", text: task.content });
    try {
      await this.#prompt(task);
    } catch (error) {
      this.#outcome.answer = `It failed: ${messageOf(error)}`;
      if (!this.#outcome.isStopped) transcript.note("error", messageOf(error));
    }
    if (!task.item.number) transcript.update(task.item, unsent(task.message));
    if (this.#outcome.isStopped) transcript.note("info", "Stopped.");
    const result = this.#outcome.isStopped ? STOPPED : this.#outcome.answer;
    history.append({ type: "agent_done", result });
    return result;
  }

  /**
   * The task's row gets its number if the journal has the prompt.
   * @param {Task} task
   */
  async #prompt(task) {
    const { message, content, images, item } = task;
    this.#modes.keep(this.id, this.#mode, { isChosen: false });
    const session = await this.runner.ready(this.#mode, this.#settings);
    const number = (await session.prompts()).length + 1;
    if (this.#outcome.isStopped) return;
    this.keep({ kind: "taken", key: message.key });
    if (message.isSpoken) this.keep({ kind: "handover", prompt: number });
    const earlier = this.transcript.items.filter(({ id }) => id < item.id);
    const [text, replies] = [
      message.isSpoken ? content : withSpeech(content, earlier),
      this.transcript.replies,
    ];
    await this.#edits.around(this.#settings.folder, async () => {
      if (this.#outcome.isStopped) return;
      await session.prompt(text, images).catch(() => {});
      // The prompt's last messages are read first.
      await new Promise(setImmediate);
    });
    this.#context = session.context();
    if (this.#context) this.keep({ kind: "context", context: this.#context });
    const isRecorded =
      this.transcript.replies > replies ||
      (await session.prompts().catch(() => [])).length >= number;
    if (isRecorded) return this.transcript.update(item, { number });
    task.message = { ...message, key: randomUUID() };
    this.keep(task.message);
  }

  /** @param {GCMessage} message */
  #hear(message) {
    this.transcript.hear(message);
    this.#edits.hear(message);
    if (message.type === "assistant") {
      this.#cost.costUsd += message.usage?.costUsd ?? 0;
      this.#cost.costUnknown ||= message.usage?.costUnknown ?? false;
      if (message.stopReason !== "error") this.#outcome.answer = message.content;
    } else if (message.type === "tool_result") this.#tellStatus();
    else if (message.type === "system" && ["error", "hook_blocked"].includes(message.subtype))
      this.#outcome.answer = `It failed: ${message.content}`;
  }

  #changed() {
    this.workedAt = performance.now();
    this.usedAt = new Date();
    this.#tellStatus();
    this.#agent.announce({ type: "chats_changed" });
  }

  #tellStatus = () => {
    const { status } = this;
    this.#tell({ type: "status", status });
    clearTimeout(this.#jobCheck);
    if (status.jobs.some((job) => job.ending === null))
      this.#jobCheck = setTimeout(this.#tellStatus, JOB_CHECK_MS).unref();
  };

  /** @param {ToPage} message */
  #tell = (message) => {
    for (const watcher of this.#watchers) watcher(message);
  };
}
