// Replies for the scripted server in the APIs other than Chat Completions.

const block = (index, content_block) => [
  { type: "content_block_start", index, content_block },
  { type: "content_block_stop", index },
];

/** A reply of Anthropic's Messages with these content blocks. */
export const claude = (...blocks) => ({
  events: [
    ...blocks.flatMap((content, index) => block(index, content)),
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 5 } },
    { type: "message_stop" },
  ],
});

export const claudeSays = (text) => claude({ type: "text", text });

/** A reply of OpenAI's Responses with these output items. */
export const responses = (...output) => ({
  events: [{ type: "response.completed", response: { output } }],
});

export const outputText = (text) => ({ type: "message", content: [{ type: "output_text", text }] });

/** A reply of Gemini with these parts. */
export const gemini = (...parts) => ({
  events: [{ candidates: [{ content: { parts }, finishReason: "STOP" }] }],
});
