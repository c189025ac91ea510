// Hooks in Claude Code's spelling, which have limits of their own.

const hook = (event, command) => ({
  "hooks/hooks.yaml": JSON.stringify({ [event]: [{ command }] }),
});
const read = () => ["read", { path: "agent.yaml" }];

export const HOOKS = {
  "the usual time of a Claude Code hook": {
    files: hook("PreToolUse", 'touch "$WAITING"; sleep 100000'),
    call: read,
    skips: 60,
    says: /blocked by hook.*after 60 s/,
  },
  "what a hook tells the model": {
    files: hook("PostToolUse", "seq 1 100000 >&2; exit 2"),
    call: read,
    says: /Done/,
    hears: ({ messages }) => /^A post.{9000,10200}\n100000$/s.test(messages.at(-1).content),
  },
};
