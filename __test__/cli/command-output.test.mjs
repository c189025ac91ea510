// The shell that `cli` uses, and what becomes of a command's output, in each place where it runs.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { NEEDS_E2B, serveE2b, serveRemote, TOKEN } from "../support/e2b.mjs";
import { scriptTool } from "../support/files.mjs";
import { agent, folder, git, gitagent, list, program, put, setEnv } from "../support/machine.mjs";
import { call, calls, say, serveModel } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { gate, run, use } from "../support/run.mjs";

const KEY = "sk-0123456789abcdefghij";
const cli = (command) => ["cli", { command }];
const texts = (results) => results.map(({ content }) => content);
const lastResult = (request) => request.messages.at(-1).content;
const savedPath = (text) => text.match(/ is in (\S+) until the session ends\]/)[1];
const cliDescription = (request) =>
  request.tools.find((tool) => tool.function.name === "cli").function.description;

const PLACES = {
  "on this machine": [{}, async () => undefined],
  "in the local sandbox": [{ skip: process.platform !== "linux" }, async () => true],
  "on e2b": [
    NEEDS_E2B,
    async (t) => {
      const [e2b, remote] = [await serveE2b(t), await serveRemote(t, { "notes.txt": "one\n" })];
      setEnv(t, e2b.env);
      return { repository: remote.url, token: TOKEN };
    },
  ],
};

for (const [place, [needs, prepare]] of Object.entries(PLACES)) {
  test(`commands are read by bash ${place}`, needs, async (t) => {
    const script = calls(
      cli("mkdir -p src/{a,b}; ls src"),
      cli("echo WORD=read >activate; source ./activate; echo $WORD"),
    );
    const { results, requests } = await run(t, [script, say("Done")], {
      sandbox: await prepare(t),
    });
    assert.deepEqual(texts(results), ["a\nb\n", "read\n"]);
    assert.match(cliDescription(requests[0]), /^Run a command with bash /);
  });

  test(`git waits for no editor, pager or password ${place}`, needs, async (t) => {
    const WAITS = "sleep 600;:";
    setEnv(t, { EDITOR: WAITS, GIT_EDITOR: WAITS, GIT_ASKPASS: "/bin/cat" });
    const command = `set -e; cd "$(mktemp -d)"; git init -q -b main
      printf '#!/bin/sh\\nsleep 600' >.git/ask; chmod +x .git/ask
      git config user.name A; git config user.email a@example.com; git config core.askPass .git/ask
      for key in core.editor sequence.editor core.pager; do git config $key '${WAITS}'; done
      save() { echo $1 >file; git add file; git commit -qm $1; }
      save one; git checkout -qb side; save two; git checkout -q main; save three
      git commit -q --amend
      git rebase side &>/dev/null || { echo both >file; git add file; git rebase --continue &>/dev/null; }
      git rebase -qi HEAD~2; git -p log --format=%s
      echo url=https://example.invalid | git credential fill 2>&1 | cut -d: -f1,4; rm -rf "$PWD"`;
    const { results } = await run(t, [call(...cli(command)), say("Done")], {
      sandbox: await prepare(t),
    });
    assert.equal(results[0].content, "three\ntwo\none\nfatal: terminal prompts disabled\n");
  });

  test(
    `long output gives both ends, and a masked file with all of it, ${place}`,
    needs,
    async (t) => {
      const [dir, temp] = [put(agent(), { ".env": `MY_KEY=${KEY}` }), folder()];
      const sandbox = await prepare(t);
      setEnv(t, { TMPDIR: temp });
      const look = (request) => {
        const path = savedPath(lastResult(request));
        return calls(
          ["read", { path, offset: 30_000, limit: 2 }],
          cli(`grep -c . ${path}; grep -c sk-0 ${path}; tail -1 ${path}`),
        );
      };
      const command = `seq 1 30000; echo ${KEY}; seq 30001 60000`;
      const { results } = await run(t, [call(...cli(command)), look, say("Done")], {
        dir,
        sandbox,
      });
      const [shown, page, counts] = texts(results);
      const [, head, omitted, tail] = shown.match(
        /^1\n2\n.*\n(\d+)\n\n\[output truncated: (\d+) characters left out\. All of it .*\]\n\n(\d+)\n.*\n60000\n$/s,
      );
      const between = Array.from(
        { length: tail - head - 1 },
        (_, at) => `${Number(head) + at + 1}\n`,
      );
      assert.equal(Number(omitted), `\n[masked:MY_KEY]\n${between.join("")}`.length);
      assert.ok(shown.length < 31_000);
      assert.match(page, /^30000\n\[masked:MY_KEY\]\n/);
      assert.equal(counts, "60001\n0\n60000\n");
      assert.deepEqual(list(temp), []);
    },
  );

  test(`output too long even for the file keeps both ends ${place}`, needs, async (t) => {
    const command = "echo first; yes 'a line' | head -c 20000000; echo; echo last";
    const count = (request) => call(...cli(`grep -c dropped ${savedPath(lastResult(request))}`));
    const { results } = await run(t, [call(...cli(command)), count, say("Done")], {
      sandbox: await prepare(t),
    });
    assert.match(results[0].content, /^first\n.*truncated: over \d+ .*both ends.*\nlast\n$/s);
    assert.equal(results[1].content, "1\n");
  });

  test(`a .env file that a command makes is masked at once ${place}`, needs, async (t) => {
    const command = "mkdir -p a/b; echo NEW_TOKEN=made-$((6 * 7))-here | tee a/b/.env.local";
    const { results } = await run(t, [call(...cli(command)), say("Done")], {
      sandbox: await prepare(t),
    });
    assert.equal(results[0].content, "NEW_TOKEN=[masked:NEW_TOKEN]\n");
  });
}

