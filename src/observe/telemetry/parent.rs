//! A session's parent span, and its propagation to other programs (W3C Trace Context).

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use reqwest::header::{HeaderMap, HeaderName};
use serde::Deserialize;

use crate::env::Env;

type TraceHeaders = HashMap<String, String>;

/// Deserialises from `{traceparent, tracestate}`. One that is malformed counts as none.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "TraceHeaders")]
pub struct Parent(pub(super) SpanContext);

impl From<TraceHeaders> for Parent {
    fn from(fields: TraceHeaders) -> Self {
        let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &fields);
        Self(context.span().span_context().clone())
    }
}

impl Parent {
    /// The span that the caller named, or else the one that started this program.
    pub(super) fn choose(named: Option<&Self>, env: &Env) -> Self {
        named.filter(|parent| parent.0.is_valid()).cloned().unwrap_or_else(|| {
            let field = |name: &str| Some((name.to_ascii_lowercase(), env.get(name)?.to_owned()));
            ["TRACEPARENT", "TRACESTATE"]
                .into_iter()
                .filter_map(field)
                .collect::<TraceHeaders>()
                .into()
        })
    }

    /// Whether this span belongs to another session in this process.
    pub(super) fn is_ours(&self) -> bool {
        self.0.is_valid() && !self.0.is_remote()
    }

    pub(super) fn context(&self) -> Context {
        if self.0.is_valid() {
            Context::new().with_remote_span_context(self.0.clone())
        } else {
            Context::new()
        }
    }

    pub(super) fn write_to(&self, headers: &mut HeaderMap) {
        let mut fields = TraceHeaders::new();
        TraceContextPropagator::new().inject_context(&self.context(), &mut fields);
        for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.try_into()) {
                headers.insert(name, value);
            }
        }
    }
}
