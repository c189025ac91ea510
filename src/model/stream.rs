//! Reads a response's body into a draft, within limits of time and size.

use std::time::Duration;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio::time::{Instant, timeout, timeout_at};

use super::client::Progress;
use super::draft::Draft;
use super::failure::{Failure, Refusal, is_web_page, quote};
use super::frames;
use super::resolve::Model;
use super::surrogates::Joiner;
use super::wire::{Decoder, Flow, Halt};
use crate::http::{self, sse};
use crate::protocol::Reply;

/// The longest replies that models write are about a tenth of this.
pub const MAX_REPLY: usize = 16 << 20;
/// Framing makes a stream up to a hundred times as long as its reply.
const MAX_STREAM: usize = 256 << 20;
/// Where pings are a sign of work, they stretch the idle limit to this many times its length.
const PINGED_IDLE_FACTOR: u32 = 6;
/// How long a whole reply waits for its usage.
const USAGE_WAIT: Duration = Duration::from_secs(5);
/// How long to wait for the end of the body, without which the connection cannot be used again.
const DRAIN_WAIT: Duration = Duration::from_millis(100);

pub fn stalled(idle: Duration) -> Failure {
    Failure::transient(format!(
        "the model sent nothing for {} s. If it is only slow, raise GITAGENT_IDLE_TIMEOUT.",
        idle.as_millis() as f64 / 1e3
    ))
}

/// On success the stream is over, and `draft.stop` says whether the reply is whole.
pub async fn read(
    mut response: Response,
    model: &Model,
    idle: Duration,
    draft: &mut Draft<'_>,
) -> Result<(), Halt> {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let mut body = Body::new(model, content_type.unwrap_or_default());
    let mut last_progress = Instant::now();
    let mut deadline = last_progress + idle;
    let mut received = 0;
    loop {
        let chunk = match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(Some(chunk))) => chunk,
            Ok(Ok(None)) => return body.end(draft),
            _ if draft.stop.is_some() => return Ok(()),
            Ok(Err(error)) => {
                let cause = http::root_cause(&error);
                return Err(Failure::transient(format!("the stream broke off: {cause}.")).into());
            }
            Err(_) => return Err(stalled(deadline - last_progress).into()),
        };
        let (size, stop) = (draft.size(), draft.stop);
        let flow = body.feed(&chunk, draft)?;
        if flow == Flow::Done {
            // A server that keeps the body open costs only this wait and the connection.
            timeout(DRAIN_WAIT, http::read_up_to(&mut response, 4096)).await.ok();
            return Ok(());
        }
        received += chunk.len();
        if draft.size() > MAX_REPLY || received > MAX_STREAM {
            return Err(endless().into());
        }
        let now = Instant::now();
        if (size, stop) != (draft.size(), draft.stop) {
            last_progress = now;
            deadline = now + if draft.stop.is_some() { idle.min(USAGE_WAIT) } else { idle };
        } else if flow == Flow::Working {
            deadline = (now + idle).min(last_progress + idle * PINGED_IDLE_FACTOR);
        }
        if now >= deadline {
            // Pings that never pause would keep the timer from being looked at.
            return draft.stop.map(drop).ok_or_else(|| stalled(deadline - last_progress).into());
        }
    }
}

/// The reply in a body that has come already, with no network and no clock. The fuzzer reads so.
pub fn read_body<'a>(
    model: &Model,
    content_type: &str,
    chunks: impl Iterator<Item = &'a [u8]>,
) -> Result<Reply, Failure> {
    let mut ignore = |_: Progress<'_>| {};
    let (mut body, mut draft) = (Body::new(model, content_type), Draft::new(&mut ignore));
    let last = chunks
        .map(|chunk| body.feed(chunk, &mut draft))
        .find(|flow| !matches!(flow, Ok(Flow::More | Flow::Working)));
    last.map_or_else(|| body.end(&mut draft), |flow| flow.map(drop))
        .map_err(|halt| explain(halt, model))?;
    let usage = model.info.bill(draft.usage);
    draft.finish(&[]).map(|(parts, stop)| Reply { origin: model.info.origin(), parts, stop, usage })
}

