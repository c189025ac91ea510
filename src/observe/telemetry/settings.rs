//! Resolves `initTelemetry`'s options and the standard `OTEL_*` variables, once.
//! <https://opentelemetry.io/docs/specs/otel/configuration/sdk-environment-variables/>

use std::num::NonZeroU32;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use opentelemetry_otlp::Protocol;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchConfig, BatchConfigBuilder, Sampler};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::options::{Options, filled, pairs, text, words};
use super::resource;
use crate::env::Env;
use crate::protocol::Result;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACES_EXPORTER: &str = "OTEL_TRACES_EXPORTER";
const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
/// A cap, since the queue's memory is allocated up front.
const MAX_QUEUED_SPANS: u32 = 1 << 18;

pub(super) struct Settings {
    pub resource: Resource,
    pub sampler: Sampler,
    /// Whether spans are buffered for the host to take.
    pub buffers_spans: bool,
    pub traces: Option<(Target, BatchConfig)>,
    /// The target, and the interval between exports.
    pub metrics: Option<(Target, Duration)>,
    pub warnings: Vec<String>,
}

/// Where one signal goes.
#[derive(Clone)]
pub(super) struct Target {
    pub url: Url,
    pub headers: HeaderMap,
    pub protocol: Protocol,
    pub timeout: Duration,
}

pub fn is_wanted_by_cli(env: &Env) -> bool {
    let prints = words(env, TRACES_EXPORTER).iter().any(|word| word == "console");
    let names =
        [ENDPOINT, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT"];
    let has_endpoint = names.iter().any(|name| text(env, name).is_some());
    env.get("GITAGENT_OTEL_ENABLED") != Some("false") && (prints || has_endpoint)
}

impl Settings {
    pub fn resolve(options: &Options, env: &Env) -> Result<Self> {
        let mut reader = Reader { options, env, warnings: Vec::new() };
        let (mut prints, mut traces, mut metrics) = (false, None, None);
        if !options.has_provider && words(env, "OTEL_SDK_DISABLED") != ["true"] {
            let exporters = reader.exporters(TRACES_EXPORTER, &["otlp", "console", "none"]);
            prints = exporters.contains(&"console");
            // Where only one signal has an endpoint, the other is not sent to the default one.
            let is_named = |signal| {
                filled(options.exporter_endpoint.as_deref()).is_some()
                    || reader.of_signal(signal, "ENDPOINT").is_some()
            };
            let [names_traces, names_metrics] = ["TRACES", "METRICS"].map(is_named);
            if exporters.contains(&"otlp") && (names_traces || !names_metrics) {
                traces = Some((reader.target("TRACES")?, reader.batching()));
            }
            // With only the console exporter, metrics are sent only if an endpoint is named.
            let has_collector = names_metrics || (!names_traces && (!prints || traces.is_some()));
            if has_collector
                && options.enable_metrics != Some(false)
                && reader.exporters("OTEL_METRICS_EXPORTER", &["otlp", "none"]).contains(&"otlp")
            {
                let interval = reader.millis("OTEL_METRIC_EXPORT_INTERVAL", 60_000);
                metrics = Some((reader.target("METRICS")?, interval));
            }
        }
        Ok(Self {
            resource: resource::describe(options, env)?,
            // The host's provider has a sampler of its own.
            sampler: if options.has_provider {
                Sampler::ParentBased(Box::new(Sampler::AlwaysOn))
            } else {
                reader.sampler()
            },
            buffers_spans: prints || options.has_provider,
            traces,
            metrics,
            warnings: reader.warnings,
        })
    }
}

/// Reads the variables. As the specification requires, an invalid value causes a warning and the
/// default is used.
struct Reader<'a> {
    options: &'a Options,
    env: &'a Env,
    warnings: Vec<String>,
}

impl<'a> Reader<'a> {
    fn ignore<T>(&mut self, name: &str, expected: &str, default: T) -> T {
        let warning = format!("{name} is ignored: expected {expected}");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        default
    }

    fn number(&mut self, name: &str, default: u32) -> u32 {
        match text(self.env, name).map(str::parse::<NonZeroU32>) {
            None => default,
            Some(Ok(number)) => number.get(),
            Some(Err(_)) => self.ignore(name, "a whole number above 0", default),
        }
    }

    fn millis(&mut self, name: &str, default: u32) -> Duration {
        Duration::from_millis(self.number(name, default).into())
    }

