//! The addon: JSON text in, batches of JSON text out. It converts values and decides nothing.
//! `js/bridge.js` is the other side.

mod bridge;
mod calls;
mod cli;
mod query;
mod schedule;
mod telemetry;

use std::sync::LazyLock;

use gitagent::http::Http;
use napi::{Error, Result};
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Runtime};

/// What the queries of a process share. It holds no JS value, so worker threads share it too.
struct Shared {
    runtime: Runtime,
    http: Http,
}

/// Made by the first query, so an import starts no thread. One thread drives all I/O, since
/// waking another costs more than a turn's work; files and git have a pool of their own.
static SHARED: LazyLock<std::io::Result<Shared>> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("gitagent")
        .enable_all()
        .build()?;
    Ok(Shared { runtime, http: Http::default() })
});

fn shared() -> Result<&'static Shared> {
    SHARED
        .as_ref()
        .map_err(|error| Error::from_reason(format!("The engine could not start: {error}")))
}

/// An error names the field at fault, and no position in a text that the user never saw.
fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(
            |error| {
                let message = error.to_string();
                Error::from_reason(
                    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause),
                )
            },
        )
    })
}
