//! The native half of the `gitagent` command.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use gitagent::cli::{self, Invocation, Received, Signal, Stream, Terminal, Ttys, View, WebUi};
use gitagent::protocol;
use gitagent::session::{Services, describe_panic};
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
    ReadMessage,
    ReadSecret { prompt: &'a str },
    Show { view: View<'a> },
    Question { prompt: &'a str, is_live: bool },
    StartWebUi { web_ui: &'a WebUi },
    StopWebUi,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Notice {
    Signal(Signal),
    Resize { columns: usize },
}

struct Streams {
    bridge: Arc<Bridge>,
    columns: AtomicUsize,
}

#[napi]
pub struct NativeCli {
    signals: UnboundedSender<Signal>,
    streams: Arc<Streams>,
}

#[napi]
impl NativeCli {
    #[napi(constructor, catch_unwind)]
    pub fn new(start: String, env: String, listener: Listener) -> Result<Self> {
        let (Start { args, ttys }, env) = (parse(&start)?, parse(&env)?);
        let shared = shared()?;
        let bridge = Bridge::new(&listener)?;
        let (sender, signals) = unbounded_channel();
        let services = Services { telemetry: None, ..shared.services(env, bridge.clone()) };
        let streams = Arc::new(Streams { bridge, columns: AtomicUsize::new(0) });
        let run = shared.runtime.spawn(cli::run(Invocation {
            args,
            ttys,
            terminal: streams.clone(),
            signals,
            services,
        }));
        let output = streams.clone();
        shared.runtime.spawn(async move {
            let code = run.await.unwrap_or_else(|failure| {
                if let Ok(panic) = failure.try_into_panic() {
                    output.write(Stream::Stderr, &(describe_panic(&*panic) + "\n"));
                }
                1
            });
            output.bridge.post(&json!({ "event": "exit", "data": code }));
            output.bridge.close();
        });
        Ok(Self { signals: sender, streams })
    }

    /// Takes a signal's name, or the terminal's new width.
    #[napi(catch_unwind)]
    pub fn send(&self, notice: String) -> Result<()> {
        match parse(&notice)? {
            Notice::Signal(signal) => {
                // Nobody listens once the command has ended.
                self.signals.send(signal).ok();
            }
            Notice::Resize { columns } => self.streams.columns.store(columns, Ordering::Relaxed),
        }
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn answer(&self, answer: String) -> Result<()> {
        parse(&answer).map(|answer| self.streams.bridge.answer(answer))
    }
}

impl Streams {
    async fn read(&self, request: TerminalRequest<'_>) -> protocol::Result<Option<String>> {
        serde_json::from_value(self.bridge.request(request).await?).map_err(Into::into)
    }
}

#[async_trait]
impl Terminal for Streams {
    fn columns(&self) -> Option<usize> {
        Some(self.columns.load(Ordering::Relaxed)).filter(|columns| *columns > 0)
    }

    fn show(&self, view: View<'_>) {
        self.bridge.notify(TerminalRequest::Show { view });
    }

    async fn question(&self, prompt: &str, is_live: bool) -> Option<String> {
        self.read(TerminalRequest::Question { prompt, is_live }).await.ok()?
    }

    fn write(&self, stream: Stream, text: &str) {
        self.bridge.notify(TerminalRequest::Write { stream, text });
    }

    async fn read_line(&self, prompt: &str) -> protocol::Result<Option<String>> {
        self.read(TerminalRequest::ReadLine { prompt }).await
    }

    async fn read_all(&self, patience: Option<Duration>) -> protocol::Result<Option<String>> {
        self.read(TerminalRequest::ReadAll { patience_ms: patience.map(|time| time.as_millis()) })
            .await
    }

    async fn read_message(&self) -> protocol::Result<Option<Received>> {
        Ok(serde_json::from_value(self.bridge.request(TerminalRequest::ReadMessage).await?)?)
    }

    async fn read_secret(&self, prompt: &str) -> protocol::Result<Option<String>> {
        self.read(TerminalRequest::ReadSecret { prompt }).await
    }

    async fn start_web_ui(&self, web_ui: &WebUi) -> protocol::Result<()> {
        self.bridge.request(TerminalRequest::StartWebUi { web_ui }).await.map(drop)
    }

    async fn stop_web_ui(&self) -> protocol::Result<()> {
        self.bridge.request(TerminalRequest::StopWebUi).await.map(drop)
    }
}
