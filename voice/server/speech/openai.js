// OpenAI Realtime, in the events that the `openai` package has types for.

import { endpoint, RUN_AGENT, runAgentSchema, Wire } from "./wire.js";

/**
 * @import { Link, Listener, Setup } from "./link.js"
 * @typedef {{ code?: string | null, message?: string }} Problem
 * @typedef {{ type: "session.updated" | "response.created" | "input_audio_buffer.speech_stopped" }
 *   | { type: "input_audio_buffer.speech_started" | "conversation.item.input_audio_transcription.failed", item_id: string }
 *   | { type: "response.output_audio.delta" | "response.output_audio_transcript.delta", item_id: string, delta: string }
 *   | { type: "response.output_audio_transcript.done" | "conversation.item.input_audio_transcription.completed", item_id: string, transcript: string }
 *   | { type: "response.output_item.done", item: { type: string, status?: string, call_id?: string, arguments?: string } }
 *   | { type: "response.done", response: { status?: string, status_details?: { error?: Problem } } }
 *   | { type: "error", error: Problem }
 * } Event Those that we use.
 */

const FORMAT = { type: "audio/pcm", rate: 24_000 };
const BYTES_PER_MS = 48;
/** `gpt-live-transcribe` would turn off the detection of speech, which a call depends on. */
const TRANSCRIBER = "gpt-transcribe";

/** @implements {Link} */
export class OpenAiLink {
  #wire;
  #listener;
  #isReady = false;
  /** The settings without a transcriber, for when the first ones are refused. */
  #plainSession;
  /** @type {string | undefined} Why the first settings were refused. */
  #refusal;
  #isResponding = false;
  #isUserSpeaking = false;
  /** Something was added that the model has not spoken about. */
  #owesResponse = false;
  /** The model's last utterance: when its sound began, and how long that is so far. */
  #speech = { item: "", words: "", startedAt: 0, ms: 0, isCut: false };
  /** @type {string | undefined} */
  #frame;
  #framesShown = 0;

  /**
   * @param {Setup} setup
   * @param {Listener} listener
   */
  constructor({ apiKey, model, voice, instructions }, listener) {
    this.#listener = listener;
    /** @param {{ model: string }} [transcription] */
    const session = (transcription) => ({
      type: "realtime",
      instructions,
      output_modalities: ["audio"],
      tools: [{ type: "function", ...RUN_AGENT, parameters: runAgentSchema() }],
      audio: {
        input: { format: FORMAT, transcription, turn_detection: { type: "server_vad" } },
        output: { format: FORMAT, voice },
      },
    });
    this.#plainSession = session();
    /** @type {Wire<Event>} */
    const wire = new Wire(
      () => ({
        url: endpoint("OPENAI_BASE_URL", "https://api.openai.com/v1", "/realtime", { model }),
        headers: { authorization: `Bearer ${apiKey}` },
      }),
      {
        open: () => wire.send({ type: "session.update", session: session({ model: TRANSCRIBER }) }),
        message: (event) => this.#hear(event),
        judge: (_, reason) => (reason.includes("invalid_api_key") ? "key" : "lost"),
        end: listener.ended,
      },
    );
    this.#wire = wire;
  }

  /** @param {string} audio */
  hear(audio) {
    this.#wire.send({ type: "input_audio_buffer.append", audio });
  }

  /**
   * Each image is paid for in every later response, so one is shown only when the user speaks.
   * @param {string | undefined} frame
   */
  see(frame) {
    this.#frame = frame;
  }

  /**
   * @param {string} id
   * @param {string} output
   */
  answer(id, output) {
    this.#add({ type: "function_call_output", call_id: id, output });
    this.#respond();
    return true;
  }

  /** @param {string} text */
  tell(text) {
    this.#add({ type: "message", role: "user", content: [{ type: "input_text", text }] });
    this.#respond();
  }

  close() {
    this.#wire.close();
  }

