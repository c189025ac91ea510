// Gemini Live, in the messages that the `@google/genai` package has types for.

import { randomUUID } from "node:crypto";
import { endpoint, RUN_AGENT, runAgentSchema, Wire } from "./wire.js";

/**
 * @import { Link, Listener, Setup } from "./link.js"
 * @typedef {object} Content
 * @property {{ parts?: { inlineData?: { data?: string } }[] }} [modelTurn]
 * @property {{ text?: string }} [inputTranscription]
 * @property {{ text?: string }} [outputTranscription]
 * @property {boolean} [interrupted]
 * @property {boolean} [turnComplete]
 *
 * @typedef {object} Message The fields that we use.
 * @property {object} [setupComplete]
 * @property {Content} [serverContent]
 * @property {{ functionCalls?: { id?: string, args?: { query?: unknown } }[] }} [toolCall]
 * @property {{ ids?: string[] }} [toolCallCancellation]
 * @property {{ newHandle?: string, resumable?: boolean }} [sessionResumptionUpdate]
 * @property {object} [goAway]
 */

const HOST = "https://generativelanguage.googleapis.com";
const PATH = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent";
/** The close codes for a message that is not valid, and for one against policy. */
const REFUSALS = [1007, 1008];

/** @implements {Link} */
export class GeminiLink {
  #wire;
  #listener;
  #isReady = false;
  #isInTurn = false;
  #mustMove = false;
  /** @type {Set<string>} The tasks whose answer the service waits for. */
  #awaited = new Set();
  /** @type {Map<"user" | "assistant", { id: string, text: string }>} Transcripts come in pieces. */
  #utterances = new Map();

  /**
   * @param {Setup} setup
   * @param {Listener} listener
   */
  constructor({ apiKey, model, voice, instructions, handle }, listener) {
    this.#listener = listener;
    const declaration = {
      ...RUN_AGENT,
      // Given `parametersJsonSchema` instead, the Live models call it with no arguments.
      parameters: runAgentSchema({ object: "OBJECT", string: "STRING" }),
      behavior: "NON_BLOCKING",
    };
    const setup = {
      model: model.includes("/") ? model : `models/${model}`,
      generationConfig: {
        responseModalities: ["AUDIO"],
        speechConfig: { voiceConfig: { prebuiltVoiceConfig: { voiceName: voice } } },
      },
      systemInstruction: { parts: [{ text: instructions }] },
      tools: [{ functionDeclarations: [declaration] }],
      inputAudioTranscription: {},
      outputAudioTranscription: {},
      sessionResumption: { handle },
      // Without this, a session that has video ends after two minutes.
      contextWindowCompression: { slidingWindow: {} },
    };
    /** @type {Wire<Message>} */
    const wire = new Wire(
      () => ({ url: endpoint("GOOGLE_GEMINI_BASE_URL", HOST, PATH, { key: apiKey }) }),
      {
        open: () => wire.send({ setup }),
        message: (message) => this.#hear(message),
        judge: (code, reason) => {
          if (/API[ _]key/i.test(reason)) return "key";
          if (this.#mustMove) return "moved";
          return !this.#isReady && REFUSALS.includes(code) ? "refused" : "lost";
        },
        end: listener.ended,
      },
    );
    this.#wire = wire;
  }

  /** @param {string} data */
  hear(data) {
    this.#wire.send({ realtimeInput: { audio: { data, mimeType: "audio/pcm;rate=16000" } } });
  }

  /** @param {string | undefined} data */
  see(data) {
    if (data) this.#wire.send({ realtimeInput: { video: { data, mimeType: "image/jpeg" } } });
  }

  /**
   * @param {string} id
   * @param {string} output
   */
  answer(id, output) {
    if (!this.#awaited.delete(id)) return false;
    const response = { id, name: RUN_AGENT.name, response: { output }, scheduling: "WHEN_IDLE" };
    this.#wire.send({ toolResponse: { functionResponses: [response] } });
    return true;
  }

  /** @param {string} text */
  tell(text) {
    this.#wire.send({ realtimeInput: { text } });
  }

  close() {
    this.#wire.close();
  }

  /** @param {Message} message */
  #hear({
    setupComplete,
    serverContent,
    toolCall,
    toolCallCancellation,
    sessionResumptionUpdate,
    goAway,
  }) {
    if (setupComplete) {
      this.#isReady = true;
      this.#wire.settle();
      this.#listener.ready();
    }
    if (serverContent) this.#hearContent(serverContent);
    for (const { id = "", args } of toolCall?.functionCalls ?? []) {
      this.#awaited.add(id);
      this.#listener.task(id, args?.query);
    }
    // Speaking over the model cancels its calls. The work goes on, and its result is told.
    for (const id of toolCallCancellation?.ids ?? []) this.#awaited.delete(id);
    if (sessionResumptionUpdate?.resumable && sessionResumptionUpdate.newHandle)
      this.#listener.resumable(sessionResumptionUpdate.newHandle);
    if (goAway) this.#mustMove = true;
    if (this.#mustMove && !this.#isInTurn) this.#wire.end("moved", "it asked for a new connection");
  }

  /** @param {Content} content */
  #hearContent({ modelTurn, inputTranscription, outputTranscription, interrupted, turnComplete }) {
    if (interrupted) {
      this.#listener.interrupted();
      this.#finishTurn();
    }
    this.#transcribe("user", inputTranscription?.text);
    this.#transcribe("assistant", outputTranscription?.text);
    for (const { inlineData } of modelTurn?.parts ?? []) {
      this.#isInTurn = true;
      if (inlineData?.data) this.#listener.audio(inlineData.data);
    }
    if (turnComplete) this.#finishTurn();
  }

  /**
   * @param {"user" | "assistant"} role
   * @param {string} [piece]
   */
  #transcribe(role, piece) {
    if (!piece) return;
    const utterance = this.#utterances.get(role) ?? { id: randomUUID(), text: "" };
    utterance.text += piece;
    this.#utterances.set(role, utterance);
    this.#isInTurn = true;
    this.#listener.words(utterance.id, role, utterance.text, false);
  }

  #finishTurn() {
    for (const [role, { id, text }] of this.#utterances) this.#listener.words(id, role, text, true);
    this.#utterances.clear();
    this.#isInTurn = false;
  }
}
