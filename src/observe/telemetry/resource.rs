//! The resource attributes: service, host and process. The command line is left out, since it may
//! contain prompts and tokens.

use std::env::consts::{ARCH, OS};

use opentelemetry::{KeyValue, Value};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use serde_json::Value as Json;

use super::options::{Options, filled, pairs, text};
use crate::env::Env;
use crate::protocol::Result;

pub(super) fn describe(options: &Options, env: &Env) -> Result<Resource> {
    // Of two entries with one name, the later wins.
    let mut attributes = machine(env);
    let from_env = pairs(env, "OTEL_RESOURCE_ATTRIBUTES")?;
    let name = filled(options.service_name.as_deref())
        .or(text(env, "OTEL_SERVICE_NAME"))
        .or(filled(from_env.iter().rfind(|(key, _)| key == "service.name").map(|it| &*it.1)))
        .unwrap_or("gitagent")
        .to_owned();
    attributes.extend(from_env.into_iter().map(|(key, value)| KeyValue::new(key, value)));
    for (key, value) in options.resource_attributes.iter().flatten() {
        let value = match value {
            Json::Null => continue,
            Json::String(text) => Some(Value::from(text.clone())),
            Json::Bool(flag) => Some(Value::from(*flag)),
            other => other.as_i64().map(Value::from).or(other.as_f64().map(Value::from)),
        };
        let invalid = || format!("resourceAttributes.{key} must be a string, number or boolean");
        attributes.push(KeyValue::new(key.clone(), value.ok_or_else(invalid)?));
    }
    attributes.push(KeyValue::new("service.name", name));
    let version = filled(options.service_version.as_deref()).or(text(env, "OTEL_SERVICE_VERSION"));
    attributes.extend(version.map(|version| KeyValue::new("service.version", version.to_owned())));

    let secrets = env.secrets();
    for KeyValue { value, .. } in &mut attributes {
        if let Value::String(text) = value {
            *text = secrets.mask(text.as_str()).into_owned().into();
        }
    }
    let builder = Resource::builder_empty().with_detector(Box::new(TelemetryResourceDetector));
    Ok(builder.with_attributes(attributes).build())
}

fn machine(env: &Env) -> Vec<KeyValue> {
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let mut attributes = vec![
        KeyValue::new("host.arch", arch),
        KeyValue::new("os.type", if OS == "macos" { "darwin" } else { OS }),
        KeyValue::new("process.pid", i64::from(std::process::id())),
    ];
    attributes.extend(host_name(env).map(|name| KeyValue::new("host.name", name)));
    if let Ok(path) = std::env::current_exe() {
        let name = path.file_name().unwrap_or_default().display().to_string();
        attributes.push(KeyValue::new("process.executable.name", name));
        attributes.push(KeyValue::new("process.executable.path", path.display().to_string()));
    }
    attributes
}

#[cfg(unix)]
fn host_name(_: &Env) -> Option<String> {
    nix::unistd::gethostname().ok()?.into_string().ok()
}

#[cfg(not(unix))]
fn host_name(env: &Env) -> Option<String> {
    env.get("COMPUTERNAME").map(str::to_owned)
}
