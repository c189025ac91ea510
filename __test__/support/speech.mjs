// Stand-ins for OpenAI Realtime and Gemini Live, which a test drives in the same words.
// scripts/conformance checks every message that passes here against the providers' types.

import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { WebSocketServer } from "ws";
import { OUTER_ENV, setEnv, until } from "./machine.mjs";

const SPEECH_KEY = "speech-key-0123456789";
let count = 0;

/** 16-bit mono. */
export function tone(hertz, seconds, rate) {
  const wave = (_, at) => 12_000 * Math.sin((2 * Math.PI * hertz * at) / rate);
  return Buffer.from(Int16Array.from({ length: seconds * rate }, wave).buffer);
}

/** The pitch of the loudest tenth of a second, to the nearest 20 Hz. 0 for silence. */
export function pitchOf(samples, rate) {
  let best = { hertz: 0, power: 1e6 };
  for (let from = 0; from + rate / 10 <= samples.length; from += rate / 10) {
    for (let hertz = 100; hertz <= 2000; hertz += 20) {
      let [real, imaginary] = [0, 0];
      for (let at = 0; at < rate / 10; at++) {
        real += samples[from + at] * Math.cos((2 * Math.PI * hertz * at) / rate);
        imaginary += samples[from + at] * Math.sin((2 * Math.PI * hertz * at) / rate);
      }
      const power = Math.hypot(real, imaginary);
      if (power > best.power) best = { hertz, power };
    }
  }
  return best.hertz;
}

function openai(line, request, service) {
  const send = (type, fields) => line.send({ type, event_id: `event_${++count}`, ...fields });
  const fail = (code, message) =>
    send("error", { error: { type: "invalid_request_error", code, message } });
  let response;
  const begin = () => {
    if (response) return;
    response = `resp_${++count}`;
    send("response.created", { response: { id: response, status: "in_progress" } });
  };
  const finish = (status = "completed") => {
    send("response.done", { response: { id: response, status } });
    response = undefined;
  };
  const speechStarts = () => {
    const item_id = `item_${++count}`;
    send("input_audio_buffer.speech_started", { item_id, audio_start_ms: 0 });
    if (response) finish("cancelled");
    return item_id;
  };
  const hasKey = request.headers.authorization === `Bearer ${SPEECH_KEY}`;
  if (hasKey) send("session.created", { session: { type: "realtime" } });
  else fail("invalid_api_key", `Incorrect API key provided: ${request.headers.authorization}`);
  return {
    receive({ type, session, audio, item }) {
      if (!hasKey) return;
      if (type === "session.update") {
        const refusal = service.refuses?.(session);
        if (refusal) return fail("invalid_value", refusal);
        line.ready(session.instructions, session.audio.input.format.rate);
        send("session.updated", { session });
      } else if (type === "input_audio_buffer.append")
        line.audio.push(Buffer.from(audio, "base64"));
      else if (type === "response.create") {
        if (response) return fail("conversation_already_has_active_response", "One is active");
        begin();
        line.reports.push(...line.unread.splice(0));
      } else if (item?.type === "function_call_output")
        line.unread.push({ id: item.call_id, text: item.output });
      else if (item?.content[0].text) line.unread.push({ text: item.content[0].text });
      else if (item)
        line.frames.push(item.content[0].image_url.replace("data:image/jpeg;base64,", ""));
    },
    bargeIn: speechStarts,
    hears(transcript) {
      const item_id = speechStarts();
      send("input_audio_buffer.speech_stopped", { item_id, audio_end_ms: 900 });
      const usage = { type: "duration", seconds: 1 };
      send("conversation.item.input_audio_transcription.completed", {
        item_id,
        content_index: 0,
        transcript,
        usage,
      });
    },
    says(transcript, sound, isFinished = true) {
      begin();
      const place = {
        response_id: response,
        item_id: `item_${++count}`,
        output_index: 0,
        content_index: 0,
      };
      for (const delta of transcript.split(/(?= )/))
        send("response.output_audio_transcript.delta", { ...place, delta });
      if (sound) send("response.output_audio.delta", { ...place, delta: sound.toString("base64") });
      if (!isFinished) return;
      send("response.output_audio_transcript.done", { ...place, transcript });
      finish();
    },
    finishes: finish,
    delegates(query, status = "completed") {
      begin();
      const call = {
        call_id: `call_${++count}`,
        name: "run_agent",
        arguments: JSON.stringify({ query }),
      };
      const item = { type: "function_call", id: `item_${count}`, status, ...call };
      send("response.output_item.done", { response_id: response, output_index: 0, item });
      finish();
      return call.call_id;
    },
  };
}

