//! The native half of the `gitagent` command.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use gitagent::cli::{self, Invocation, Signal, Stream, Terminal, TerminalRequest, Ttys};
use gitagent::protocol;
use gitagent::session::{Services, describe_panic};
use napi::Result;
use napi_derive::napi;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::bridge::{Bridge, Listener};
use crate::{parse, shared};

#[derive(Deserialize)]
struct Start {
    args: Vec<String>,
    ttys: Ttys,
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
                    let text = &(describe_panic(&*panic) + "\n");
                    output.tell(TerminalRequest::Write { stream: Stream::Stderr, text });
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

#[async_trait]
impl Terminal for Streams {
    fn columns(&self) -> Option<usize> {
        Some(self.columns.load(Ordering::Relaxed)).filter(|columns| *columns > 0)
    }

    async fn ask(&self, request: TerminalRequest<'_>) -> protocol::Result<Value> {
        self.bridge.request(request).await
    }

    fn tell(&self, request: TerminalRequest<'_>) {
        self.bridge.notify(request);
    }
}
