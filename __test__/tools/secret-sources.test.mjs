// What counts as a secret, where secrets are found, and where neither they nor their masks may go.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createSecretMasker, tool } from "@open-gitagent/gitagent";
import { fixture } from "../fixtures/mcp/support.mjs";
import { scriptTool } from "../support/files.mjs";
import { agent, folder, git, put, read, repository, setEnv } from "../support/machine.mjs";
import { call, calls, refuse, say } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { contents, journal, run, use } from "../support/run.mjs";
import { ask, serveWeb } from "../support/web.mjs";

const KEY = "stripe-0123456789abcdef";
const MASK = "[masked:STRIPE_KEY]";
const GITHUB = `ghp_${"a1B2".repeat(9)}`;
const cli = (command) => ["cli", { command }];
const withKey = (files) => put(agent(files), { ".env": `STRIPE_KEY=${KEY}\n` });
const texts = (results) => results.map(({ content }) => content);

test("which names and values are secrets", () => {
  const secret = {
    DB_PASSWORD: "hunter2pw",
    STRIPE_SK: "live-0123456789",
    DB_PWD: "p@ssw0rd",
    DB_PASS: "xKqPzLmW",
    SENTRY_DSN: "https://0123abcd@example.com/1",
    MY_CREDENTIALS: "correcthorsebattery",
    PIN_SECRET: "123456789012",
  };
  const plain = {
    POSTGRES_PASSWORD: "postgres",
    APP_SECRET: "Development",
    TOKEN_LIMIT: "10000000",
    TINY_KEY: "a1b2c3d",
    TASK: "build-everything-1",
    AUTH_HOST: "auth.example.com",
    OTHER_KEY: "$THE_REAL_API_KEY",
    SITE: "https://someone@example.com/x",
  };
  const { mask } = createSecretMasker({ dir: folder(), variables: { ...secret, ...plain } });
  for (const [name, value] of Object.entries(secret)) assert.equal(mask(value), `[masked:${name}]`);
  for (const value of Object.values(plain)) assert.equal(mask(value), value);
});

test("the shell's PWD is no secret, and a URL's password is one by itself", async (t) => {
  const dir = put(agent(), { ".env": "PWD=from-file-1\nDB=postgres://me:p%40ss-word@db/app" });
  setEnv(t, { PWD: dir, OLDPWD: "/some/old/folder", FIRST_PWD: process.cwd() });
  const [shown] = await use(
    t,
    dir,
    cli("echo $PWD /some/old/folder $FIRST_PWD from-file-1 p@ss-word"),
  );
  assert.equal(
    shown,
    `${dir} /some/old/folder ${process.cwd()} [masked:PWD] [masked:DB_PASSWORD#2]\n`,
  );
});

test("every .env* file counts, at any depth, and sets no variable", async (t) => {
  const files = {
    ".env.local": "APP_SECRET=local-value-1",
    ".ENV.production": "\ufeffexport B_TOKEN='upper-value-2'\r\n",
    ".envrc": "export C_KEY=direnv-value-3\nexport D_KEY=$(pass show d)",
    "apps/web/.env": "E_KEY=nested-value-4",
    ".env.example": "F_KEY=your-key-here\nG_KEY=left-in-by-mistake-5",
    "node_modules/x/.env": "H_KEY=a-fixture-6",
  };
  const dir = put(agent({ ".gitignore": "apps/\n" }), files);
  const command = `awk -F= '{ print $2 }' ${Object.keys(files).join(" ")}; echo "[$APP_SECRET]"`;
  const { results } = await run(t, [call(...cli(command)), say("Done")], {
    dir,
    prompt: "Try local-value-1",
  });
  assert.deepEqual(results[0].content.split(/\r?\n/), [
    "[masked:APP_SECRET]",
    "'[masked:B_TOKEN]'",
    "[masked:C_KEY]",
    "$(pass show d)",
    "[masked:E_KEY]",
    "your-key-here",
    "[masked:G_KEY]",
    "a-fixture-6",
    "[]",
    "",
  ]);
  assert.doesNotMatch(
    JSON.stringify(journal(dir).find(({ type }) => type === "prompt")),
    /value-1/,
  );
});

