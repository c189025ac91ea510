//! Tracks the open spans and records their attributes and metrics when they end. Keeping them in
//! one place lets a program that exits in mid-run end each of them exactly once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use opentelemetry::metrics::{Counter, Histogram, Meter};
use opentelemetry::trace::{Span as _, SpanBuilder, SpanKind, Status, Tracer};
use opentelemetry::{Array, KeyValue, Value};
use opentelemetry_sdk::trace::{SdkTracer, Span};
use parking_lot::Mutex;

use super::Parent;
use crate::protocol::{ABORTED, CallId, Costs, StopReason, Usage};

const GIVEN_UP: &str = "Given up before an answer came";

/// What a span describes. Its initial values are the ones to report if the span is cut short.
pub(super) enum Subject {
    Session { costs: Arc<Mutex<Costs>>, is_nested: bool },
    Chat { provider: String, model: String, stop: StopReason, usage: Usage },
    Tool { name: String, call_id: CallId },
    Request { method: String },
}

pub(super) struct Open {
    pub span: Span,
    pub subject: Subject,
    pub error: Option<String>,
    since: Instant,
}

pub(super) struct OpenSpans {
    entry: KeyValue,
    tracer: SdkTracer,
    /// Oldest first, so a parent comes before its children. `None` once closed.
    open: Mutex<Option<Spans>>,
    tool_calls: Counter<u64>,
    tool_duration: Histogram<f64>,
    session_duration: Histogram<f64>,
    session_cost: Counter<f64>,
    tokens: Counter<u64>,
    chat_duration: Histogram<f64>,
}

#[derive(Default)]
struct Spans {
    last_key: u64,
    by_key: BTreeMap<u64, Open>,
}

/// Ends its span when dropped.
pub(super) struct SpanGuard {
    open_spans: Arc<OpenSpans>,
    key: u64,
    pub as_parent: Parent,
}

