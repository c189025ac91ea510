// What a refusal means: the request is too large, the account is spent, or a wait will help.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import { setEnv } from "../support/machine.mjs";
import { call, refuse, say, serveModel } from "../support/model.mjs";
import { contents, run, start } from "../support/run.mjs";

const sized = tool("sized", "", {}, ({ size }) => "r".repeat(size));
const inStream = (error) => ({ events: [{ error }] });
const coded = (status, message, code) => ({
  status,
  body: { error: { message, code, type: "invalid_request_error" } },
});
const TOO_LARGE_FOR_A_MINUTE =
  "Request too large for gpt-4.1 in organization org-1 on tokens per min (TPM): Limit 30000, Requested 37313. Visit https://platform.openai.com/account/rate-limits to learn more.";

/** Runs a session whose server gives `refusal` for any request above 30 KB. */
function outgrow(t, refusal) {
  const turns = [call("sized", { size: 60_000 }), say("Done")];
  const model = (request) => {
    if (request.raw.length > 30_000) return refusal;
    return request.tools ? turns.shift() : say("Notes");
  };
  return run(t, model, { tools: [sized] });
}

test("any refusal that says that the input is too large compacts, and the run goes on", async (t) => {
  for (const refusal of [
    inStream({ message: "Input does not fit in context length. The input has 31430 tokens, but…" }),
    inStream(
      "The number of tokens to keep from the initial prompt is greater than the context length",
    ),
    coded(429, TOO_LARGE_FOR_A_MINUTE, "rate_limit_exceeded"),
    coded(413, TOO_LARGE_FOR_A_MINUTE, "rate_limit_exceeded"),
    inStream({ message: TOO_LARGE_FOR_A_MINUTE, code: "rate_limit_exceeded" }),
    refuse(500, "no user query found in messages"),
    coded(400, "No", "context_length_exceeded"),
    coded(400, "No", "exceed_context_size_error"),
    ...[
      "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 30000]",
      "The input (31430 tokens) is longer than the model's context length (30000 tokens).",
      "Input length 31430 exceeds the maximum allowed input length of 30000 tokens.",
      "Prompt exceeds max length",
      "Prompt has 31,430 tokens, but the configured context size is 30,000 tokens",
      "prompt token count of 31430 exceeds the limit of 30000",
      "invalid params, context window exceeds limit",
      "Your request exceeded model token limit: 30000 (requested: 31430)",
      "Please reduce the length of the messages or completion.",
      "Input is too long for requested model.",
      "Your input exceeds the context window of this model.",
      "Input validation error: `inputs` must have less than 30000 tokens. Given: 31430",
      "decoded body exceeds 30000 bytes",
      "The conversation doesn't fit",
      "The prompt with its images exceeds the context length",
    ].map((message) => coded(400, message)),
  ]) {
    const { messages } = await outgrow(t, refusal);
    assert.deepEqual(
      [contents(messages, "assistant").at(-1), contents(messages, "retry")],
      ["Done", []],
      JSON.stringify(refusal),
    );
  }
});

test("a refusal about time, a rate or one field costs none of the history", async (t) => {
  setEnv(t, { GITAGENT_MAX_RETRIES: "0" });
  for (const refusal of [
    refuse(
      429,
      "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000.",
    ),
    refuse(
      429,
      "This request would exceed the limit of 30,000 input tokens per minute. Reduce the prompt length.",
    ),
    inStream({ message: "Too many tokens, please wait.", type: "ThrottlingException" }),
    refuse(500, "context deadline exceeded"),
    refuse(504, "The request took too long"),
    coded(
      400,
      "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64.",
    ),
    coded(400, "Invalid request: max_tokens is too large"),
    coded(400, "Request header is too large"),
    coded(400, "The input_schema of a tool is too large"),
    coded(400, "Input length must be greater than 0"),
    coded(400, "The input image is too large"),
  ]) {
    const { messages } = await outgrow(t, refusal);
    assert.deepEqual(
      [contents(messages, "compacted"), contents(messages, "error").length],
      [[], 1],
      JSON.stringify(refusal),
    );
  }
});

test("a message that starts with < is quoted, and of a web page only the title", async (t) => {
  for (const [words, quoted] of [
    ["<400> InternalError.Algo: Bad role", "<400> InternalError.Algo: Bad role"],
    ["<!DOCTYPE html><html><title>Blocked</title></html>", "Blocked"],
  ]) {
    const { messages } = await run(t, [refuse(400, words)]);
    assert.deepEqual(contents(messages, "error"), [`test:m: HTTP 400: ${quoted}.`]);
  }
});

test("a delay in a rate limit's words counts as retry-after does", async (t) => {
  const limited = (words) => ({
    code: "rate_limit_exceeded",
    message: `Rate limit reached. ${words}`,
  });
  const failed = {
    type: "response.failed",
    response: { error: limited("Please try again in 11.054s. Visit us.") },
  };
  for (const [model, refusal, delayMs] of [
    ["openai:gpt-5.5", { events: [failed] }, 11_054],
    ["openai:gpt-4o", inStream(limited("Please try again in 1m2.5s.")), 62_500],
    ["openai:gpt-4o", refuse(429, "Please try again in 120ms"), 120],
    [
      "openai:gpt-4o",
      refuse(429, "Please retry after 20 seconds. To raise the limit, ask."),
      20_000,
    ],
    ["openai:gpt-4o", refuse(429, "Please try again in 9s", { "retry-after": "3" }), 3_000],
  ]) {
    const { url } = await serveModel(t, () => refusal);
    setEnv(t, { OPENAI_BASE_URL: url });
    const { q } = await start(t, [], { model });
    for await (const message of q) if (message.subtype === "retry") q.abort();
    assert.equal(q.messages().find(({ subtype }) => subtype === "retry").metadata.delayMs, delayMs);
  }
});

test("a spent account gets one request", async (t) => {
  for (const error of [
    { type: "rate_limit_error", message: "You have reached your API usage limits" },
    { message: "No", details: { error_code: "enforced_spend_limit_reached" } },
    { status: "RESOURCE_EXHAUSTED", message: "Your prepayment credits are depleted." },
    { message: "Insufficient Balance" },
  ]) {
    const { messages } = await run(t, [{ status: 429, body: { error } }]);
    assert.match(contents(messages, "error")[0], /Check the account's credit/);
  }
});

test("a rate limit that speaks of credit is still retried", async (t) => {
  const words = "You passed your spend-based rate limit. Add credits to raise the limit.";
  await run(t, [refuse(429, words, { "retry-after-ms": "1" }), say("Done")]);
});

test("a Bedrock model that needs an inference profile is given one by name", async (t) => {
  const message =
    "Invocation of model ID anthropic.claude-sonnet-5-5 with on-demand throughput isn’t supported. Retry your request with the ID or ARN of an inference profile that contains this model.";
  const { url } = await serveModel(t, () => ({ status: 400, body: { message } }));
  setEnv(t, { AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url, AWS_BEARER_TOKEN_BEDROCK: "key" });
  const { messages } = await run(t, [], { model: "bedrock:anthropic.claude-sonnet-5-5" });
  assert.match(
    contents(messages, "error")[0],
    /Use amazon-bedrock:global\.anthropic\.claude-sonnet-5-5, or one of .*us\.anthropic/,
  );
});
