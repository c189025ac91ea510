// An OTLP/HTTP collector that decodes with the code generated from OpenTelemetry's own protos.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import protos from "@opentelemetry/otlp-transformer/build/src/generated/root.js";
import { close, listen } from "./servers.mjs";

const { trace, metrics } = protos.opentelemetry.proto.collector;

/** OTLP's JSON is that of protobuf, but with ids in hex. */
const readIds = (key, value) =>
  /^(trace|span|parentSpan)Id$/.test(key) ? Buffer.from(value, "hex") : value;
const hex = (bytes) => Buffer.from(bytes ?? []).toString("hex") || undefined;
const plain = (value) => value.arrayValue?.values.map(plain) ?? Object.values(value)[0];
const record = (list = []) => Object.fromEntries(list.map(({ key, value }) => [key, plain(value)]));

function decode({ url, headers }, body) {
  const type = url.includes("metrics")
    ? metrics.v1.ExportMetricsServiceRequest
    : trace.v1.ExportTraceServiceRequest;
  const isJson = headers["content-type"] === "application/json";
  assert.ok(isJson || headers["content-type"] === "application/x-protobuf");
  const bytes = isJson ? type.encode(type.fromObject(JSON.parse(body, readIds))).finish() : body;
  return type.toObject(type.decode(bytes), { longs: Number, enums: String });
}

/** `answer` gives the status of each export, or nothing to leave it hanging. */
export async function serveCollector(t, answer = () => 200) {
  const got = { exports: [], spans: [], metrics: {}, resources: [], raw: "" };
  const server = createServer(async (request, response) => {
    const chunks = [];
    for await (const bytes of request) chunks.push(bytes);
    const body = Buffer.concat(chunks);
    got.exports.push({ url: request.url, headers: request.headers });
    const status = answer(request);
    if (status === 200) {
      got.raw += body.toString();
      keep(got, decode(request, body));
    }
    if (status) response.writeHead(status).end();
  });
  const port = await listen(t, server);
  return Object.assign(got, {
    url: `http://127.0.0.1:${port}`,
    close: () => close(server),
    named: (name) => got.spans.filter((span) => span.name === name),
    urls: () => [...new Set(got.exports.map(({ url }) => url))].sort(),
  });
}

function keep(got, { resourceSpans, resourceMetrics }) {
  for (const { resource, scopeSpans, scopeMetrics } of resourceSpans ?? resourceMetrics) {
    got.resources.push(record(resource.attributes));
    for (const { scope, spans = [], metrics = [] } of scopeSpans ?? scopeMetrics) {
      assert.equal(scope.name, "gitagent");
      for (const span of spans) {
        got.spans.push({
          name: span.name,
          kind: span.kind.replace("SPAN_KIND_", ""),
          trace: hex(span.traceId),
          id: hex(span.spanId),
          parent: hex(span.parentSpanId),
          start: span.startTimeUnixNano,
          end: span.endTimeUnixNano,
          status: span.status?.code?.replace("STATUS_CODE_", "") ?? "UNSET",
          message: span.status?.message || undefined,
          attributes: record(span.attributes),
        });
      }
      for (const { name, unit, sum, histogram } of metrics) {
        const { dataPoints, aggregationTemporality } = sum ?? histogram;
        assert.equal(aggregationTemporality, "AGGREGATION_TEMPORALITY_CUMULATIVE");
        // A point is its attributes, sorted, and its total or its number of samples.
        const points = dataPoints.map((point) => [
          Object.entries(record(point.attributes))
            .map((pair) => pair.join("="))
            .sort()
            .join(" "),
          point.count ?? point.asInt ?? point.asDouble,
        ]);
        got.metrics[name] = {
          type: sum ? "counter" : `histogram ${unit}`,
          ...Object.fromEntries(points),
        };
      }
    }
  }
}