  /** @param {Event} event */
  #hear(event) {
    const listener = this.#listener;
    switch (event.type) {
      case "session.updated":
        this.#isReady = true;
        this.#wire.settle();
        if (this.#refusal !== undefined)
          listener.problem(
            `The call goes on without transcripts of what you say, since ${TRANSCRIBER} was refused: ${this.#refusal}`,
          );
        return listener.ready();
      case "input_audio_buffer.speech_started":
        this.#isUserSpeaking = true;
        this.#cutSpeech();
        this.#showFrame();
        if (this.#refusal !== undefined) return;
        // The transcript comes later than the answer, and this keeps its place.
        return listener.words(event.item_id, "user", "", false);
      case "input_audio_buffer.speech_stopped":
        // The service now responds by itself, to all that it has.
        this.#isUserSpeaking = false;
        this.#owesResponse = false;
        return;
      case "conversation.item.input_audio_transcription.completed":
        return listener.words(event.item_id, "user", event.transcript, true);
      case "conversation.item.input_audio_transcription.failed":
        return listener.words(event.item_id, "user", "(not transcribed)", true);
      case "response.created":
        this.#isResponding = true;
        return;
      case "response.output_audio.delta":
        return this.#play(event.item_id, event.delta);
      case "response.output_audio_transcript.delta":
        this.#speechOf(event.item_id).words += event.delta;
        return listener.words(event.item_id, "assistant", this.#speech.words, false);
      case "response.output_audio_transcript.done":
        return listener.words(event.item_id, "assistant", event.transcript, true);
      case "response.output_item.done": {
        // A call that the user cut off is done too, but incomplete.
        const { type, status, call_id: id = "", arguments: args = "" } = event.item;
        if (type === "function_call" && status === "completed") listener.task(id, queryOf(args));
        return;
      }
      case "response.done": {
        const { status, status_details: details } = event.response;
        this.#isResponding = false;
        if (status === "failed") this.#fail(details?.error ?? {});
        if (this.#owesResponse) this.#respond();
        return;
      }
      case "error":
        return this.#fail(event.error);
    }
  }

  /** @param {Problem} problem */
  #fail({ code, message = code ?? "it gave no cause" }) {
    if (code === "invalid_api_key") this.#wire.end("key", message);
    else if (code === "session_expired") this.#wire.end("moved", message);
    else if (code === "insufficient_quota") this.#wire.end("refused", message);
    else if (!this.#isReady) this.#tryWithoutTranscriber(message);
    else if (code === "conversation_already_has_active_response") this.#owesResponse = true;
    else this.#listener.problem(message);
  }

  /**
   * The second try shows whether the transcriber was the cause, whatever words the service used.
   * @param {string} message
   */
  #tryWithoutTranscriber(message) {
    if (this.#refusal !== undefined) return this.#wire.end("refused", message);
    this.#refusal = message;
    this.#wire.send({ type: "session.update", session: this.#plainSession });
  }

  /** @param {string} item */
  #speechOf(item) {
    if (item !== this.#speech.item)
      this.#speech = { item, words: "", startedAt: 0, ms: 0, isCut: false };
    return this.#speech;
  }

  /**
   * @param {string} item
   * @param {string} audio
   */
  #play(item, audio) {
    const speech = this.#speechOf(item);
    if (speech.isCut) return;
    speech.startedAt ||= Date.now();
    speech.ms += Buffer.byteLength(audio, "base64") / BYTES_PER_MS;
    this.#listener.audio(audio);
  }

  /** Sound comes faster than it is played, and the model must not think that it said the rest. */
  #cutSpeech() {
    const { item, startedAt, ms, isCut } = this.#speech;
    const heardMs = Date.now() - startedAt;
    if (!isCut && heardMs < ms)
      this.#wire.send({
        type: "conversation.item.truncate",
        item_id: item,
        content_index: 0,
        audio_end_ms: heardMs,
      });
    this.#speech.isCut = true;
    this.#listener.interrupted();
  }

  #showFrame() {
    if (!this.#frame) return;
    if (this.#framesShown > 0)
      this.#wire.send({ type: "conversation.item.delete", item_id: `frame_${this.#framesShown}` });
    const content = [{ type: "input_image", image_url: `data:image/jpeg;base64,${this.#frame}` }];
    this.#add({ id: `frame_${++this.#framesShown}`, type: "message", role: "user", content });
  }

  /** @param {object} item */
  #add(item) {
    this.#wire.send({ type: "conversation.item.create", item });
  }

  /** There is one response at a time, and none while the user speaks. */
  #respond() {
    this.#owesResponse = this.#isResponding || this.#isUserSpeaking;
    if (this.#owesResponse) return;
    this.#isResponding = true;
    this.#wire.send({ type: "response.create" });
  }
}

/** @param {string} args */
function queryOf(args) {
  try {
    return JSON.parse(args).query;
  } catch {
    return undefined;
  }
}
