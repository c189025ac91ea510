// One open page: the chat that it shows, its voice call and its camera.

import { Failure, messageOf } from "./failure.js";
import { Call } from "./speech/call.js";

/**
 * @import { FromPage, ToPage } from "../protocol.js"
 * @typedef {object} Services
 * @property {import("./agent/agent.js").Agent} agent
 * @property {import("./chat/chats.js").Chats} chats
 * @property {import("./speech/voices.js").Voices} voices
 * @property {import("./speech/frames.js").Frames} frames
 */

export class Visitor {
  #services;
  #send;
  /** @type {import("./chat/chat.js").Chat | undefined} */
  #chat;
  /** @type {Call | undefined} */
  #call;
  #isSharing = false;
  /** Messages are handled in the order in which they came. */
  #handled = Promise.resolve();

  /**
   * @param {Services} services
   * @param {(message: ToPage) => void} send
   */
  constructor(services, send) {
    this.#services = services;
    this.#send = send;
  }

  /** @param {FromPage} message */
  hear(message) {
    this.#inTurn(() => this.#handle(message));
  }

  /** The chat goes on without the page. */
  leave() {
    this.#inTurn(() => {
      this.#leaveChat();
      return this.#stopSharing();
    });
  }

  /** @param {() => unknown} work */
  #inTurn(work) {
    this.#handled = this.#handled.then(work).then(
      () => {},
      (error) => this.#send({ type: "error", message: messageOf(error) }),
    );
  }

  /** @param {FromPage} message */
  async #handle(message) {
    const { agent, voices, frames } = this.#services;
    if (agent.isRetired) return;
    if (message.type === "open") return this.#open(message.chat);
    const chat = this.#chat;
    if (!chat)
      throw new Failure(400, `A "${message.type}" message needs a chat. Send "open" first.`);
    switch (message.type) {
      case "text":
        return this.#type(message, chat);
      case "stop":
        return chat.stop();
      case "answer":
        return chat.approvals.answer(message.item, message);
      case "unsent":
        return chat.settle(message.key, message.isSent);
      case "mode":
        return chat.setMode(message.mode);
      case "call_start":
        await agent.variables.refresh();
        this.#call = new Call(agent, chat, this.#send);
        return this.#call.start(voices.current());
      case "call_end":
        return this.#call?.end();
      case "audio":
        return this.#call?.hear(message.audio);
      case "video_frame":
        this.#isSharing = true;
        await frames.keep(message);
        return this.#call?.see(message.frame);
      case "video_end":
        this.#call?.see(undefined);
        return this.#stopSharing();
    }
  }

  /**
   * The page may have moved on to another chat while the message's files were uploading.
   * @param {Extract<FromPage, { type: "text" }>} message
   * @param {import("./chat/chat.js").Chat} shown
   */
  async #type({ text, files, chat: id, receipt }, shown) {
    const { chats, frames } = this.#services;
    try {
      const chat = id === undefined ? shown : await chats.open(id);
      chat.type(text, files, this.#isSharing ? frames.latest() : undefined);
      if (receipt !== undefined) this.#send({ type: "receipt", receipt });
    } catch (error) {
      if (receipt === undefined) throw error;
      this.#send({ type: "receipt", receipt, error: messageOf(error) });
    }
  }

  /** @param {string | null} id */
  async #open(id) {
    const { chats } = this.#services;
    const chat = await chats.open(id).catch((error) => {
      this.#send({ type: "error", message: messageOf(error) });
      return chats.open(null);
    });
    if (chat !== this.#chat && this.#call && this.#chat?.call === this.#call)
      this.#send({ type: "error", message: "The call has ended, since you left its chat." });
    if (chat !== this.#chat) this.#leaveChat();
    this.#chat = chat;
    chat.watch(this.#send);
  }

  #leaveChat() {
    this.#call?.end();
    this.#chat?.unwatch(this.#send);
  }

  async #stopSharing() {
    if (this.#isSharing) await this.#services.frames.clear();
    this.#isSharing = false;
  }
}
