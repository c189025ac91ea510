import assert from "node:assert/strict";
import { test } from "node:test";
import { buildTool, tool } from "@open-gitagent/gitagent";
import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { type } from "arktype";
import * as v from "valibot";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { calls, dialogue, say, systemPrompt } from "../support/model.mjs";
import { run } from "../support/run.mjs";

const SCHEMAS = {
  Zod: z.object({ city: z.string(), days: z.number().default(3) }),
  "a Zod shape": { city: z.string(), days: z.number().default(3) },
  ArkType: type({ city: "string", days: "number = 3" }),
  Valibot: toStandardJsonSchema(v.object({ city: v.string(), days: v.optional(v.number(), 3) })),
};

for (const [library, schema] of Object.entries(SCHEMAS)) {
  test(`${library} describes a tool, checks its calls and fills in defaults`, async (t) => {
    const script = [calls(["weather", { city: "Oslo" }], ["weather", { days: 1 }]), say("Done")];
    const tools = [tool("weather", "Forecast", schema, (args) => `${args.city} ${args.days}`)];
    const { requests, results } = await run(t, script, { tools });
    const { parameters } = requests[0].tools.find((it) => it.function.name === "weather").function;
    assert.deepEqual(
      [parameters.properties.city, parameters.required],
      [{ type: "string" }, ["city"]],
    );
    assert.deepEqual(
      results.map((it) => it.isError || it.content),
      ["Oslo 3", true],
    );
  });

  test(`${library} checks the answer, alone or as json_schema`, async (t) => {
    for (const outputFormat of [schema, { type: "json_schema", schema }]) {
      const { q, requests } = await run(t, [say("{}"), say('{"city":"Oslo"}')], { outputFormat });
      assert.match(systemPrompt(requests[0]), /"city":\{"type":"string"\}/);
      assert.deepEqual((await q.result()).structuredOutput, { city: "Oslo", days: 3 });
    }
  });
}

test("what JSON Schema cannot say is checked too, and transforms apply", async (t) => {
  const day = z.string().refine((it) => it.startsWith("2031"), "must be in 2031");
  const schema = z.object({ day: day.transform((it) => new Date(it)) });
  const execute = async (args) => String(args.day.getUTCMonth());
  const tools = [
    tool("a", "", schema, execute),
    buildTool({ name: "b", description: "", parameters: schema, execute }),
  ];
  const [bad, good] = [{ day: "1999-05-01" }, { day: "2031-05-01" }];
  const script = [
    calls(["a", bad], ["b", bad], ["a", good], ["b", good]),
    ...[bad, good].map((it) => say(JSON.stringify(it))),
  ];
  const { q, results, requests } = await run(t, script, { tools, outputFormat: schema });
  const refused = "Invalid arguments: day: must be in 2031";
  assert.deepEqual(
    results.map((it) => it.content),
    [refused, refused, "4", "4"],
  );
  assert.match(dialogue(requests[2]).at(-1), /day: must be in 2031/);
  assert.deepEqual((await q.result()).structuredOutput, { day: new Date("2031-05-01") });
});

test("a field of a shape may refer to itself, and be called type", async (t) => {
  const tree = z.object({
    n: z.number(),
    get kids() {
      return z.array(tree).optional();
    },
  });
  const tools = [tool("t", "", { type: tree }, (args) => String(args.type.kids[0].n))];
  const script = [
    calls(["t", { type: { n: 1, kids: [{ n: 2 }] } }], ["t", { type: { n: 1, kids: [{}] } }]),
    say("Done"),
  ];
  const { results } = await run(t, script, { tools });
  assert.deepEqual(
    results.map((it) => it.isError || it.content),
    ["2", true],
  );
});

test("any other schema object throws, with advice", () => {
  for (const [schema, advice] of [
    [v.object({ a: v.string() }), /toStandardJsonSchema\(\)/],
    [z3.object({ a: z3.string() }), /Zod 4\.2/],
    [{ a: z3.string() }, /Zod 4\.2/],
    [mini.object({ a: mini.string() }), /not Zod Mini/],
    [{ type: "object", properties: { a: z.string() } }, /schema\.properties\.a is not plain JSON/],
    [z.object({ when: z.date() }), /Date cannot be represented/],
  ]) {
    assert.throws(() => tool("t", "", schema, () => ""), advice);
  }
});