test("a secret saved in mid-session is masked everywhere, and the one that it replaced stays so", async (t) => {
  const audited = "compliance: {recordkeeping: {audit_logging: true}}\n";
  const dir = withKey({ "agent.yaml": `name: a\n${audited}`, "deep/er/file": "" });
  // Files and folders that have been still for a while are not read again unless they change.
  for (const path of [".env", ".", "deep", "deep/er"]) utimesSync(join(dir, path), 1, 1);
  const [next, added] = [KEY.replace("0", "9"), "added-value-1"];
  const save = () => {
    put(dir, { ".env": `STRIPE_KEY=${next}\n`, "deep/er/.env.local": `NEW_KEY=${added}` });
    return calls(
      ["read", { path: ".env" }],
      ["grep", { pattern: "NEW_KEY", path: "deep" }],
      cli("echo $(cut -d= -f2 deep/er/.env.local) $STRIPE_KEY"),
      ["write", { path: ".env", content: `STRIPE_KEY=${MASK}\n` }],
    );
  };
  const script = [call("read", { path: ".env" }), save, refuse(400, `Bad ${added}`)];
  const { results, messages } = await run(t, script, { dir });
  assert.deepEqual(texts(results).slice(0, 4), [
    `STRIPE_KEY=${MASK}\n`,
    "STRIPE_KEY=[masked:STRIPE_KEY#2]\n",
    "deep/er/.env.local:1:NEW_KEY=[masked:NEW_KEY]",
    `[masked:NEW_KEY] ${MASK}\n`,
  ]);
  assert.equal(results[4].isError, true);
  assert.equal(read(dir, ".env"), `STRIPE_KEY=${next}\n`);
  assert.match(contents(messages, "error")[0], /Bad \[masked:NEW_KEY\]/);
  assert.ok(!read(dir, ".gitagent/audit.jsonl").includes(added));
  assert.ok(!JSON.stringify(journal(dir)).includes(added));
});

test("a new secret is found on a mount whose folders keep their times, as a bucket's do", async (t) => {
  const [dir, bucket] = [agent(), folder()];
  const mount = join(dir, "mount");
  mkdirSync(mount);
  // It is listed after all the others.
  const deep = join(bucket, "0", "deep");
  for (let at = 0; at < 1000; at++) mkdirSync(join(bucket, `${at}`));
  mkdirSync(deep);
  const freeze = () => {
    for (const place of [bucket, deep]) utimesSync(place, 1, 1);
  };
  freeze();
  const flags = ["--ctime-from-mtime", "--no-allow-other"];
  if (spawnSync("bindfs", [...flags, bucket, mount]).status !== 0)
    return t.skip("bindfs is not installed, or cannot mount");
  try {
    const save = () => {
      put(bucket, { ".env": `STRIPE_KEY=${KEY}\n`, "0/deep/.env": "DEEP_KEY=deep-0123456789\n" });
      freeze();
      return calls(["read", { path: "mount/.env" }], ["read", { path: "mount/0/deep/.env" }]);
    };
    const { results } = await run(t, [call("read", { path: "agent.yaml" }), save, say("Done")], {
      dir,
    });
    assert.equal(results[1].content, `STRIPE_KEY=${MASK}\n`);
    assert.equal(results[2].content, "DEEP_KEY=[masked:DEEP_KEY]\n");
  } finally {
    spawnSync("fusermount", ["-uz", mount]);
  }
});

test("a secret that an SDK tool stores and returns is masked", async (t) => {
  const dir = agent();
  const make = tool("make", "Makes a key", {}, async () => {
    put(dir, { ".env.local": "MADE_KEY=made-value-1" });
    return "made-value-1";
  });
  const { results } = await run(t, [call("make", {}), say("Done")], { dir, tools: [make] });
  assert.equal(results[0].content, "[masked:MADE_KEY]");
});