    fn exporters(&mut self, name: &str, known: &[&'static str]) -> Vec<&'static str> {
        let find = |word: &String| known.iter().find(|known| *known == word).copied();
        match words(self.env, name).iter().map(find).collect::<Option<Vec<_>>>() {
            Some(named) if named.is_empty() => vec!["otlp"],
            Some(named) => named,
            None => self.ignore(name, &known.join(" or "), vec!["otlp"]),
        }
    }

    fn batching(&mut self) -> BatchConfig {
        let queue = self.number("OTEL_BSP_MAX_QUEUE_SIZE", 2048).min(MAX_QUEUED_SPANS);
        let batch = self.number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512).min(queue);
        BatchConfigBuilder::default()
            .with_scheduled_delay(self.millis("OTEL_BSP_SCHEDULE_DELAY", 5000))
            .with_max_queue_size(queue as usize)
            .with_max_export_batch_size(batch as usize)
            .build()
    }

    fn sampler(&mut self) -> Sampler {
        const NAME: &str = "OTEL_TRACES_SAMPLER";
        let name = text(self.env, NAME).unwrap_or("parentbased_always_on").to_ascii_lowercase();
        let for_roots = name.strip_prefix("parentbased_");
        let sampler = match for_roots.unwrap_or(&name) {
            "always_on" => Sampler::AlwaysOn,
            "always_off" => Sampler::AlwaysOff,
            "traceidratio" => Sampler::TraceIdRatioBased(self.ratio()),
            _ => {
                let expected = "always_on, always_off or traceidratio, alone or after parentbased_";
                let default = Sampler::ParentBased(Box::new(Sampler::AlwaysOn));
                return self.ignore(NAME, expected, default);
            }
        };
        if for_roots.is_some() { Sampler::ParentBased(Box::new(sampler)) } else { sampler }
    }

    fn ratio(&mut self) -> f64 {
        const NAME: &str = "OTEL_TRACES_SAMPLER_ARG";
        match text(self.env, NAME).map(str::parse) {
            None => 1.0,
            Some(Ok(ratio @ 0.0..=1.0)) => ratio,
            Some(_) => self.ignore(NAME, "a number from 0 to 1", 1.0),
        }
    }

    /// The name and value of a signal's own variable, or else of the one for all signals.
    fn of_signal(&self, signal: &str, setting: &str) -> Option<(String, &'a str)> {
        [format!("OTEL_EXPORTER_OTLP_{signal}_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")]
            .into_iter()
            .find_map(|name| text(self.env, &name).map(|value| (name, value)))
    }

    fn target(&mut self, signal: &str) -> Result<Target> {
        let (mut url, mut headers) = (self.url(signal)?, self.headers(signal)?);
        if let Some(login) = take_login(&mut url) {
            headers.entry(AUTHORIZATION).or_insert(login);
        }
        let protocol = match self.of_signal(signal, "PROTOCOL") {
            Some((_, value)) if value.eq_ignore_ascii_case("http/protobuf") => Protocol::HttpBinary,
            Some((name, value)) if !value.eq_ignore_ascii_case("http/json") => {
                self.ignore(&name, "http/json or http/protobuf", Protocol::HttpJson)
            }
            _ => Protocol::HttpJson,
        };
        let timeout = self.of_signal(signal, "TIMEOUT").unwrap_or_default().0;
        Ok(Target { url, headers, protocol, timeout: self.millis(&timeout, 10_000) })
    }

    fn url(&self, signal: &str) -> Result<Url> {
        const OPTION: &str = "exporterEndpoint";
        let (name, address) = filled(self.options.exporter_endpoint.as_deref())
            .map(|address| (OPTION.to_owned(), address))
            .or_else(|| self.of_signal(signal, "ENDPOINT"))
            .unwrap_or((ENDPOINT.to_owned(), DEFAULT_ENDPOINT));
        // The value stays out of the message: it may hold a password.
        let mut url = Url::parse(address)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| format!("{name} must be an http:// or https:// URL"))?;
        if [OPTION, ENDPOINT].contains(&name.as_str()) {
            let base = url.path().trim_end_matches('/');
            url.set_path(&format!("{base}/v1/{}", signal.to_ascii_lowercase()));
        }
        Ok(url)
    }

    fn headers(&self, signal: &str) -> Result<HeaderMap> {
        let (source, entries) = match (&self.options.headers, self.of_signal(signal, "HEADERS")) {
            (Some(given), _) if !given.is_empty() => {
                ("headers".to_owned(), given.clone().into_iter().collect())
            }
            (_, Some((name, _))) => (name.clone(), pairs(self.env, &name)?),
            _ => Default::default(),
        };
        let header = |(name, value): (String, String)| {
            let name = HeaderName::try_from(name)
                .map_err(|_| format!("{source} has a name that no HTTP header can have"))?;
            let value = HeaderValue::try_from(value.trim())
                .map_err(|_| format!("{source} has a control character in the value of {name}"))?;
            Ok((name, value))
        };
        entries.into_iter().map(header).collect()
    }
}

/// Moves `user:password@` out of a URL and into the value of an `Authorization` header.
fn take_login(url: &mut Url) -> Option<HeaderValue> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_username("").and(url.set_password(None)).ok().filter(|()| login != ":")?;
    let login: Vec<_> = percent_decode_str(&login).collect();
    format!("Basic {}", BASE64_STANDARD.encode(login)).try_into().ok()
}