pub fn explain(halt: Halt, model: &Model) -> Failure {
    match halt {
        Halt::Failed(failure) => failure,
        Halt::Refused(refusal) => refusal.into_failure(model),
    }
}

pub fn endless() -> Failure {
    Failure::permanent(format!(
        "the reply passed the limit of {} MiB without ending. Set max_tokens, or check the server.",
        MAX_REPLY >> 20
    ))
}

struct Body {
    events: Events,
    parser: sse::Parser,
    /// Takes the place of `parser` for Bedrock.
    frames: Option<frames::Parser>,
    /// The bytes so far, while neither the content type nor an event says that they are a stream.
    unframed: Option<Vec<u8>>,
}

impl Body {
    fn new(model: &Model, content_type: &str) -> Self {
        let is = |kind| content_type.contains(kind);
        Self {
            events: Events { decoder: model.api.wire().decoder(), joiner: Joiner::default() },
            parser: if is("ndjson") {
                sse::Parser::of_lines(MAX_REPLY)
            } else {
                sse::Parser::new(MAX_REPLY)
            },
            frames: is("amazon.eventstream").then(frames::Parser::default),
            unframed: (!is("event-stream") && !is("eventstream")).then(Vec::new),
        }
    }

    fn feed(&mut self, chunk: &[u8], draft: &mut Draft) -> Result<Flow, Halt> {
        let (mut input, mut flow) = (chunk, Flow::More);
        while let Some(event) = match &mut self.frames {
            Some(frames) => frames.next(&mut input)?,
            None => self.parser.next(&mut input).map_err(|_| endless())?,
        } {
            self.unframed = None;
            match self.events.decode(&event, draft)? {
                Flow::Done => return Ok(Flow::Done),
                Flow::Working => flow = Flow::Working,
                Flow::More => {}
            }
        }
        if let Some(bytes) = &mut self.unframed {
            bytes.extend_from_slice(chunk);
            if bytes.len() > MAX_REPLY {
                return Err(endless().into());
            }
        }
        Ok(flow)
    }

    fn end(&mut self, draft: &mut Draft) -> Result<(), Halt> {
        if let Some(event) = self.parser.finish() {
            // An event that the end of the body cut in two is no news of its own.
            if serde_json::from_str::<serde::de::IgnoredAny>(&event.data).is_ok()
                || event.data == "[DONE]"
            {
                self.events.decode(&event, draft)?;
            }
        } else if let Some(bytes) = self.unframed.take().filter(|bytes| !bytes.is_empty()) {
            // Some servers ignore `stream`, and some send their errors with status 200.
            let text = String::from_utf8_lossy(&bytes);
            match self.events.decoder.event("", &text, draft) {
                Err(refused @ Halt::Refused(_)) => return Err(refused),
                _ if draft.stop.is_some() => {}
                _ => return Err(not_a_stream(&text).into()),
            }
        }
        Ok(())
    }
}

struct Events {
    decoder: Box<dyn Decoder>,
    joiner: Joiner,
}

impl Events {
    fn decode(&mut self, event: &sse::Event, draft: &mut Draft) -> Result<Flow, Halt> {
        match &*event.name {
            "error" => Err(Halt::Refused(Refusal::of_text(&event.data))),
            "ping" => Ok(self.decoder.ping()),
            "keepalive" => Ok(Flow::More),
            _ if event.data.trim().is_empty() => Ok(Flow::More),
            name => self.decoder.event(name, &self.joiner.mend(&event.data), draft),
        }
    }
}

fn not_a_stream(text: &str) -> Failure {
    let what = if is_web_page(text) { "HTML" } else { "something else" };
    Failure::permanent(format!(
        "expected a model's stream but got {what} ({}). Check the base URL, which often ends in \
         /v1, and any proxy or sign-in page on the way.",
        quote(text)
    ))
}
