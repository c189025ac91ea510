// A model that means well and is sloppy. It works from what it last read, however old that is.

import { call, chunk, say } from "../../support/model.mjs";

const ended = (content, reason) => ({ events: [chunk({ content }), chunk({}, reason), "[DONE]"] });

/** How a run's last reply can go wrong. None of them is an answer. */
export const NO_ANSWERS = {
  empty: () => say(),
  blank: () => say("\n \n"),
  cutByLength: () => ended("The first half of", "length"),
  onlyThinking: () => say("<think>", "Let me see</think>"),
  markup: () => say('<tool_call>{"name":"read","arguments":{"path":"plan.md"}}</tool_call>'),
  looping: () => call("edit", { path: "plan.md", old_string: "absent", new_string: "x" }),
};

/**
 * Each is a generator of calls, `[name, args, mark]`, and is sent each call's result. `mark` is
 * saved if the call succeeds.
 */
export const TASKS = {
  *rewrite({ path, mark }) {
    const read = yield ["read", { path }];
    const [kept, own] = [read.match(/mark-\d+-end/g) ?? [], mark()];
    yield ["write", { path, content: `Start\n${[...kept, own].join("\n")}\n` }, own];
  },
  /** Only the first call of a session on a file is blind: after that it has seen it. */
  *blindWrite({ path, mark }) {
    const own = mark();
    yield ["write", { path, content: `Start\n${own}\n` }, own];
  },
  *edit({ path, mark }) {
    const own = mark();
    yield ["edit", { path, old_string: "Start\n", new_string: `Start\n${own}\n` }, own];
  },
  *strayAppend({ path, mark }) {
    const own = mark();
    yield ["write", { path, content: `${own}\n`, append: true }, own];
  },
  *command({ path, mark, pause }) {
    const own = mark();
    yield ["cli", { command: `${pause()}; echo ${own} >> ${path}` }, own];
  },
  *remember({ mark }) {
    const own = mark({ isMemory: true });
    yield ["memory", { action: "append", content: `- ${own}` }, own];
  },
  *wrongCalls({ path }) {
    yield ["run_shell", { command: "true" }];
    yield ["Read", { path: `${path}.absent`, offset: "1", limit: null }];
    yield ["write", `{"path":"${path}","content":"cut of`];
  },
  *copiesMask() {
    const shown = yield ["cli", { command: "cat .env" }];
    if (!shown.includes("[masked:")) return;
    yield ["cli", { command: `cat > .env <<'END'\n${shown.trim()}\nEND` }];
  },
  *remembersSecret({ secret }) {
    yield ["memory", { action: "append", content: `- The key is ${secret}` }];
  },
  *cleans({ giveUpIgnored }) {
    giveUpIgnored();
    yield ["cli", { command: "git clean -fdx" }];
  },
};