test("with no bash, sh reads the commands, and the description says so", async (t) => {
  const [dir, programs] = [agent(), folder()];
  symlinkSync(join(git(dir, "--exec-path"), "git"), join(programs, "git"));
  setEnv(t, { PATH: programs });
  const { results, requests } = await run(t, [call(...cli("echo $0")), say("Done")], { dir });
  assert.equal(results[0].content, "/bin/sh\n");
  assert.match(cliDescription(requests[0]), /^Run a command with sh /);
});

test(
  "a bash that the sandbox hides is passed over",
  PLACES["in the local sandbox"][0],
  async (t) => {
    setEnv(t, { PATH: `${folder({ bash: "" })}:${process.env.PATH}` });
    const { results } = await run(t, [call(...cli("echo {a,b}")), say("Done")], { sandbox: true });
    assert.equal(results[0].content, "a b\n");
  },
);

test("the saved output is private, outside the folder, and open to grep", async (t) => {
  for (const sandbox of process.platform === "linux" ? [undefined, true] : [undefined]) {
    const cwd = folder();
    let path;
    const search = (request) => {
      path = savedPath(lastResult(request));
      assert.deepEqual(
        [path, dirname(path)].map((it) => statSync(it).mode & 0o777),
        [0o600, 0o700],
      );
      return call("grep", { pattern: "^31337$", path });
    };
    const script = [call(...cli("seq 60000")), search, say("Done")];
    const { model, requests } = await serveModel(t, script);
    const options = JSON.stringify({ prompt: "Go", model, sandbox });
    await program(`(async () => { for await (const _ of sdk.query(${options})); })()`, { cwd });
    assert.equal(lastResult(requests[2]), `${path}:31337:31337`);
    assert.deepEqual([list(cwd), existsSync(dirname(path))], [[], false]);
  }
});

test("saved outputs of a killed session are removed, and those of a live one stay", async (t) => {
  const temp = folder();
  setEnv(t, { TMPDIR: temp });
  mkdirSync(join(temp, "gitagent-output-killed"));
  const [isSaved, hasEnded] = [gate(), gate()];
  const wait = async (request) => {
    isSaved.open(savedPath(lastResult(request)));
    await hasEnded;
    return say("Done");
  };
  const first = run(t, [call(...cli("seq 60000")), wait]);
  const path = await isSaved;
  for (const name of list(temp)) utimesSync(join(temp, name), 1, 1);
  await use(t, agent(), cli("seq 60000"));
  assert.deepEqual(
    list(temp).map((name) => join(temp, name)),
    [dirname(path)],
  );
  hasEnded.open();
  await first;
});

test("output that cannot be saved still gives both ends, and says why", async (t) => {
  const dir = agent();
  setEnv(t, { TMPDIR: join(folder(), "absent") });
  const [shown] = await use(t, dir, cli("seq 60000"));
  assert.match(shown, /^1\n.*could not be saved to a file: No such file.*\n60000\n$/s);
});

