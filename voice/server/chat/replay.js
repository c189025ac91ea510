// A stored session, as the rows of a chat.

/**
 * @import { FileChange } from "@open-gitagent/gitagent"
 * @import { SpokenLine } from "./history.js"
 * @typedef {{ type: "text" | "thinking", text: string }
 *   | { type: "call", id: string, name: string, args: import("../../protocol.js").Args }} Part
 * @typedef {{ time: string } & (
 *   | { type: "prompt" | "steer", content: string, typed?: string }
 *   | { type: "reply", parts: Part[] }
 *   | { type: "result", callId: string, content: string, isError: boolean, change?: FileChange }
 *   | { type: "error", message: string }
 *   | { type: "compaction" }
 * )} Entry Those of a journal that are shown.
 */

/**
 * @param {import("./transcript.js").Transcript} transcript
 * @param {Entry[]} entries
 * @param {SpokenLine[]} lines Each goes where it was said.
 */
export function replay(transcript, entries, lines) {
  const unsaid = [...lines].sort((a, b) => a.spoken.at.localeCompare(b.spoken.at)).reverse();
  /** @param {string} [time] */
  const speakUntil = (time) => {
    for (let line = unsaid.at(-1); line && !(time && line.spoken.at > time); line = unsaid.at(-1)) {
      transcript.add({ kind: "speech", role: line.role, text: line.text });
      unsaid.pop();
    }
  };
  for (const entry of entries) {
    speakUntil(entry.time);
    show(transcript, entry);
  }
  speakUntil();
  transcript.abandonCalls();
}

/**
 * @param {import("./transcript.js").Transcript} transcript
 * @param {Entry} entry
 */
function show(transcript, entry) {
  switch (entry.type) {
    case "prompt":
    case "steer":
      return transcript.add({ kind: "prompt", text: (entry.typed ?? entry.content).trim() });
    case "reply": {
      /** @param {"text" | "thinking"} type */
      const joined = (type) =>
        entry.parts.map((part) => (part.type === type ? part.text : "")).join("");
      transcript.reply(joined("text"), joined("thinking"));
      for (const part of entry.parts) {
        if (part.type === "call") transcript.call(part.id, part.name, part.args ?? {});
      }
      return;
    }
    case "result":
      return transcript.result(entry.callId, entry.content, entry.isError, entry.change);
    case "error":
      return transcript.note("error", entry.message);
    case "compaction":
      return transcript.note("info", "From here on, the model has a summary of what came before.");
  }
}
