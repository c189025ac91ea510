//! The addon: JSON text in, batches of JSON text out. It converts values and decides nothing.
//! `js/bridge.js` is the other side.

mod bridge;
mod calls;
mod cli;
mod masker;
mod query;
mod schedule;
mod telemetry;

use std::sync::{Arc, LazyLock};

use gitagent::env::Env;
use gitagent::http::Http;
use gitagent::session::{Services, Turnstile};
use napi::{Error, Result};
use parking_lot::Mutex;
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
    turnstile: Turnstile,
    /// The environment that the last query started in, and the JSON that it was read from.
    last_env: Mutex<(String, Env)>,
}

impl Shared {
    /// Queries that start in the same environment share one copy of it.
    fn env(&self, json: String) -> Result<Env> {
        let mut last = self.last_env.lock();
        if last.0 != json {
            let env = parse(&json)?;
            *last = (json, env);
        }
        Ok(last.1.clone())
    }

    fn services(&self, env: Env, host: Arc<Bridge>) -> Services {
        let (http, turnstile) = (self.http.clone(), self.turnstile.clone());
        Services { env, http, turnstile, host, telemetry: telemetry::current() }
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
    Ok(Shared {
        runtime: handle,
        http: Http::default(),
        turnstile: Turnstile::default(),
        last_env: Mutex::default(),
    })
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