for (const sandbox of [undefined, true]) {
  const skip = sandbox && process.platform !== "linux";
  test(`git's logins are masked${sandbox ? " in the sandbox" : ""}`, { skip }, async (t) => {
    const dir = agent();
    const basic = btoa("x-access-token:inside-header-1");
    const remotes = {
      a: "https://u:remote-token-1@example.com/x",
      b: `https://${GITHUB}@example.com/x`,
      c: "https://me:short@example.com/x",
      d: "https://myorganization@example.com/x",
      e: "ssh://git@example.com/x",
    };
    for (const [name, url] of Object.entries(remotes)) git(dir, "remote", "add", name, url);
    git(dir, "config", "http.https://example.com/.extraheader", `AUTHORIZATION: basic ${basic}`);
    put(dir, { ".git/more": "[http]\n\textraHeader = Authorization: Bearer included-token-1\n" });
    git(dir, "config", "includeIf.gitdir:/.path", "more");
    const script = calls(
      cli("git remote -v | grep fetch | cut -f2; git config --get-regexp extraheader"),
      cli("echo inside-header-1"),
    );
    const { results } = await run(t, [script, say("Done")], { dir, sandbox });
    assert.deepEqual(
      texts(results)
        .join("")
        .replaceAll(/\[masked:GIT_LOGIN(#\d)?\]/g, "*")
        .split("\n"),
      [
        "https://u:*@example.com/x (fetch)",
        "https://*@example.com/x (fetch)",
        "https://*/x (fetch)",
        `${remotes.d} (fetch)`,
        `${remotes.e} (fetch)`,
        "http.https://example.com/.extraheader AUTHORIZATION: basic *",
        "http.extraheader Authorization: Bearer *",
        "*",
        "",
      ],
    );
  });
}

test("logins count in a worktree's, an outer and a nested repository, and in the user's settings", (t) => {
  const login = (number) => `https://u:git-secret-${number}@example.com/`;
  const [main, parent] = [repository({ "sub/file": "" }), folder()];
  git(main, "remote", "add", "origin", login(1));
  git(main, "worktree", "add", "-q", join(parent, "tree"));
  setEnv(t, {
    HOME: folder({ ".gitconfig": `[url "${login(2)}"]\n\tinsteadOf = https://example.com/\n` }),
    GIT_CONFIG_KEY_7: "http.extraHeader",
    GIT_CONFIG_VALUE_7: "Private-Token: git-secret-3",
  });
  for (const dir of [join(parent, "tree"), join(main, "sub"), parent]) {
    const masked = createSecretMasker({ dir }).mask("git-secret-1 git-secret-2 git-secret-3");
    assert.match(masked, /^(\[masked:GIT_LOGIN(#\d)?\] ?){3}$/, dir);
  }
});

test("masking hides secrets found in any order, and leaves its own masks alone", () => {
  for (let seed = 1; seed <= 50; seed++) {
    const random = generator(seed);
    const { pick } = random;
    const values = ["A_LONG_KEY", "0123-abcd", "0123-abcd-more", 'é"\\🙂-long'];
    const dir = folder();
    const masker = createSecretMasker({ dir });
    for (const value of [...values].sort(() => random() - 0.5)) {
      put(dir, { ".env.local": `A_LONG_KEY=${value}` });
      masker.refresh();
    }
    const words = Array.from({ length: 12 }, () => pick([...values, "plain"]));
    const masked = masker.mask(words.join(" "));
    for (const [at, word] of masked.split(" ").entries()) {
      assert.match(word, words[at] === "plain" ? /^plain$/ : /^\[masked:A_LONG_KEY(#\d)?\]$/);
    }
    assert.equal(masker.mask(masked), masked, `seed ${seed}`);
  }
});

test("a call that holds a mask is refused, whatever tool would store it", async (t) => {
  const dir = withKey({ ...scriptTool("store", "cat >stored"), "code.js": `"[masked:" + name` });
  let isCalled = false;
  const own = tool("own", "Stores", {}, async () => {
    isCalled = true;
    return "";
  });
  const script = calls(
    cli(`cat >.env <<'END'\nSTRIPE_KEY=${MASK}\nDEBUG=1\nEND`),
    ["store", { deep: [{ value: MASK }] }],
    ["own", { [MASK]: 1 }],
    ["s__echo", { text: MASK }],
    cli("grep -cF '[masked:' code.js; echo '[masked:NO_SUCH_KEY]'"),
    ["grep", { pattern: MASK, literal: true, path: ".env" }],
  );
  const asked = [];
  const { results } = await run(t, [script, say("Done")], {
    dir,
    tools: [own],
    mcpServers: { s: fixture() },
    permissionMode: "default",
    canUseTool: async (name) => {
      asked.push(name);
      return { behavior: "allow" };
    },
  });
  for (const { content, isError } of results.slice(0, 4)) {
    assert.ok(isError && content.includes(`refused: ${MASK} stands for a secret`), content);
  }
  assert.deepEqual(texts(results.slice(4)), [
    "1\n[masked:NO_SUCH_KEY]\n",
    `.env:1:STRIPE_KEY=${MASK}`,
  ]);
  assert.deepEqual([asked, isCalled, existsSync(join(dir, "stored"))], [["cli"], false, false]);
  assert.equal(read(dir, ".env"), `STRIPE_KEY=${KEY}\n`);
});

test("no secret or well-known token enters memory or a skill", async (t) => {
  const skill = "---\nname: ship\ndescription: Ships\n---\nShip it\n";
  const dir = withKey({ "memory/MEMORY.md": "# Memory\n", "skills/ship/SKILL.md": skill });
  for (const secret of [KEY, GITHUB]) {
    const results = await use(
      t,
      dir,
      ["memory", { action: "append", content: `- The key is ${secret}` }],
      ["memory", { action: "save", content: `# Memory\n- ${secret}` }],
      ["skill_learner", { action: "update", skill_name: "ship", instructions: `Use ${secret}` }],
      ["write", { path: "memory/notes.md", content: secret }],
    );
    for (const { error } of results) assert.match(error, /^Nothing was saved, because the text/);
    await use(t, dir, ["memory", { action: "append", content: "- Fine", message: secret }]);
    assert.ok(!git(dir, "log", "-p").includes(secret));
  }
  assert.equal(git(dir, "status", "--porcelain", "memory", "skills"), "");
});

test("a secret that a command put in memory is not committed with the next entry", async (t) => {
  const dir = withKey({ "memory/MEMORY.md": "# Memory\n" });
  const remember = (content) => ["memory", { action: "append", content }];
  const [, held] = await use(
    t,
    dir,
    cli('echo "$STRIPE_KEY" >>memory/MEMORY.md'),
    remember("- Tea"),
  );
  assert.match(held, /commit failed: memory\/MEMORY.md holds the secret \[masked:STRIPE_KEY\]/);
  await use(t, dir, cli('sed -i.old "/$STRIPE_KEY/d" memory/MEMORY.md'), remember("- Cake"));
  assert.equal(git(dir, "show", "HEAD:memory/MEMORY.md"), "# Memory\n- Tea\n- Cake");
  assert.ok(!git(dir, "log", "-p").includes(KEY));
});

test("a key that is written in a server's or a tool's entry is masked", async (t) => {
  const headers = { Authorization: "Bearer written-0123456789" };
  const file = {
    name: "t",
    description: "T",
    implementation: { type: "http", url: "http://127.0.0.1:9", headers },
  };
  const dir = agent({
    "tools/t.yaml": JSON.stringify(file),
    log: "written-0123456789 other-0123456789",
  });
  const mcpServers = { s: { command: "true", env: { API_KEY: "other-0123456789" } } };
  const { results } = await run(t, [call("read", { path: "log" }), say("Done")], {
    dir,
    mcpServers,
  });
  assert.deepEqual(texts(results), ["[masked:AUTHORIZATION] [masked:API_KEY]"]);
});

test("memory that the user committed with a secret can still be saved", async (t) => {
  const dir = withKey({ "memory/MEMORY.md": `# Memory\n- ${KEY}\n- ${GITHUB}\n` });
  const content = `# Memory\n- ${MASK}\n- ${GITHUB}\n- Likes tea\n`;
  const [saved] = await use(t, dir, ["memory", { action: "save", content }]);
  assert.match(saved, /saved and committed/);
  assert.equal(read(dir, "memory/MEMORY.md"), content.replace(MASK, KEY));
});

test("the web UI masks what the core masks", async (t) => {
  const values = {
    DB_PASS: "hunter2pw",
    SENTRY_DSN: "https://0123abcd@example.com/1",
    MY_CREDENTIALS: "credentials-1",
  };
  const dir = agent({ "notes.txt": Object.values(values).join("\n") });
  const { api, port, headers, visit } = await serveWeb(t, dir, () =>
    refuse(401, "Bad key short-k3y"),
  );
  put(dir, {
    "app/.env.local": Object.entries(values)
      .map((entry) => entry.join("="))
      .join("\n"),
  });
  const { text, isMasked } = await api("GET", "files", { path: "notes.txt" });
  assert.deepEqual(
    [text.split("\n"), isMasked],
    [Object.keys(values).map((name) => `[masked:${name}]`), true],
  );
  assert.equal((await ask(port, "/api/files/bytes?path=notes.txt", { headers })).status, 403);

  assert.equal(
    (await api("PUT", "settings/key", { name: "TEST_API_KEY", key: "short-k3y" })).status,
    undefined,
  );
  const chat = await visit();
  await chat.ask("Go");
  assert.match(JSON.stringify(chat.heard), /Bad key \[masked:TEST_API_KEY\]/);
  assert.doesNotMatch(JSON.stringify(chat.heard), /short-k3y/);
});
