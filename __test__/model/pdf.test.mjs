// A PDF that `read` opens, in each API's own form.

import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, setEnv } from "../support/machine.mjs";
import { call, calls, refuse, say, serveModel } from "../support/model.mjs";
import { run, runOn } from "../support/run.mjs";
import { claudeSays, gemini, outputText, responses } from "../support/wires.mjs";

const PDF = "%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n%%EOF\n";
const data = Buffer.from(PDF).toString("base64");
const file = { filename: "document.pdf", file_data: `data:application/pdf;base64,${data}` };
const READ = ["read", { path: "a.pdf" }];

test("a model that cannot read a PDF is told so, and those that can are given it", async (t) => {
  const dir = agent({ "a.pdf": PDF });
  const { requests } = await run(t, [calls(READ, READ), say("No")], { dir });
  assert.match(requests[1].messages.at(-1).content, /^\[PDF: a\.pdf.*\n.*cannot read PDFs/);
  assert.ok(!requests[1].raw.includes(data));

  const options = { dir, continue: true };
  const on = async (model, reply) => (await runOn(t, model, [reply], options)).requests[0];
  const { messages } = await on("anthropic:claude-sonnet-5-6", claudeSays("Yes"));
  assert.deepEqual(messages[2].content[0].content[1], {
    type: "document",
    source: { type: "base64", media_type: "application/pdf", data },
  });
  const { contents } = await on("google:gemini-3.8-flash", gemini({ text: "Yes" }));
  assert.deepEqual(contents[2].parts[0].functionResponse.parts, [
    { inlineData: { mimeType: "application/pdf", data } },
  ]);
  const chat = await on("openai:gpt-4o", say("Yes"));
  assert.deepEqual(chat.messages[5].content[1], { type: "file", file });

  const server = await serveModel(t, [responses(outputText("Yes")), refuse(401, "No")]);
  setEnv(t, {
    OPENAI_BASE_URL: server.url,
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME: server.url,
    AWS_BEARER_TOKEN_BEDROCK: "key",
  });
  await run(t, [], { ...options, model: "openai:gpt-6.1-terra" });
  assert.deepEqual(server.requests[0].input[3].output[1], { type: "input_file", ...file });
  await run(t, [], { ...options, model: "bedrock:global.anthropic.claude-sonnet-5-5" });
  const [one, two] = server.requests[1].messages[2].content.map(
    (it) => it.toolResult.content[1].document,
  );
  assert.deepEqual([one.format, one.source], ["pdf", { bytes: data }]);
  assert.notEqual(one.name, two.name);
});

test("a PDF that the server refuses is left out, with a warning", async (t) => {
  const script = [call(...READ), refuse(400, "The PDF is password protected"), say("Locked")];
  const dir = agent({ "a.pdf": PDF });
  const { requests, warnings } = await runOn(t, "openai:gpt-4o", script, { dir });
  assert.match(requests[2].messages.at(-1).content, /The PDF was left out.*password protected/);
  assert.match(warnings.join(), /refused a PDF/);
});
