// A voice call. It outlasts its connections to the speech service, and so does the work in hand.

import { sdk } from "../core.js";
import { messageOf } from "../failure.js";
import { Captions } from "./captions.js";

/**
 * @import { Ending, Link } from "./link.js"
 * @import { Voice } from "./voices.js"
 * @typedef {{ link: Link, id: string, query: string, result: string }} Report
 */

const RETRY_DELAYS_MS = [100, 500, 1500, 4000, 8000, 15_000];
/** A connection that ends sooner than this counts as a failed attempt. */
const STEADY_MS = 10_000;
/** About five seconds of the microphone wait for a connection. */
const MAX_HELD_PIECES = 125;
/** A speech model has a small window, and the chat shows the whole answer. */
const MAX_RESULT_CHARS = 6000;

export class Call {
  /** @type {Link | undefined} */
  #link;
  /** When the link became ready, or 0 while it is not. */
  #readyAt = 0;
  #wasLive = false;
  #isOver = false;
  #attempts = 0;
  /** @type {string | undefined} */
  #handle;
  /** @type {NodeJS.Timeout | undefined} */
  #retry;
  /** @type {string[]} */
  #heldAudio = [];
  /** @type {Report[]} */
  #heldReports = [];
  #agent;
  #chat;
  #send;
  #captions;

  /**
   * @param {import("../agent/agent.js").Agent} agent
   * @param {import("../chat/chat.js").Chat} chat
   * @param {(message: import("../../protocol.js").ToPage) => void} send To the page that calls.
   */
  constructor(agent, chat, send) {
    this.#agent = agent;
    this.#chat = chat;
    this.#send = send;
    this.#captions = new Captions(chat);
  }

  /** @param {Voice} voice */
  async start(voice) {
    this.#chat.call?.end();
    this.#chat.call = this;
    if (!voice.apiKey) return this.#fail(`Voice needs ${voice.keyName}. Add it under Settings.`);
    this.#send({ type: "call", state: "connecting" });
    await this.#connect(voice);
  }

  /** @param {string} audio */
  hear(audio) {
    if (this.#readyAt) this.#link?.hear(audio);
    else if (this.#heldAudio.push(audio) > MAX_HELD_PIECES) this.#heldAudio.shift();
  }

  /** @param {string | undefined} frame */
  see(frame) {
    if (this.#readyAt) this.#link?.see(frame);
  }

  /** @param {Report} report */
  report(report) {
    const { link, id, query, result } = report;
    if (!this.#readyAt) this.#heldReports.push(report);
    else if (link !== this.#link || !link.answer(id, result))
      this.#link?.tell(
        `[Not from the user] run_agent has finished the task "${query}". Tell the user the result:\n${result}`,
      );
  }

  end() {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#readyAt = 0;
    clearTimeout(this.#retry);
    this.#link?.close();
    this.#captions.finish();
    this.#chat.call = undefined;
    this.#send({ type: "call", state: "ended" });
    this.#agent.announce({ type: "chats_changed" });
  }

  /** @param {Voice} voice */
  async #connect(voice) {
    // The context has the latest talk, so a session that cannot be resumed still goes on from it.
    const context = await this.#chat.history.voiceContext().catch((error) => {
      this.#chat.transcript.note(
        "warning",
        `The voice has no memory in this call: ${messageOf(error)}`,
      );
      return "";
    });
    if (this.#isOver) return;
    const instructions = `${voice.instructions ?? sdk.DEFAULT_VOICE_INSTRUCTIONS}\n\n${context}`;
    const link = new voice.Link(
      { ...voice, instructions, handle: this.#handle },
      {
        ready: () => this.#onReady(),
        audio: (audio) => this.#send({ type: "audio_delta", audio }),
        interrupted: () => this.#send({ type: "interrupt" }),
        words: this.#captions.write,
        task: (id, query) => this.#work(link, id, query),
        problem: (text) => this.#chat.transcript.note("warning", `${voice.name}: ${text}`),
        resumable: (handle) => {
          this.#handle = handle;
        },
        ended: (ending) => this.#onEnded(voice, ending),
      },
    );
    this.#link = link;
  }

  #onReady() {
    this.#readyAt = Date.now();
    this.#wasLive = true;
    this.#send({ type: "call", state: "live" });
    for (const audio of this.#heldAudio.splice(0)) this.hear(audio);
    for (const report of this.#heldReports.splice(0)) this.report(report);
  }

  /**
   * @param {Voice} voice
   * @param {Ending} ending
   */
  #onEnded(voice, { cause, detail }) {
    const { name, keyName, apiKey } = voice;
    const why = detail.replaceAll(apiKey, "[key]").replace(/\.$/, "");
    const mayBeStaleHandle = !this.#readyAt && this.#handle !== undefined;
    if (this.#readyAt && Date.now() - this.#readyAt > STEADY_MS) this.#attempts = 0;
    this.#readyAt = 0;
    this.#captions.finish();

    // The service's own words on a key quote part of it.
    if (cause === "key")
      return this.#fail(`${name} rejected the key. Check ${keyName} under Settings.`);
    if (cause === "refused" && !mayBeStaleHandle)
      return this.#fail(`${name} refused the call: ${why}.`);
    if (!this.#wasLive) return this.#fail(`${name} could not be reached: ${why}. Try again.`);
    if (cause === "refused" || this.#attempts > 2) this.#handle = undefined;

    const delay = RETRY_DELAYS_MS[this.#attempts++];
    if (delay === undefined)
      return this.#fail(`The connection to ${name} was lost: ${why}. Call again.`);
    if (cause !== "moved") this.#send({ type: "call", state: "reconnecting" });
    this.#retry = setTimeout(() => this.#connect(voice), delay);
  }

  /**
   * @param {Link} link
   * @param {string} id
   * @param {unknown} query
   */
  async #work(link, id, query) {
    if (typeof query !== "string" || !query.trim())
      return void link.answer(id, "Nothing was run: give the task as the text argument query.");
    const answer = await this.#chat.delegate(query).catch(messageOf);
    const result = this.#agent.secrets.mask(answer).slice(0, MAX_RESULT_CHARS) || "Done.";
    // A page that lost its socket has started another call by now.
    this.#chat.call?.report({ link, id, query, result });
  }

  /** @param {string} text */
  #fail(text) {
    this.#chat.transcript.note("error", text);
    this.end();
  }
}
