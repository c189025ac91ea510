// Past the limits on how far a request is changed to suit a model.

import { chunk, refuse } from "../../support/model.mjs";
import { png } from "../../support/png.mjs";
import { times } from "./sizes.mjs";

const cutAt = (completion_tokens) => ({
  events: [
    { ...chunk({ content: "More" }, "length"), usage: { prompt_tokens: 1, completion_tokens } },
    "[DONE]",
  ],
});

export const MODELS = {
  "changes to one request": {
    replies: () => times(100, (at) => refuse(400, `tools.0: refusal ${at + 1} is final`)),
    sdk: ({ query, show, tool }, options) => {
      const tools = Array.from({ length: 99 }, (_, at) => tool(`t${at}`, "", {}, () => ""));
      show(query({ ...options, tools }));
    },
    says: /HTTP 400: tools.0: refusal 41 is final/,
  },
  "the rise of a reply's limit": {
    replies: () => [cutAt(20_000), ...times(20, () => cutAt(32_000))],
    says: /with room for 32000 tokens/,
    hears: ({ max_tokens }) => max_tokens === 32_000,
  },
  "the sides of an image": {
    files: () => ({ "a.png": png(20, 2001) }),
    args: ["--image", "a.png", "Go"],
    says: /Done/,
    hears: ({ raw }) => raw.includes("is shown at 20x2000"),
  },
  "the pixels of an image": {
    files: () => ({ "a.png": png(60_000, 60_000, { rows: 1 }) }),
    args: ["--image", "a.png", "Go"],
    says: /too large and could not be scaled down.*limit/,
  },
};