function gemini(line, request) {
  const content = (serverContent) => line.send({ serverContent });
  return {
    receive({ setup, realtimeInput: input, toolResponse }) {
      if (setup) {
        if (!request.url.endsWith(`BidiGenerateContent?key=${SPEECH_KEY}`))
          return line.socket.close(1007, "API key not valid. Please pass a valid API key.");
        if (setup.sessionResumption.handle === "stale")
          return line.socket.close(1008, "Session not found");
        line.handle = setup.sessionResumption.handle;
        line.ready(setup.systemInstruction.parts[0].text);
        line.send({ setupComplete: {} });
      }
      if (input?.audio) {
        line.rate = Number(input.audio.mimeType.split("rate=")[1]);
        line.audio.push(Buffer.from(input.audio.data, "base64"));
      }
      if (input?.video) line.frames.push(input.video.data);
      if (input?.text) line.reports.push({ text: input.text });
      for (const { id, response } of toolResponse?.functionResponses ?? [])
        line.reports.push({ id, text: response.output });
    },
    bargeIn: () => content({ interrupted: true }),
    hears(words) {
      for (const text of words.split(/(?= )/)) content({ inputTranscription: { text } });
    },
    says(words, sound, isFinished = true) {
      const inlineData = { mimeType: "audio/pcm;rate=24000", data: sound?.toString("base64") };
      if (sound) content({ modelTurn: { parts: [{ inlineData }] } });
      for (const text of words.split(/(?= )/)) content({ outputTranscription: { text } });
      if (isFinished) content({ turnComplete: true });
    },
    finishes: () => content({ turnComplete: true }),
    delegates(query) {
      const id = `call_${++count}`;
      // As the Live models do, it gives arguments only if `parameters` declares them.
      const [{ parameters }] = line.received[0].setup.tools[0].functionDeclarations;
      const args = parameters?.properties.query.type === "STRING" ? { query } : {};
      line.send({ toolCall: { functionCalls: [{ id, name: "run_agent", args }] } });
      return id;
    },
  };
}

const SERVICES = {
  "openai-realtime": { speak: openai, variable: "OPENAI_BASE_URL", path: "/v1", isBinary: false },
  "gemini-live": { speak: gemini, variable: "GOOGLE_GEMINI_BASE_URL", path: "", isBinary: true },
};
export const ADAPTERS = Object.keys(SERVICES);

/**
 * `service.status` makes it refuse connections with that HTTP status. `service.refuses` gives
 * OpenAI's reason to refuse a session's settings.
 */
export async function serveSpeech(t, adapter) {
  const { speak, variable, path, isBinary } = SERVICES[adapter];
  const record = (from, message) =>
    OUTER_ENV.SPEECH_RECORD &&
    appendFileSync(OUTER_ENV.SPEECH_RECORD, `${JSON.stringify({ adapter, from, message })}\n`);
  const lines = [];
  const service = {
    attempts: 0,
    options: { adapter, adapterConfig: { apiKey: SPEECH_KEY } },
    /** The connection of this number, counting those that were set up. */
    line: (number) => until(() => lines[number - 1]),
  };
  const verifyClient = (_, done) => done(++service.attempts && !service.status, service.status);
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, verifyClient });
  server.on("connection", (socket, request) => {
    const line = {
      socket,
      url: request.url,
      received: [],
      audio: [],
      frames: [],
      reports: [],
      unread: [],
    };
    line.ready = (instructions, rate) => lines.push(Object.assign(line, { instructions, rate }));
    line.send = (message) => {
      record("service", message);
      socket.send(JSON.stringify(message), { binary: isBinary });
    };
    Object.assign(line, speak(line, request, service));
    socket.on("error", () => {});
    socket.on("message", (data) => {
      const message = JSON.parse(data);
      record("client", message);
      line.received.push(message);
      line.receive(message);
    });
  });
  await once(server, "listening");
  t.after(() => {
    for (const socket of server.clients) socket.terminate();
    server.close();
  });
  setEnv(t, { [variable]: `http://127.0.0.1:${server.address().port}${path}` });
  return service;
}