impl OpenSpans {
    pub fn new(entry: &'static str, tracer: SdkTracer, meter: &Meter) -> Self {
        let millis = |name: &'static str| meter.f64_histogram(name).with_unit("ms").build();
        Self {
            entry: KeyValue::new("gitagent.entry", entry),
            tracer,
            open: Mutex::new(Some(Spans::default())),
            tool_calls: meter.u64_counter("gitagent.tool.calls").build(),
            tool_duration: millis("gitagent.tool.duration_ms"),
            session_duration: millis("gitagent.session.duration_ms"),
            session_cost: meter.f64_counter("gitagent.session.cost_usd").build(),
            tokens: meter.u64_counter("gen_ai.client.token.usage").build(),
            chat_duration: millis("gen_ai.client.operation.duration"),
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.lock().is_some()
    }

    pub fn start(self: &Arc<Self>, subject: Subject, parent: &Parent) -> Option<SpanGuard> {
        let mut open = self.open.lock();
        let spans = open.as_mut()?;
        // A call or a request counts as failed until it has a result.
        let (name, kind, error) = match &subject {
            Subject::Session { .. } => ("gitagent.agent.session", SpanKind::Internal, None),
            Subject::Chat { .. } => ("gen_ai.chat", SpanKind::Client, None),
            Subject::Tool { .. } => ("gitagent.tool.execute", SpanKind::Internal, Some(ABORTED)),
            Subject::Request { method } => (method.as_str(), SpanKind::Client, Some(GIVEN_UP)),
        };
        let builder = SpanBuilder::from_name(name.to_owned()).with_kind(kind);
        let span = self.tracer.build_with_context(builder, &parent.context());
        let error = error.map(String::from);
        let as_parent = Parent(span.span_context().clone());
        spans.last_key += 1;
        spans.by_key.insert(spans.last_key, Open { span, subject, error, since: Instant::now() });
        Some(SpanGuard { open_spans: self.clone(), key: spans.last_key, as_parent })
    }

    pub fn close(&self) {
        let mut open = self.open.lock();
        let left = open.take().unwrap_or_default();
        left.by_key.into_values().rev().for_each(|span| self.end(span));
    }

    /// Called with the lock held, so that no span ends between `close` and the last export.
    fn end(&self, Open { mut span, subject, error, since }: Open) {
        let millis = since.elapsed().as_secs_f64() * 1000.0;
        match subject {
            Subject::Session { costs, is_nested } => {
                let (cost, labels) = (costs.lock().total_cost_usd, [self.entry.clone()]);
                self.session_duration.record(millis, &labels);
                // A sub-agent's cost is part of its parent's.
                if cost > 0.0 && !is_nested {
                    self.session_cost.add(cost, &labels);
                }
                span.set_attributes(labels);
                span.set_attributes(cost_attributes(cost, costs.lock().cost_unknown));
                span.set_attribute(KeyValue::new("gitagent.session.duration_ms", millis));
            }
            Subject::Chat { provider, model, stop, usage } => {
                let mut labels = vec![
                    KeyValue::new("gen_ai.operation.name", "chat"),
                    KeyValue::new("gen_ai.provider.name", conventional(&provider).to_owned()),
                    KeyValue::new("gen_ai.system", provider),
                    KeyValue::new("gen_ai.request.model", model),
                ];
                for (kind, name, count) in [
                    ("input", "gen_ai.usage.input_tokens", usage.input_tokens),
                    ("output", "gen_ai.usage.output_tokens", usage.output_tokens),
                ] {
                    let count = bounded(count);
                    span.set_attribute(KeyValue::new(name, i64::from(count)));
                    if count > 0 {
                        let kind = KeyValue::new("gen_ai.token.type", kind);
                        self.tokens.add(count.into(), &[&labels[..], &[kind]].concat());
                    }
                }
                for (name, count) in [
                    ("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens),
                    ("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens),
                ] {
                    span.set_attribute(KeyValue::new(name, i64::from(bounded(count))));
                }
                labels.extend(error.as_ref().map(|_| unclassified_error()));
                self.chat_duration.record(millis, &labels);
                span.set_attributes(labels);
                span.set_attribute(KeyValue::new("gen_ai.response.finish_reasons", reasons(stop)));
                span.set_attributes(cost_attributes(usage.cost_usd, usage.cost_unknown));
            }
            Subject::Tool { name, call_id } => {
                let status = if error.is_some() { "error" } else { "ok" };
                span.set_attributes([
                    KeyValue::new("gen_ai.operation.name", "execute_tool"),
                    KeyValue::new("gen_ai.tool.name", name.clone()),
                    KeyValue::new("gen_ai.tool.call.id", call_id.to_string()),
                    KeyValue::new("tool.name", name.clone()),
                    KeyValue::new("tool.call_id", call_id.to_string()),
                    KeyValue::new("tool.status", status),
                ]);
                span.set_attributes(error.as_ref().map(|_| unclassified_error()));
                let labels = [KeyValue::new("tool.name", name)];
                self.tool_calls.add(1, &labels);
                self.tool_duration.record(millis, &labels);
                match &error {
                    Some(it) => span.set_attribute(KeyValue::new("tool.error_message", it.clone())),
                    None => span.set_status(Status::Ok),
                }
            }
            Subject::Request { .. } => {}
        }
        if let Some(error) = error {
            span.set_status(Status::error(error));
        }
        span.end();
    }
}

/// Clamps a token count from a server, so that sums cannot overflow.
fn bounded(count: u64) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

/// The name that OpenTelemetry's GenAI conventions give a provider, where it differs from ours.
fn conventional(provider: &str) -> &str {
    match provider {
        "amazon-bedrock" => "aws.bedrock",
        "azure-openai-responses" => "azure.ai.openai",
        "google" => "gcp.gemini",
        "google-vertex" => "gcp.vertex_ai",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        other => other,
    }
}

/// The conventions require `error.type` on a failure, and give this value for one with no class.
fn unclassified_error() -> KeyValue {
    KeyValue::new("error.type", "_OTHER")
}

fn reasons(stop: StopReason) -> Value {
    let name = serde_json::json!(stop).as_str().unwrap_or_default().to_owned();
    Value::Array(Array::String(vec![name.into()]))
}

impl SpanGuard {
    pub fn child(&self, subject: Subject) -> Option<Self> {
        self.open_spans.start(subject, &self.as_parent)
    }

    pub fn update(&self, change: impl FnOnce(&mut Open)) {
        let mut open = self.open_spans.open.lock();
        if let Some(span) = open.as_mut().and_then(|spans| spans.by_key.get_mut(&self.key)) {
            change(span);
        }
    }

    pub fn end(&self) {
        let mut open = self.open_spans.open.lock();
        if let Some(span) = open.as_mut().and_then(|spans| spans.by_key.remove(&self.key)) {
            self.open_spans.end(span);
        }
    }
}

impl Drop for SpanGuard {
    fn drop(&mut self) {
        self.end();
    }
}

fn cost_attributes(usd: f64, is_unknown: bool) -> impl Iterator<Item = KeyValue> {
    let flag = is_unknown.then(|| KeyValue::new("gitagent.cost_unknown", true));
    [KeyValue::new("gitagent.cost_usd", usd)].into_iter().chain(flag)
}