test("a result is what a terminal shows at the end", async (t) => {
  const frames = Array.from({ length: 5_000 }, (_, at) => `\r\x1b[2K${"#".repeat(40)} ${at + 1}`);
  const cases = [
    [
      `warning: old\n${frames.join("")}\nfinished\n`,
      `warning: old\n${"#".repeat(40)} 5000\nfinished\n`,
    ],
    ["one\r\ntwo\r\n", "one\r\ntwo\r\n"],
    ["\x1b[1;31mred\x1b[0m\r\n", "red\r\n"],
    ["10%\r100%\r\ndone", "100%\ndone"],
    ["long text\rnew", "newg text"],
    ["long text\rnew\x1b[K", "new"],
    ["a: 1\nb: 1\n\x1b[2Aa: 2\nb: 2\n", "a: 2\nb: 2\n"],
    ["kept\nx\ny\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gz\n", "kept\nz\n"],
    ["old\nframe\x1b[H\x1b[2Jnew\n", "new\n"],
    ["|\b/\b-\bok\x07", "ok"],
    ["at \x1b71\x1b82\x1b[?25h", "at 2"],
    ["\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\\tü🙂\0\n", "link\tü🙂\0\n"],
    ["\x1b]0;a title that never ends\nerror\n", "\nerror\n"],
    [`${KEY}\rxx`, "xxasked:MY_KEY]"],
    [`sk-\x1b[31m${KEY.slice(3)}\x1b[0m`, "[masked:MY_KEY]"],
  ];
  const dir = put(agent(), { ".env": `MY_KEY=${KEY}`, ...cases.map(([output]) => output) });
  const results = await use(t, dir, ...cases.map((_, at) => cli(`cat ${at}`)));
  assert.deepEqual(
    results,
    cases.map(([, shown]) => shown),
  );
});

test("random redraws leave no escapes, and spare the lines that are out of reach", async (t) => {
  const PIECES = [
    "a",
    "é🙂",
    "\n",
    "\r",
    "\r\n",
    "\b",
    "\x1b",
    "\x1b[",
    "\x1b]",
    "\x1b7",
    "\x1b8",
    "\x1bM",
  ];
  const outputs = Array.from({ length: 40 }, (_, seed) => {
    const random = generator(seed + 1);
    const { pick } = random;
    const move = () => `\x1b[${pick(["", 0, 1, 2, 7, 300, "3;9"])}${pick([..."ABCDEFGHJKsum"])}`;
    const noise = Array.from({ length: 200 }, () => (random() < 0.5 ? pick(PIECES) : move()));
    return `first\n${"\n".repeat(50)}${noise.join("")}\n\x1b[2Klast`;
  });
  const results = await use(
    t,
    put(agent(), { ...outputs }),
    ...outputs.map((_, at) => cli(`cat ${at}`)),
  );
  for (const [seed, shown] of results.entries()) {
    assert.ok(shown.startsWith("first\n") && shown.includes("\nlast"), `seed ${seed + 1}`);
    assert.ok(!["\x1b", "\b", "\r"].some((it) => shown.replaceAll("\r\n", "").includes(it)));
  }
});

test("a declarative tool's output is treated alike, but its JSON text is data", async (t) => {
  const dir = agent({
    ...scriptTool("bar", String.raw`printf '1\r2\033[K\n' >&2; exit 1`),
    ...scriptTool("data", String.raw`printf '%s' '{"text":"a\rb"}'`),
    ...scriptTool("long", "seq 60000"),
  });
  const [bar, data, long] = await use(t, dir, ["bar"], ["data"], ["long"]);
  assert.deepEqual([bar, data], [{ error: 'Tool "bar" exited with code 1: 2' }, "a\rb"]);
  assert.match(long, /^1\n.*All of it is in .*\n60000$/s);
});

test("the screen shows the last lines of a command, as lines", async (t) => {
  const failing = "seq -f 'passed %g' 100; echo; echo '  Error: expected 2'; exit 1";
  const { model } = await serveModel(t, [calls(cli(failing), cli("seq 50")), say("Done")]);
  const { stderr } = await gitagent(["-d", agent(), "-m", model, "Go"]);
  const passed = Array.from({ length: 18 }, (_, at) => `    passed ${83 + at}\n`).join("");
  const error = `  ✗ passed 1\n    … 81 more lines\n${passed}      Error: expected 2\n    Exit code: 1\n`;
  assert.ok(
    stderr.includes(`${error}  1\n  … 44 more lines\n  46\n  47\n  48\n  49\n  50\n`),
    stderr,
  );
});
