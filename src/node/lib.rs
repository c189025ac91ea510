//! The addon: JSON text in, batches of JSON text out. It converts values and decides nothing.
//! `js/engine/bridge.js` is the other side.

mod bridge;
mod calls;
mod cli;
mod hints;
mod masker;
mod query;
mod schedule;
mod service;
mod telemetry;

use std::sync::{Arc, LazyLock};

use gitagent::env::Env;
use gitagent::http::Http;
use gitagent::session::Services;
use gitagent::tools::CacheBudget;
use napi::{Error, Result};
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Handle};

use bridge::Bridge;

/// How many times tasks are polled before the engine looks at its sockets and wakes JavaScript. It
/// does both sooner whenever it has nothing else to do.
const POLLS_BETWEEN_WAKES: u32 = 1024;

/// What the queries of a process share. It holds no JS value, so worker threads share it too.
struct Shared {
    runtime: Handle,
    http: Http,
    cache_budget: CacheBudget,
}

impl Shared {
    fn services(&self, env: Env, host: Arc<Bridge>) -> Services {
        let services = Services::new(env, self.http.clone(), host, hints::wording);
        let cache_budget = self.cache_budget.clone();
        Services { telemetry: telemetry::current(), cache_budget, ..services }
    }
}

/// Made by the first query, so an import starts no thread. One thread drives all I/O, since
/// waking another costs more than a turn's work; files and git have a pool of their own.
static SHARED: LazyLock<std::io::Result<Shared>> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread()
        .event_interval(POLLS_BETWEEN_WAKES)
        .thread_name("gitagent-files")
        .enable_all()
        .build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name("gitagent".into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(Shared { runtime: handle, http: Http::default(), cache_budget: CacheBudget::default() })
});

fn shared() -> Result<&'static Shared> {
    SHARED
        .as_ref()
        .map_err(|error| Error::from_reason(format!("The engine could not start: {error}")))
}

/// An error names the field at fault, and no position in a text that the user never saw.
fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    let read = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
    read.map_err(|error| {
        let message = error.to_string();
        Error::from_reason(message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
    })
}
