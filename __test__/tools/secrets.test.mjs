import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, folder, git, gitagent, list, put, read, setEnv } from "../support/machine.mjs";
import { call, refuse, say, serveModel } from "../support/model.mjs";
import { contents, journal, run, use } from "../support/run.mjs";

const KEY = "sk-0123456789abcdefghij";
const MASK = "[masked:MY_API_KEY]";
const withDotenv = (text, files) => put(agent(files), { ".env": text });

test(".env is read as people write it", async (t) => {
  const lines = [
    "\ufeffA=plain",
    "export B=exported",
    "C = spaced  ",
    'D="quoted # kept" # dropped',
    "E=bare # dropped",
    "F=a#b",
    "G='$HOME\\n'",
    "H=a=b",
    "# I=commented",
    "no key",
    'J="two',
    'lines"',
    "K=",
    'L="open',
    'M="closed"',
    "N= # nothing",
  ];
  const command =
    'printf "%s|" "$A" "$B" "$C" "$D" "$E" "$F" "$G" "$H" "$I" "$J" "$K" "$L" "$M" "$N"';
  for (const text of [
    lines.join("\n"),
    lines.join("\r\n"),
    Buffer.from(lines.join("\r\n"), "utf16le"),
  ]) {
    const [output] = await use(t, withDotenv(text), ["cli", { command }]);
    assert.equal(
      output,
      'plain|exported|spaced|quoted # kept|bare|a#b|$HOME\\n|a=b||two\nlines||"open|closed||',
    );
  }
  assert.equal(process.env.A, undefined);
});

test("the host's variables win in the SDK, and the files' in the CLI", async (t) => {
  const HOME = folder({ ".gitagent/.env": "A=home\nB=home\nC=home\nE=home\n" });
  setEnv(t, { HOME, A: "shell", B: "shell", D: "shell", E: "" });
  const dir = withDotenv("A=agent\nC=agent\nD=\n");
  const command = "echo $A $B $C $D $E";
  assert.deepEqual(await use(t, dir, ["cli", { command }]), ["shell shell agent shell home\n"]);
  const { model, requests } = await serveModel(t, [call("cli", { command }), say("Done")]);
  await gitagent(["-d", dir, "-m", model, "Go"]);
  assert.equal(requests[1].messages.at(-1).content, "agent home agent shell home\n");
});

test("a key goes only to the provider of its name", async (t) => {
  setEnv(t, { OPENAI_API_KEY: "for-openai" });
  const sent = async (provider, dotenv = "") => {
    const { model, requests } = await serveModel(t, () => say("Done"), provider);
    await run(t, [], { model, dir: withDotenv(dotenv) });
    return requests.at(-1).headers.authorization;
  };
  assert.equal(await sent("openai:m"), "Bearer for-openai");
  assert.equal(await sent("ollama:m"), undefined);
  assert.equal(await sent("deepseek:m", "DEEPSEEK_API_KEY=own"), "Bearer own");
  assert.equal(await sent("lyzr:m", "LYZR_API_KEY=own"), "Bearer own");
  assert.deepEqual(
    [process.env.OPENAI_API_KEY, process.env.LYZR_API_KEY],
    ["for-openai", undefined],
  );
});

test("secrets are masked in results, errors and the journal", async (t) => {
  setEnv(t, {
    GITHUB_TOKEN: "ghp_0123456789abcdef",
    SHORT_TOKEN: "abc",
    SSH_KEY_PATH: "/somewhere/id_ed25519",
  });
  const dir = withDotenv(`MY_API_KEY=${KEY}\nDB_PASSWORD='quote"and\\slash-123'\n`);
  const command = 'echo "$MY_API_KEY $GITHUB_TOKEN $SHORT_TOKEN $SSH_KEY_PATH"';
  const prompt = `Use ${KEY} and quote"and\\slash-123`;
  const { results, messages } = await run(
    t,
    [call("cli", { command }), refuse(401, `Bad key ${KEY}`)],
    { dir, prompt },
  );
  assert.equal(results[0].content, `${MASK} [masked:GITHUB_TOKEN] abc /somewhere/id_ed25519\n`);
  assert.ok(contents(messages, "error")[0].includes(`Bad key ${MASK}`));
  assert.equal(
    journal(dir).find(({ type }) => type === "prompt").content,
    `Use ${MASK} and [masked:DB_PASSWORD]`,
  );
  assert.ok(!JSON.stringify([messages, journal(dir)]).includes(KEY));
});

test("a size limit never leaves half of a secret", async (t) => {
  const files = {
    tail: KEY + "x".repeat(99_990),
    far: KEY.repeat(30_000),
    head: "x".repeat(99_990) + KEY,
  };
  const dir = withDotenv(`MY_API_KEY=${KEY}`, files);
  const results = await use(
    t,
    dir,
    ["cli", { command: "cat tail" }],
    ["cli", { command: "cat far" }],
    ["read", { path: "head" }],
    ["read", { path: "far" }],
  );
  for (const result of results) assert.ok(!/sk-0|ghij/.test(result));
});

test("a mask is never stored in place of a secret", async (t) => {
  const dir = withDotenv(`MY_API_KEY=${KEY}\nA=1\n`);
  const results = await use(
    t,
    dir,
    ["read", { path: ".env" }],
    ["write", { path: ".env", content: `MY_API_KEY=${MASK}\nA=2\n` }],
    ["edit", { path: ".env", old_string: `${MASK}\nA=2`, new_string: `${MASK}\nA=3` }],
    ["write", { path: "copy", content: MASK }],
    ["edit", { path: "agent.yaml", old_string: "helper", new_string: MASK }],
    ["memory", { action: "append", content: MASK }],
  );
  assert.equal(results[0], `MY_API_KEY=${MASK}\nA=1\n`);
  assert.equal(read(dir, ".env"), `MY_API_KEY=${KEY}\nA=3\n`);
  for (const { error } of results.slice(3)) assert.match(error, /stands for a secret/);
  assert.equal(list(dir).includes("copy"), false);
  assert.equal(git(dir, "status", "--porcelain"), "?? .env");
});

test("a URL's password, a collector's headers and a secret in JSON are masked", async (t) => {
  const dir = withDotenv(`DATABASE_URL=postgres://me:hunter2@db/app
OTEL_EXPORTER_OTLP_HEADERS=authorization=abcdef
MY_TOKEN=sec"ret-abcdefghijkl
SITE_URL=https://example.com:8080/@me`);
  const command = `echo $DATABASE_URL $OTEL_EXPORTER_OTLP_HEADERS $SITE_URL
    node -p 'JSON.stringify(process.env.MY_TOKEN)'`;
  const [result] = await use(t, dir, ["cli", { command }]);
  assert.deepEqual(result.trim().split(/\s/), [
    "[masked:DATABASE_URL]",
    "[masked:OTEL_EXPORTER_OTLP_HEADERS]",
    "https://example.com:8080/@me",
    '"[masked:MY_TOKEN]"',
  ]);
});
