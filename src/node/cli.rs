//! The native half of the `gitagent` command.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use gitagent::cli::{self, Invocation, Signal, Stream, Terminal, Ttys};
use gitagent::session::Services;
use napi::Result;
use napi_derive::napi;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::bridge::{Bridge, Listener};
use crate::{parse, shared};

#[derive(Deserialize)]
struct Start {
    args: Vec<String>,
    ttys: Ttys,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum TerminalRequest<'a> {
    Write { stream: Stream, text: &'a str },
    ReadLine { prompt: &'a str },
    ReadAll { patience_ms: Option<u128> },
}

#[napi]
pub struct NativeCli {
    signals: UnboundedSender<Signal>,
    bridge: Arc<Bridge>,
}

#[napi]
impl NativeCli {
    #[napi(constructor, catch_unwind)]
    pub fn new(start: String, env: String, listener: Listener) -> Result<Self> {
        let (Start { args, ttys }, env) = (parse(&start)?, parse(&env)?);
        let shared = shared()?;
        let bridge = Bridge::new(&listener)?;
        let (sender, signals) = unbounded_channel();
        let services =
            Services { env, http: shared.http.clone(), host: bridge.clone(), telemetry: None };
        let run = shared.runtime.spawn(cli::run(Invocation {
            args,
            ttys,
            terminal: bridge.clone(),
            signals,
            services,
        }));
        let outlet = bridge.clone();
        shared.runtime.spawn(async move {
            let code = run.await.unwrap_or_else(|panic| {
                outlet.write(
                    Stream::Stderr,
                    &format!("Internal error, which is a bug in Gitagent: {panic}\n"),
                );
                1
            });
            outlet.post(&json!({ "event": "exit", "data": code }));
            outlet.close();
        });
        Ok(Self { signals: sender, bridge })
    }

    /// Takes a signal's name.
    #[napi(catch_unwind)]
    pub fn send(&self, signal: String) -> Result<()> {
        // Nobody listens once the command has ended.
        self.signals.send(parse(&signal)?).ok();
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn answer(&self, answer: String) -> Result<()> {
        parse(&answer).map(|answer| self.bridge.answer(answer))
    }
}

impl Bridge {
    async fn read(
        &self,
        request: TerminalRequest<'_>,
    ) -> std::result::Result<Option<String>, String> {
        serde_json::from_value(self.request(request).await?).map_err(|error| error.to_string())
    }
}

#[async_trait]
impl Terminal for Bridge {
    fn write(&self, stream: Stream, text: &str) {
        self.notify(TerminalRequest::Write { stream, text });
    }

    async fn read_line(&self, prompt: &str) -> std::result::Result<Option<String>, String> {
        self.read(TerminalRequest::ReadLine { prompt }).await
    }

    async fn read_all(
        &self,
        patience: Option<Duration>,
    ) -> std::result::Result<Option<String>, String> {
        self.read(TerminalRequest::ReadAll { patience_ms: patience.map(|time| time.as_millis()) })
            .await
    }
}
