// The official conformance suite's scenarios for clients, played by real sessions and sign-ins.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openAgent } from "@open-gitagent/gitagent";
import { declaring, listen, readBody } from "../fixtures/mcp/support.mjs";
import { folder, launch, list, ROOT, read } from "../support/machine.mjs";
import { calls, say, serveModel } from "../support/model.mjs";
import { contents, journal, run } from "../support/run.mjs";
import { inTerminal } from "../support/terminal.mjs";

const NODE = join(ROOT, ".cache/node22/bin/node");
const SUITE = join(
  ROOT,
  ".cache/protocols/node_modules/@modelcontextprotocol/conformance/dist/index.js",
);
const skip = ![NODE, SUITE].every(existsSync) && "the MCP conformance suite is not installed";
const fixture = (name) => join(ROOT, "__test__/fixtures/mcp", name);
/** How often a user would do as a message says, and sign in again. */
const MAX_SIGN_INS = 3;
/** The suite times some steps, and a stall of a second also makes us try the older handshake. */
const MAX_ATTEMPTS = 3;
const SAMPLES = { string: "a", number: 1, integer: 1, boolean: true, array: [], object: {} };

/** A model that makes the scenario's calls, or else calls every tool once. */
const obliging = (context, dir) => (request) => {
  const tools = (request.tools ?? []).map((tool) => tool.function);
  if (tools.length === 0 || request.messages.at(-1).role === "tool") return say("Done");
  const isFocal = ({ name }) => name === "s__json_schema_2020_12_tool";
  if (tools.some(isFocal)) {
    // The journal has the schema as the MCP client holds it. A provider gets what it can take.
    const held = journal(dir).find(({ type }) => type === "setup").tools;
    return calls(["s__json_schema_echo", { schema: held.find(isFocal).parameters }]);
  }
  if (context.toolCalls)
    return calls(...context.toolCalls.map((it) => [`s__${it.name}`, it.arguments]));
  const sample = ({ properties = {}, required = [] }) =>
    Object.fromEntries(
      required.map((key) => [key, properties[key].enum?.[0] ?? SAMPLES[properties[key].type]]),
    );
  return calls(...tools.map(({ name, parameters }) => [name, sample(parameters)]));
};

async function answerInTerminal(t, dir) {
  const script = [calls(["s__test_client_elicitation_defaults"]), say("Done")];
  const { model } = await serveModel(t, script);
  const terminal = inTerminal(t, ["--dir", dir, "--model", model, "--trust", "--yes", "Go"]);
  for (const question of ["name:", "age:", "score:", "status:", "verified:", "Send {"]) {
    await terminal.when(question);
    await terminal.when("Your answer:", question === "Send {" ? "y\r" : "\r");
  }
  assert.equal((await terminal.ended).code, 0);
}

async function play(t, { scenario, url, context }) {
  const oauth = {
    clientId: context.client_id,
    clientSecret: context.client_secret,
    issuer: context.issuer,
    ...(scenario === "auth/basic-cimd" && {
      clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
    }),
  };
  const dir = declaring({ s: { url, oauth } });
  if (scenario.startsWith("elicitation")) return answerInTerminal(t, dir);
  const options = { dir, replaceBuiltinTools: true };
  for (let signIns = 0; ; signIns++) {
    const { messages, results } = await run(t, obliging(context, dir), options);
    const failed = results.filter(({ isError }) => isError).map(({ content }) => content);
    const problems = [...contents(messages, "warning"), ...failed].join("\n");
    if (!problems.includes("`gitagent mcp login s`") || signIns === MAX_SIGN_INS) {
      assert.doesNotMatch(problems, /is skipped|gitagent mcp login/);
      break;
    }
    await openAgent({ dir }).mcpLogin("s", { onUrl: (page) => fetch(page) });
  }
  if (scenario === "http-standard-headers")
    await run(t, () => say("Done"), { ...options, prompt: "/s__test_prompt" });
}

/** By scenario, the checks that failed or warned. */
async function conform(t, version, ...selection) {
  let last = Promise.resolve();
  const relay = await listen(t, async (request, response) => {
    const job = JSON.parse(await readBody(request));
    last = last
      .then(() => play(t, job))
      .then(
        () => response.end(),
        (error) => response.writeHead(500).end(error.message),
      );
  });
  const out = folder();
  const command = `"${NODE}" "${fixture("conformance-relay.mjs")}" ${relay}`;
  const ended = await launch(NODE, [
    ...["-r", fixture("conformance-loopback.cjs"), SUITE, "client", "--command", command],
    ...["--spec-version", version, "--timeout", "280000", "-o", out, ...selection],
  ]);
  const nested = existsSync(join(out, "auth")) ? list(out, "auth").map((it) => `auth/${it}`) : [];
  const results = [...list(out).filter((name) => name !== "auth"), ...nested].map((name) => {
    const checks = JSON.parse(read(out, `${name}/checks.json`));
    const bad = checks.filter(({ status }) => ["FAILURE", "WARNING"].includes(status));
    const stderr = read(out, `${name}/stderr.txt`).trim();
    return {
      scenario: name.replace(/-\d{4}-\d\d-\d\dT.*/, ""),
      passed: checks.filter(({ status }) => status === "SUCCESS").length,
      problems: bad.map((it) => `${it.id}: ${it.errorMessage ?? it.description} (${stderr})`),
      stderr,
    };
  });
  assert.ok(results.length > 0, ended.stdout + ended.stderr);
  return results;
}

/** In these the right thing is to give up, and to say why. */
const REFUSED = {
  "auth/scope-retry-limit": /lacks the scope mcp:admin|HTTP 410/,
  "auth/resource-mismatch": /resource/,
  "auth/iss-supported-missing": /missing required issuer/,
  "auth/iss-wrong-issuer": /issuer mismatch/,
  "auth/iss-unexpected": /issuer mismatch/,
  "auth/iss-normalized": /issuer mismatch/,
  "auth/metadata-issuer-mismatch": /issuer/,
};

for (const [version, count] of [
  ["2025-03-26", 2],
  ["2025-11-25", 19],
  ["2026-07-28", 33],
]) {
  test(`the conformance suite passes at ${version}`, { skip }, async (t) => {
    const results = await conform(t, version, "--suite", "all");
    let checks = 0;
    for (let result of results) {
      const { scenario } = result;
      const words = REFUSED[scenario] ?? /^$/;
      const hasPassed = () => result.problems.length === 0 && words.test(result.stderr);
      for (let attempt = 1; attempt < MAX_ATTEMPTS && !hasPassed(); attempt++) {
        t.diagnostic(`${scenario} is run again: ${result.problems} ${result.stderr}`);
        [result] = await conform(t, version, "--scenario", scenario);
      }
      checks += result.passed;
      await t.test(scenario, () => {
        assert.deepEqual(result.problems, []);
        assert.match(result.stderr, words);
        assert.ok(result.passed > 0);
      });
    }
    assert.equal(results.length, count);
    t.diagnostic(`${checks} checks passed`);
  });
}
