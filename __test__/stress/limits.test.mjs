// Input past each limit of docs/limits.md, given to a process whose memory and CPU time are capped.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CLOCK } from "../support/clock.mjs";
import { attempt } from "./limits/attempt.mjs";
import { CALLS } from "./limits/calls.mjs";
import { FILES } from "./limits/files.mjs";
import { HOOKS } from "./limits/hooks.mjs";
import { STORED } from "./limits/stored.mjs";
import { STREAMS } from "./limits/streams.mjs";
import { TELEMETRY } from "./limits/telemetry.mjs";
import { TERMINAL } from "./limits/terminal.mjs";
import { WAITS } from "./limits/waits.mjs";
import { WEB } from "./limits/web.mjs";

const CASES = [FILES, STORED, CALLS, STREAMS, WAITS, HOOKS, TERMINAL, TELEMETRY, WEB];

const options = { concurrency: 3, skip: process.platform !== "linux" };
describe("a limit stops", options, () => {
  for (const [name, wanted] of CASES.flatMap(Object.entries)) {
    const skip = wanted.skip || (wanted.skips && !CLOCK && "it needs faketime");
    test(name, { skip }, async (t) => {
      const { code, output, requests } = await attempt(t, wanted);
      const lines = output.split("\n").slice(-12);
      const end = lines.map((line) => line.slice(0, 400)).join("\n");
      assert.ok([0, 1, 2].includes(code), `it ended with ${code}\n${end}`);
      for (const pattern of [wanted.says].flat()) {
        assert.ok(pattern.test(output), `it did not say ${pattern}\n${end}`);
      }
      if (wanted.fits) assert.ok(wanted.fits(output), `it said more or less\n${end}`);
      if (wanted.hears) assert.ok(wanted.hears(requests.at(-1)), "the model was told more or less");
    });
  }
});
