// `initTelemetry` and what goes with it. The engine records and exports; this finds the host's
// active span, delivers spans to the console or the host's provider, and flushes at exit.

const { loadAddon } = require("../engine/addon.js");
const { messageOf } = require("../engine/errors.js");
const { envJson, toJson } = require("../engine/json.js");

/** @typedef {import("../engine/protocol").NativeTelemetry} NativeTelemetry */
/** @typedef {import("../engine/protocol").FinishedSpan} FinishedSpan */

// `@opentelemetry/api` registers itself under these, so that its copies find each other.
const API = Symbol.for("opentelemetry.js.api.1");
const ACTIVE_SPAN = Symbol.for("OpenTelemetry Context Key SPAN");
const SPAN_KINDS = { internal: 0, client: 2 };
const STATUS_CODES = { unset: 0, ok: 1, error: 2 };
const DELIVERY_INTERVAL_MS = 1000;

/**
 * What this thread turned on or is turning off, until its last export is done.
 * @type {Map<NativeTelemetry, { tracer?: any, timer?: NodeJS.Timeout }>}
 */
const owned = new Map();
/** @type {Promise<unknown> | undefined} */
let closing;
let flushesAtExit = false;

/** @type {typeof import("../../index").initTelemetry} */
async function initTelemetry(options) {
  try {
    if (current()) return;
    const { _testProvider, ...rest } = options ?? {};
    const provider = /** @type {any} */ (_testProvider);
    if (provider && typeof provider.getTracer !== "function") {
      throw new Error("_testProvider must be a tracer provider");
    }
    const tracer = provider ? provider.getTracer("gitagent") : undefined;
    const described = toJson({ ...rest, hasProvider: Boolean(tracer) });
    const native = loadAddon().NativeTelemetry.start(described, envJson());
    if (!native) return;
    owned.set(native, { tracer, timer: setInterval(deliver, DELIVERY_INTERVAL_MS).unref() });
    flushAtExit();
    deliver();
  } catch (error) {
    console.error(`[telemetry] init failed: ${messageOf(error).replace(/\s*\n\s*/g, " ")}`);
  }
}

/** @type {typeof import("../../index").shutdownTelemetry} */
async function shutdownTelemetry() {
  const native = [...owned.keys()].find((it) => it.isOn()) ?? current();
  if (native) {
    if (!owned.has(native)) owned.set(native, {});
    flushAtExit();
    const closed = native.shutDown().then(() => {
      deliver();
      clearInterval(owned.get(native)?.timer);
      owned.delete(native);
    });
    closing = Promise.allSettled([closing, closed]).then(() => {});
  }
  await closing;
}

/** @type {typeof import("../../index").isTelemetryEnabled} */
function isTelemetryEnabled() {
  return Boolean(current());
}

function current() {
  try {
    return loadAddon().NativeTelemetry.current();
  } catch {
    // With no engine it is off, and whatever needs the engine says why.
    return null;
  }
}

function flushAtExit() {
  if (flushesAtExit) return;
  flushesAtExit = true;
  process.on("exit", () => {
    // A worker leaves the telemetry of the process on.
    const { isMainThread } = require("node:worker_threads");
    current()?.leave(isMainThread);
    for (const native of owned.keys()) if (!native.isOn()) native.leave(true);
    deliver();
  });
}

/** Hands on the spans that have ended and are not for a collector, and any warning. */
function deliver() {
  for (const [native, { tracer }] of owned) {
    try {
      /** @type {{ spans: FinishedSpan[], warnings: string[] }} */
      const { spans, warnings } = JSON.parse(native.takePending());
      for (const warning of warnings) console.error(warning);
      for (const span of spans) {
        if (tracer) replay(span, tracer);
        else console.log(JSON.stringify(span));
      }
    } catch {
      // The failure of a host's provider is not the run's.
    }
  }
}

/**
 * @param {FinishedSpan} held
 * @param {any} tracer
 */
function replay(held, tracer) {
  const { name, traceId, spanId, parentSpanId, startTime, attributes } = held;
  const parent = { spanContext: () => ({ traceId, spanId: parentSpanId, traceFlags: 1 }) };
  const context = contextOf(new Map(parentSpanId ? [[ACTIVE_SPAN, parent]] : []));
  const kind = SPAN_KINDS[held.kind];
  const span = tracer.startSpan(name, { kind, startTime, attributes }, context);
  // Its children, and the `traceparent` that a provider was sent, already name these ids.
  if (span.isRecording?.()) Object.assign(span.spanContext(), { traceId, spanId });
  if (held.status !== "unset") {
    span.setStatus({ code: STATUS_CODES[held.status], message: held.statusMessage });
  }
  span.end(held.endTime);
}

/**
 * OpenTelemetry's `Context`.
 * @param {Map<symbol, unknown>} values
 * @returns {object}
 */
function contextOf(values) {
  /** @type {(key: symbol, value?: unknown) => object} */
  const setValue = (key, value) => contextOf(new Map(values).set(key, value));
  return {
    getValue: (/** @type {symbol} */ key) => values.get(key),
    setValue,
    deleteValue: (/** @type {symbol} */ key) => setValue(key),
  };
}

/** The host's active span, as the parent of a session that starts now. */
function callerSpan() {
  if (!current()) return undefined;
  // Another thread may have been the one to turn it on.
  flushAtExit();
  try {
    const active = /** @type {any} */ (globalThis)[API]?.context?.active().getValue(ACTIVE_SPAN);
    if (!active) return undefined;
    const { traceId, spanId, traceFlags, traceState } = active.spanContext();
    return {
      traceparent: `00-${traceId}-${spanId}-0${traceFlags & 1}`.toLowerCase(),
      tracestate: String(traceState?.serialize() ?? ""),
    };
  } catch {
    // A run is worth more than its place in a trace.
    return undefined;
  }
}

/** A query whose options are refused has a session span like any other. */
function recordRefusal() {
  try {
    current()?.recordRefusal(toJson(callerSpan() ?? null), envJson());
    deliver();
  } catch {
    // What refused the query, such as a working folder that is gone, may fail here too.
  }
}

module.exports = {
  initTelemetry,
  shutdownTelemetry,
  isTelemetryEnabled,
  callerSpan,
  deliver,
  recordRefusal,
};
