//! Buffers finished spans as plain data until the host takes them.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::trace::{SpanId, SpanKind, Status};
use opentelemetry::{Array, Context, Value};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{Span, SpanData, SpanProcessor};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value as Json;

use crate::protocol::Object;

/// Only reached if the host has stopped taking spans.
const MAX_BUFFERED: usize = 1 << 16;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FinishedSpan {
    name: String,
    kind: &'static str,
    trace_id: String,
    span_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_span_id: Option<String>,
    /// Seconds and nanoseconds since 1970.
    start_time: (u64, u32),
    end_time: (u64, u32),
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_message: Option<String>,
    attributes: Object,
}

#[derive(Debug, Clone, Default)]
pub(super) struct SpanBuffer(Arc<Mutex<Vec<FinishedSpan>>>);

impl SpanBuffer {
    pub fn take(&self) -> Vec<FinishedSpan> {
        std::mem::take(&mut self.0.lock())
    }
}

impl SpanProcessor for SpanBuffer {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        let mut span_buffer = self.0.lock();
        if span_buffer.len() < MAX_BUFFERED {
            span_buffer.push(span.into());
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}

impl From<SpanData> for FinishedSpan {
    fn from(span: SpanData) -> Self {
        let (status, status_message) = match span.status {
            Status::Unset => ("unset", None),
            Status::Ok => ("ok", None),
            Status::Error { description } => ("error", Some(description.into_owned())),
        };
        let parent = Some(span.parent_span_id).filter(|id| *id != SpanId::INVALID);
        let attributes = span.attributes.iter().map(|it| (it.key.to_string(), json(&it.value)));
        Self {
            name: span.name.into_owned(),
            kind: if span.span_kind == SpanKind::Client { "client" } else { "internal" },
            trace_id: span.span_context.trace_id().to_string(),
            span_id: span.span_context.span_id().to_string(),
            parent_span_id: parent.map(|id| id.to_string()),
            start_time: since_1970(span.start_time),
            end_time: since_1970(span.end_time),
            status,
            status_message,
            attributes: attributes.collect(),
        }
    }
}

fn since_1970(time: SystemTime) -> (u64, u32) {
    let elapsed = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    (elapsed.as_secs(), elapsed.subsec_nanos())
}

fn json(value: &Value) -> Json {
    match value {
        Value::I64(number) => (*number).into(),
        Value::F64(number) => (*number).into(),
        Value::Array(Array::String(texts)) => texts.iter().map(|text| text.as_str()).collect(),
        other => other.as_str().into(),
    }
}
