// The speech services, and which of them calls use.

import { Failure } from "../failure.js";
import { GeminiLink } from "./gemini.js";
import { OpenAiLink } from "./openai.js";

/** @typedef {ReturnType<Voices["current"]>} Voice */

const SERVICES = {
  "openai-realtime": {
    name: "OpenAI Realtime",
    Link: OpenAiLink,
    keyName: "OPENAI_API_KEY",
    otherKeyName: "OPENAI_API_KEY",
    model: "gpt-realtime-2.1",
    voice: "marin",
    inputRate: 24_000,
  },
  "gemini-live": {
    name: "Gemini Live",
    Link: GeminiLink,
    keyName: "GEMINI_API_KEY",
    otherKeyName: "GOOGLE_API_KEY",
    model: "gemini-3.8-live",
    voice: "Aoede",
    inputRate: 16_000,
  },
};

export class Voices {
  #adapter;
  #first;
  /** What the server was started with. It is meant for the first service alone. */
  #given;

  /** @param {import("../config.js").Config} config */
  constructor({ adapter, adapterConfig }) {
    this.#adapter = adapter;
    this.#first = adapter;
    this.#given = { ...adapterConfig };
  }

  /** @param {string} adapter */
  choose(adapter) {
    if (adapter !== "openai-realtime" && adapter !== "gemini-live")
      throw new Failure(400, "The voice services are openai-realtime and gemini-live.");
    this.#adapter = adapter;
  }

  /** @param {string} name A variable that the user has just set or removed. */
  forgetKey(name) {
    if (name === SERVICES[this.#first].keyName) this.#given.apiKey = "";
  }

  current() {
    const { env } = process;
    const service = SERVICES[this.#adapter];
    const given = this.#adapter === this.#first ? this.#given : undefined;
    return {
      ...service,
      adapter: this.#adapter,
      apiKey: given?.apiKey || env[service.keyName] || env[service.otherKeyName] || "",
      model: given?.model || service.model,
      voice: given?.voice || service.voice,
      instructions: this.#given.instructions,
    };
  }
}
