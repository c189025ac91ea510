//! Reads a response body into a [`ReplyBuilder`], enforcing the idle timeout and the size limits.

use std::time::Duration;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio::time::{Instant, timeout, timeout_at};

use super::aws_event_stream;
use super::failure::{Failure, MAX_REPLY_BYTES, is_web_page, quote};
use super::reply_builder::{Progress, ReplyBuilder};
use super::resolve::Model;
use super::surrogates::SurrogateJoiner;
use super::wire::{self, Decoder, Flow, StreamError};
use crate::http;
use crate::http::sse::{self, Event};
use crate::protocol::Reply;

/// Framing makes a stream up to a hundred times as long as its reply.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// While pings show that the model is working, the idle timeout may be extended up to this factor.
const PINGED_IDLE_FACTOR: u32 = 6;
/// How long to wait for the usage event after the reply is complete.
const USAGE_WAIT: Duration = Duration::from_secs(5);
/// How long to wait for the end of the body, without which the connection cannot be used again.
const DRAIN_WAIT: Duration = Duration::from_millis(100);

pub fn idle_timeout(idle: Duration) -> Failure {
    Failure::transient(format!(
        "the model sent nothing for {} s. If it is only slow, raise GITAGENT_IDLE_TIMEOUT.",
        idle.as_millis() as f64 / 1e3
    ))
}

/// On success the stream is over, and `builder.stop` says whether the reply is complete.
pub async fn read(
    mut response: Response,
    model: &Model,
    idle: Duration,
    builder: &mut ReplyBuilder<'_>,
) -> Result<(), StreamError> {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let mut body = Body::new(model, content_type.unwrap_or_default());
    let mut last_progress = Instant::now();
    let mut deadline = last_progress + idle;
    let mut received = 0;
    loop {
        let chunk = match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(Some(chunk))) => chunk,
            Ok(Ok(None)) => return body.end(builder),
            _ if builder.stop.is_some() => return Ok(()),
            Ok(Err(error)) => {
                let cause = http::root_cause(&error);
                return Err(Failure::transient(format!("the stream broke off: {cause}.")).into());
            }
            Err(_) => return Err(idle_timeout(deadline - last_progress).into()),
        };
        let (size, stop) = (builder.size(), builder.stop);
        let flow = body.feed(&chunk, builder)?;
        if flow == Flow::Done {
            // A server that keeps the body open costs only this wait and the connection.
            timeout(DRAIN_WAIT, http::read_up_to(&mut response, 4096)).await.ok();
            return Ok(());
        }
        received += chunk.len();
        if builder.size() > MAX_REPLY_BYTES || received > MAX_STREAM_BYTES {
            return Err(Failure::reply_too_long().into());
        }
        let now = Instant::now();
        if (size, stop) != (builder.size(), builder.stop) {
            last_progress = now;
            deadline = now + if builder.stop.is_some() { idle.min(USAGE_WAIT) } else { idle };
        } else if flow == Flow::Working {
            deadline = (now + idle).min(last_progress + idle * PINGED_IDLE_FACTOR);
        }
        if now >= deadline {
            // `timeout_at` never fires while chunks keep arriving, so check the deadline here too.
            return builder
                .stop
                .map(drop)
                .ok_or_else(|| idle_timeout(deadline - last_progress).into());
        }
    }
}

/// Decodes a response body that is already in memory, with no network or timeouts. Used by the
/// fuzzer.
pub fn read_body<'a>(
    model: &Model,
    content_type: &str,
    chunks: impl Iterator<Item = &'a [u8]>,
) -> Result<Reply, Failure> {
    let mut ignore = |_: Progress<'_>| {};
    let (mut body, mut builder) = (Body::new(model, content_type), ReplyBuilder::new(&mut ignore));
    let last = chunks
        .map(|chunk| body.feed(chunk, &mut builder))
        .find(|flow| !matches!(flow, Ok(Flow::More | Flow::Working)));
    last.map_or_else(|| body.end(&mut builder), |flow| flow.map(drop))
        .map_err(|error| error.into_failure(model))?;
    builder.finish(&model.info, &[])
}

struct Body {
    parser: sse::Parser,
    /// Takes the place of `parser` for Bedrock.
    frames: Option<aws_event_stream::Parser>,
    joiner: SurrogateJoiner,
    decoder: Box<dyn Decoder>,
    /// The raw body, buffered until the content type or an event shows that it is a stream.
    raw_body: Option<Vec<u8>>,
}

impl Body {
    fn new(model: &Model, content_type: &str) -> Self {
        let is = |kind| content_type.contains(kind);
        let new_parser = if is("ndjson") { sse::Parser::of_lines } else { sse::Parser::new };
        Self {
            parser: new_parser(MAX_REPLY_BYTES),
            frames: is("amazon.eventstream").then(aws_event_stream::Parser::default),
            joiner: SurrogateJoiner::default(),
            decoder: wire::format_of(model.api).decoder(),
            raw_body: (!is("event-stream") && !is("eventstream")).then(Vec::new),
        }
    }

    fn feed(&mut self, chunk: &[u8], builder: &mut ReplyBuilder) -> Result<Flow, StreamError> {
        let (mut input, mut flow) = (chunk, Flow::More);
        while let Some(event) = match &mut self.frames {
            Some(frames) => frames.next(&mut input)?,
            None => self.parser.next(&mut input).map_err(|_| Failure::reply_too_long())?,
        } {
            self.raw_body = None;
            match self.decode(event, builder)? {
                Flow::Done => return Ok(Flow::Done),
                Flow::Working => flow = Flow::Working,
                Flow::More => {}
            }
        }
        if let Some(bytes) = &mut self.raw_body {
            bytes.extend_from_slice(chunk);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(Failure::reply_too_long().into());
            }
        }
        Ok(flow)
    }

    fn end(&mut self, builder: &mut ReplyBuilder) -> Result<(), StreamError> {
        if let Some(event) = self.parser.finish() {
            // Ignore a truncated last event. The missing stop reason already reports the broken
            // stream.
            if serde_json::from_str::<serde::de::IgnoredAny>(&event.data).is_ok()
                || event.data == "[DONE]"
            {
                self.decode(event, builder)?;
            }
        } else if let Some(bytes) = self.raw_body.take().filter(|bytes| !bytes.is_empty()) {
            // Some servers ignore `stream`, and some send their errors with status 200.
            let whole = Event { name: String::new(), data: String::from_utf8_lossy(&bytes).into() };
            match self.decoder.event(&whole, builder) {
                Err(error @ StreamError::Api(_)) => return Err(error),
                _ if builder.stop.is_some() => {}
                _ => return Err(not_a_stream(&whole.data).into()),
            }
        }
        Ok(())
    }

    fn decode(&mut self, event: Event, builder: &mut ReplyBuilder) -> Result<Flow, StreamError> {
        match event.name.as_str() {
            "error" => Err(StreamError::reported(&event.data)),
            "ping" => Ok(self.decoder.ping()),
            "keepalive" => Ok(Flow::More),
            _ if event.data.trim().is_empty() => Ok(Flow::More),
            _ => {
                let data = self.joiner.repair(event.data);
                self.decoder.event(&Event { data, ..event }, builder)
            }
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
