// A stored chat as rows: its journal, with each of its notes where it was made.

import { withFiles } from "./attachments.js";
import { ofKind } from "./notes.js";
import { withoutSpeech } from "./speech-context.js";
import { COMPACTED } from "./transcript.js";

/**
 * @import { FileChange } from "@open-gitagent/gitagent"
 * @import { Note } from "./notes.js"
 * @import { Transcript } from "./transcript.js"
 * @typedef {{ type: "text" | "thinking", text: string }
 *   | { type: "call", id: string, name: string, args: import("../../protocol.js").Args }} Part
 * @typedef {{ time: string } & (
 *   | { type: "prompt" | "steer", content: string, typed?: string }
 *   | { type: "reply", parts: Part[] }
 *   | { type: "result", callId: string, content: string, isError: boolean, change?: FileChange }
 *   | { type: "error", message: string }
 *   | { type: "compaction" | "rewind" }
 * )} Entry Those of a journal that count here.
 */

/**
 * @param {Transcript} transcript
 * @param {Entry[]} entries
 * @param {Note[]} notes
 */
export function replay(transcript, entries, notes) {
  const kept = withoutRewound(notes, entries).sort((a, b) => a.at.localeCompare(b.at));
  const taken = new Set(ofKind(notes, "taken").map(({ key }) => key));
  const handedOver = new Set(ofKind(kept, "handover").map(({ prompt }) => prompt));
  const waiting = kept.reverse();
  /** @param {(note: Note) => boolean} isDue */
  const showNotes = (isDue) => {
    for (let note = waiting.at(-1); note && isDue(note); note = waiting.at(-1)) {
      if (note.kind === "speech")
        transcript.add({ kind: "speech", role: note.role, text: note.text });
      else if (note.kind === "notice") transcript.showNotice(note.level, note.text);
      else if (note.kind === "message" && !taken.has(note.key)) transcript.add(unsent(note));
      waiting.pop();
    }
  };
  let number = 0;
  for (const entry of entries) {
    // A note is made a moment after what it tells of, when the next reply may be stored already.
    // A message that waited comes after the answer that it waited for.
    const isAnswer = entry.type !== "prompt";
    showNotes((note) => {
      if (note.kind === "message" && !taken.has(note.key) && isAnswer) return false;
      return entry.type === "reply" && note.replies !== undefined
        ? note.replies <= transcript.replies
        : note.at <= entry.time;
    });
    if (entry.type === "prompt" || entry.type === "steer") {
      const text = withoutSpeech(entry.typed ?? entry.content).trim();
      const own = entry.type === "prompt" && { number: ++number, isSpoken: handedOver.has(number) };
      transcript.add({ kind: "prompt", text, ...own });
    } else show(transcript, entry);
  }
  showNotes(() => true);
  transcript.abandonCalls();
}

/**
 * @param {import("./notes.js").Message} message
 * @returns {import("../../protocol.js").Prompt}
 */
export const unsent = ({ key, text, files, isSpoken }) => ({
  kind: "prompt",
  text: withFiles(text, files),
  isSpoken,
  state: "unsent",
  unsentId: key,
});

/**
 * Leaves out the notes that were made before a rewind, and after the last reply that it kept.
 * @param {Note[]} notes
 * @param {Entry[]} entries
 */
function withoutRewound(notes, entries) {
  const gaps = entries.flatMap((entry, at) => {
    if (entry.type !== "rewind") return [];
    const replies = entries.slice(0, at).filter((it) => it.type === "reply");
    return [{ until: entry.time, replies: replies.length }];
  });
  const isRewound = (/** @type {Note} */ { kind, at, replies = 0 }) =>
    gaps.some((gap) => at <= gap.until && replies + Number(kind === "handover") > gap.replies);
  // Nothing takes back what the user typed and the agent never got.
  return notes.filter((note) => note.kind === "message" || !isRewound(note));
}

/**
 * @param {Transcript} transcript
 * @param {Entry} entry
 */
function show(transcript, entry) {
  switch (entry.type) {
    case "reply": {
      /** @param {"text" | "thinking"} type */
      const joined = (type) =>
        entry.parts.map((part) => (part.type === type ? part.text : "")).join("");
      transcript.replies++;
      transcript.reply(joined("text"), joined("thinking"));
      for (const part of entry.parts) {
        if (part.type === "call") transcript.call(part.id, part.name, part.args ?? {});
      }
      return;
    }
    case "result":
      return transcript.result(entry.callId, entry.content, entry.isError, entry.change);
    case "error":
      return transcript.showNotice("error", entry.message);
    case "compaction":
      return transcript.showNotice("info", COMPACTED);
  }
}
