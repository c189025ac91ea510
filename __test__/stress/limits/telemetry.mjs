// Past the limits of telemetry.

import { serveCollector } from "../../support/collector.mjs";
import { calls, refuse } from "../../support/model.mjs";
import { beside, flood } from "./servers.mjs";
import { times } from "./sizes.mjs";

const ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT";
const PATIENT = { OTEL_EXPORTER_OTLP_TIMEOUT: "3600000" };
const manyCalls = (count) => calls(...times(count, () => ["absent"]));

export const TELEMETRY = {
  "the spans that wait for export": {
    serves: async (t, { serve }) => {
      const [model, collector] = [await serve(), await serveCollector(t)];
      return { ...model, collector, env: { [ENDPOINT]: collector.url } };
    },
    env: { OTEL_BSP_MAX_QUEUE_SIZE: "2" },
    replies: () => [manyCalls(3000)],
    visits: async ({ ended, collector }) => {
      await ended;
      return `Exported: ${collector.spans.length}`;
    },
    says: /Done/,
    fits: (output) => {
      const count = Number(/Exported: (\d+)/.exec(output)[1]);
      return count > 0 && count < 3000;
    },
  },
  "the room for spans that wait": {
    serves: beside(ENDPOINT, (_, response) => response.end()),
    env: { OTEL_BSP_MAX_QUEUE_SIZE: String(2 ** 40) },
    says: /Done/,
  },
  "the spans that wait for the host's provider": {
    sdk: async ({ initTelemetry, shutdownTelemetry }) => {
      let count = 0;
      const startSpan = () => ({ setStatus() {}, end: () => count++ });
      await initTelemetry({ _testProvider: { getTracer: () => ({ startSpan }) } });
      // This thread takes none while it waits for another, whose queries are refused.
      const done = new Int32Array(new SharedArrayBuffer(4));
      const code = `const { workerData } = require("node:worker_threads");
        const { query } = require(process.env.PACKAGE);
        for (let n = 0; n < 66_000; n++) try { query({ prompt: 1 }) } catch {}
        Atomics.store(workerData, 0, 1);
        Atomics.notify(workerData, 0);`;
      new (require("node:worker_threads").Worker)(code, { eval: true, workerData: done });
      Atomics.wait(done, 0, 0);
      await shutdownTelemetry();
      console.log(`Delivered: ${count}`);
    },
    says: /Delivered: 65536/,
  },
  "an error in a span": {
    replies: () => [refuse(400, "word ".repeat(200))],
    env: { OTEL_TRACES_EXPORTER: "console" },
    sdk: async ({ initTelemetry, query }, options) => {
      await initTelemetry();
      for await (const _ of query(options));
    },
    says: /"statusMessage":"(?=test:m)[^"]{190,201}"/,
  },
  "a collector's answer": {
    serves: beside(ENDPOINT, flood("x")),
    env: PATIENT,
    says: /Done/,
    fits: (output) => !output.includes("[telemetry]"),
  },
  "the last export": {
    serves: beside(ENDPOINT, () => {}),
    env: PATIENT,
    says: /no answer in time/,
  },
};
