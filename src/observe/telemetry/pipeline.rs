//! The SDK's two providers, from their start to the last export.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::metrics::MeterProvider;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider, Temporality};
use opentelemetry_sdk::trace::{BatchSpanProcessor, SdkTracerProvider, SpanLimits};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::collector::Collector;
use super::open_spans::OpenSpans;
use super::options::Options;
use super::settings::Settings;
use super::span_buffer::{FinishedSpan, SpanBuffer};
use crate::env::Env;
use crate::http::Http;
use crate::protocol::Result;

const SCOPE: &str = "gitagent";
/// Keeps the delay that a collector can add to an exit under two seconds.
const EXPORT_TIMEOUT: Duration = Duration::from_millis(1500);

/// Clones share one set of exporters.
#[derive(Clone)]
pub struct Telemetry {
    pub(super) open_spans: Arc<OpenSpans>,
    pipeline: Arc<Pipeline>,
}

struct Pipeline {
    traces: SdkTracerProvider,
    metrics: SdkMeterProvider,
    span_buffer: SpanBuffer,
    /// Cleared after the first reported failure, so that only one warning is printed.
    watched: Mutex<Vec<Collector>>,
    warnings: Mutex<Vec<String>>,
    runtime: Handle,
    is_closing: AtomicBool,
    closed: CancellationToken,
}

impl Telemetry {
    /// `entry` is how Gitagent was started: `sdk` or `cli`. Exports run on the current tokio
    /// runtime.
    pub fn start(options: &Options, entry: &'static str, env: &Env, http: &Http) -> Result<Self> {
        let settings = Settings::resolve(options, env)?;
        let (closed, span_buffer) = (CancellationToken::new(), SpanBuffer::default());
        let mut watched = Vec::new();
        let mut connect = |target| {
            let collector = Collector::new(target, http, env, &closed);
            watched.push(collector.clone());
            collector
        };
        // Build both exporters first, since they can fail and the later steps start threads.
        let span_exporter = settings.traces.map(|(target, batching)| {
            let builder = connect(target).configure(SpanExporter::builder().with_http());
            builder.build().map(|exporter| (exporter, batching))
        });
        let metric_exporter = settings.metrics.map(|(target, interval)| {
            let builder = MetricExporter::builder().with_temporality(Temporality::Cumulative);
            let builder = connect(target).configure(builder.with_http());
            builder.build().map(|exporter| (exporter, interval))
        });
        let unusable = |error| env.secrets().mask(&format!("{error}")).into_owned();
        let span_exporter = span_exporter.transpose().map_err(unusable)?;
        let metric_exporter = metric_exporter.transpose().map_err(unusable)?;

        let mut traces = SdkTracerProvider::builder()
            .with_resource(settings.resource.clone())
            .with_sampler(settings.sampler)
            .with_span_limits(SpanLimits::default());
        if settings.buffers_spans {
            traces = traces.with_span_processor(span_buffer.clone());
        }
        if let Some((exporter, batching)) = span_exporter {
            let batcher = BatchSpanProcessor::builder(exporter).with_batch_config(batching);
            traces = traces.with_span_processor(batcher.build());
        }
        let mut metrics = SdkMeterProvider::builder().with_resource(settings.resource);
        if let Some((exporter, interval)) = metric_exporter {
            let reader = PeriodicReader::builder(exporter).with_interval(interval);
            metrics = metrics.with_reader(reader.build());
        }
        let pipeline = Arc::new(Pipeline {
            traces: traces.build(),
            metrics: metrics.build(),
            span_buffer,
            watched: Mutex::new(watched),
            warnings: Mutex::new(settings.warnings),
            runtime: Handle::current(),
            is_closing: AtomicBool::new(false),
            closed,
        });
        let (tracer, meter) = (pipeline.traces.tracer(SCOPE), pipeline.metrics.meter(SCOPE));
        Ok(Self { open_spans: Arc::new(OpenSpans::new(entry, tracer, &meter)), pipeline })
    }

    pub fn is_on(&self) -> bool {
        self.open_spans.is_open()
    }

    /// Call this periodically, and after [`Self::shut_down`].
    pub fn take_pending(&self) -> Pending {
        let mut warnings = std::mem::take(&mut *self.pipeline.warnings.lock());
        let mut watched = self.pipeline.watched.lock();
        if let Some(failure) = watched.iter().find_map(Collector::failure) {
            warnings.push(failure);
            watched.clear();
        }
        let warnings = warnings.iter().map(|text| format!("[telemetry] {text}")).collect();
        Pending { spans: self.pipeline.span_buffer.take(), warnings }
    }

    /// Exports what has ended so far. Like [`Self::shut_down`], it gives up within two seconds.
    pub async fn flush(&self) {
        self.pipeline.export(SdkTracerProvider::force_flush, SdkMeterProvider::force_flush).await;
    }

    /// Stops recording, ends the open spans and starts the last export. The future waits for that
    /// export, as does that of a second call.
    pub fn shut_down(&self) -> impl Future<Output = ()> + Send + use<> {
        self.open_spans.close();
        self.pipeline.close().cancelled_owned()
    }
}

impl Pipeline {
    /// The token is cancelled when the last export is done or given up.
    fn close(&self) -> CancellationToken {
        if !self.is_closing.swap(true, Ordering::SeqCst) {
            let last = self.export(SdkTracerProvider::shutdown, SdkMeterProvider::shutdown);
            let when_done = self.closed.clone().drop_guard();
            self.runtime.spawn(async move {
                last.await;
                drop(when_done);
            });
        }
        self.closed.clone()
    }

    /// Both calls may block for longer than the timeout. Failures are recorded by the collectors.
    fn export(
        &self,
        of_traces: fn(&SdkTracerProvider) -> OTelSdkResult,
        of_metrics: fn(&SdkMeterProvider) -> OTelSdkResult,
    ) -> impl Future<Output = ()> + Send + use<> {
        let (traces, metrics) = (self.traces.clone(), self.metrics.clone());
        let both = futures_util::future::join(
            self.runtime.spawn_blocking(move || of_traces(&traces)),
            self.runtime.spawn_blocking(move || of_metrics(&metrics)),
        );
        async { drop(tokio::time::timeout(EXPORT_TIMEOUT, both).await) }
    }
}

/// Closes in the background. Dropping an open provider would block the thread that its exports
/// need.
impl Drop for Pipeline {
    fn drop(&mut self) {
        self.close();
    }
}

/// Output that the host must deliver.
#[derive(Serialize)]
pub struct Pending {
    /// For the console, or for the host's tracer provider.
    pub spans: Vec<FinishedSpan>,
    /// Lines for stderr.
    pub warnings: Vec<String>,
}
