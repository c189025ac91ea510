// The kinds of session in the soak: what the model does, what the host does, and how it must go.
// All that a session says or is told holds its tag, so that a stray message shows.

import { tool } from "@open-gitagent/gitagent";
import { fixture } from "../fixtures/mcp/support.mjs";
import { call, calls, cut, refuse, say, stall } from "../support/model.mjs";

const answer = (tag) => say("For ", tag, ".");
const busy = (tag) => refuse(429, `Slow down, ${tag}`, { "retry-after": "0" });
/** The second child leaves its process group. */
const children = (tag) => `sleep 600 & setsid sleep 600 & echo ${tag}`;
const ANSWERED = "assistant:stop";
const CALLED = "assistant:toolUse tool_use";

/**
 * `share` is in thousandths. `replies` answer the session's requests in order. `options` gets the
 * tag and a function that aborts, and `leavesAt` is the type of message at which the loop is left.
 */
const SCENES = {
  answer: { share: 300, replies: [answer], outline: ANSWERED },
  tools: {
    share: 250,
    replies: [(tag) => calls(["echo", { tag }], ["read", { path: "SOUL.md" }]), answer],
    outline: `${CALLED} tool_use tool_result tool_result ${ANSWERED}`,
  },
  conversation: {
    share: 50,
    options: (tag) => ({
      prompt: (async function* () {
        yield { type: "user", content: tag };
        yield { type: "user", content: `Again, ${tag}` };
      })(),
    }),
    replies: [answer, answer],
    outline: `${ANSWERED} user ${ANSWERED}`,
  },
  throws: {
    share: 50,
    options: (tag) => ({ tools: [tool("fails", "", {}, () => Promise.reject(new Error(tag)))] }),
    replies: [() => call("fails"), answer],
    outline: `${CALLED} failure ${ANSWERED}`,
  },
  blocked: {
    share: 40,
    options: (tag) => ({ hooks: { preToolUse: () => ({ action: "block", reason: tag }) } }),
    replies: [(tag) => call("echo", { tag }), answer],
    outline: `${CALLED} failure ${ANSWERED}`,
  },
  refused: { share: 60, replies: [(tag) => refuse(400, tag)], outline: "error assistant:error" },
  limited: { share: 50, replies: [busy, answer], outline: `retry ${ANSWERED}` },
  cut: { share: 4, replies: [cut, answer], outline: `retry ${ANSWERED}` },
  left: { share: 80, replies: [stall], leavesAt: "delta", outline: "assistant:aborted" },
  abortedInTool: {
    share: 60,
    options: (_, abort) => ({ tools: [tool("hangs", "", {}, () => new Promise(abort))] }),
    replies: [() => call("hangs")],
    outline: `${CALLED} failure`,
  },
  delegates: {
    share: 20,
    replies: [(tag) => call("delegate", { agent: "aide", task: tag }), answer, answer],
    outline: `${CALLED} tool_result ${ANSWERED}`,
  },
  children: {
    share: 15,
    replies: [(tag) => call("cli", { command: children(tag) }), answer],
    outline: `${CALLED} tool_result ${ANSWERED}`,
  },
  leftWithChildren: {
    share: 10,
    replies: [(tag) => call("cli", { command: children(tag) }), stall],
    leavesAt: "delta",
    outline: `${CALLED} tool_result assistant:aborted`,
  },
  remembers: {
    share: 7,
    // Memory is in every later session's prompt, so it holds no tag.
    replies: [() => call("memory", { action: "append", content: "- A fact" }), answer],
    outline: `${CALLED} tool_result ${ANSWERED}`,
  },
  server: {
    share: 4,
    options: (tag) => ({
      mcpServers: { s: { ...fixture({ says: tag }), cwd: "ignored", timeoutMs: 600_000 } },
    }),
    replies: [() => call("s__echo"), answer],
    outline: `${CALLED} tool_result ${ANSWERED}`,
  },
};

const ALL = Object.entries(SCENES).map(([name, scene]) => ({ name, ...scene }));
const BY_SHARE = ALL.flatMap((scene) => Array(scene.share).fill(scene));

/** Every batch starts with one of each scene, and goes on by their shares. */
export const sceneAt = (place) => ALL[place] ?? BY_SHARE[(place * 617) % BY_SHARE.length];
export const SCENE_COUNT = ALL.length;

/** `crowd` is how many sessions the model waits for before it answers any. */
export const tagOf = (batch, place, crowd) => `tag-${batch}-${place}-${crowd}-end`;
export const tagsIn = (text) => [...new Set(text.match(/tag-\d+-\d+-\d+-end/g))];
export function parseTag(tag) {
  const [batch, place, crowd] = tag.match(/\d+/g).map(Number);
  return { batch, place, crowd };
}
