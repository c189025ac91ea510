//! The native half of `query()`.

use std::sync::Arc;

use gitagent::protocol::{DeltaKind, Message};
use gitagent::session::{self, Event, Handle};
use napi::Result;
use napi_derive::napi;

use crate::bridge::{Bridge, Listener};
use crate::{parse, shared};

/// Collected with its thread, as when a worker is terminated, it aborts the session.
#[napi]
pub struct NativeQuery {
    handle: Handle,
    bridge: Arc<Bridge>,
}

#[napi]
impl NativeQuery {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String, env: String, listener: Listener) -> Result<Self> {
        let invalid = |error: napi::Error| {
            napi::Error::from_reason(format!("Invalid option {}", error.reason))
        };
        let options = parse(&options).map_err(invalid)?;
        let shared = shared()?;
        let env = parse(&env)?;
        let bridge = Bridge::new(&listener)?;
        let services = shared.services(env, bridge.clone());
        let sender = bridge.clone();
        let sink = Arc::new(move |event: Event| {
            match &event {
                // Most messages are these, and a bare string is the cheapest to write and to read.
                Event::Message(Message::Delta { delta_type: DeltaKind::Text, content }) => {
                    sender.post(content)
                }
                _ => sender.post(&event),
            }
            if matches!(event, Event::Closed) {
                sender.close();
            }
        });
        let _runtime = shared.runtime.enter();
        Ok(Self { handle: session::start(options, services, sink), bridge })
    }

    #[napi(catch_unwind)]
    pub fn send(&self, command: String) -> Result<()> {
        parse(&command).map(|command| self.handle.send(command))
    }

    #[napi(catch_unwind)]
    pub fn answer(&self, answer: String) -> Result<()> {
        parse(&answer).map(|answer| self.bridge.answer(answer))
    }

    #[napi(catch_unwind)]
    pub fn jobs(&self) -> String {
        serde_json::json!(self.handle.jobs()).to_string()
    }

    #[napi(catch_unwind)]
    pub fn costs(&self) -> Result<String> {
        serde_json::to_string(&self.handle.costs())
            .map_err(|error| napi::Error::from_reason(error.to_string()))
    }
}
