//! The interface that each wire API implements.

use serde_json::Value;
use url::Url;

use super::body::{CacheMark, RequestBody, without_nulls};
use crate::http::sse::Event;
use crate::model::api_error::ApiError;
use crate::model::failure::Failure;
use crate::model::overrides::merge;
use crate::model::params::Params;
use crate::model::reply_builder::ReplyBuilder;
use crate::model::resolve::Model;
use crate::model::setup::Setup;
use crate::protocol::Item;

pub struct RequestContext<'a> {
    pub model: &'a Model,
    pub params: &'a Params,
    pub setup: &'a Setup,
}

impl RequestContext<'_> {
    /// Starts a body from `head`, which has every field but the history, and the user's options.
    pub fn body(&self, head: Value, history_field: &str) -> RequestBody {
        let mut head = without_nulls(head);
        self.setup.overrides_for(self.model).for_each(|it| merge(&mut head, &it.body));
        RequestBody::new(head, history_field)
    }

    /// `tools`, followed by `search` if the provider's web search is offered.
    pub fn with_search(&self, tools: Option<Vec<Value>>, search: Value) -> Option<Vec<Value>> {
        match self.params.searches {
            true => Some(tools.into_iter().flatten().chain([search]).collect()),
            false => tools,
        }
    }

    /// `None` when it is blank, which servers refuse.
    pub fn system(&self) -> Option<&str> {
        Some(&*self.setup.system).filter(|text| !text.trim().is_empty())
    }
}

pub trait WireFormat: Sync {
    fn url(&self, model: &Model, base: Url) -> Url;
    /// Builds the part of the request body that precedes the history.
    fn start(&self, context: &RequestContext) -> RequestBody;
    /// Appends one history item, which `HistoryAdapter` has already adapted.
    fn encode(&self, context: &RequestContext, item: Item, body: &mut RequestBody);
    /// The marker that enables prompt caching, for APIs that need one.
    fn cache_mark(&self) -> Option<CacheMark> {
        None
    }
    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Reads the events of one reply.
pub trait Decoder: Send {
    fn event(&mut self, event: &Event, builder: &mut ReplyBuilder) -> Result<Flow, StreamError>;
    /// What a `ping` event means at this point of the reply.
    fn ping(&self) -> Flow {
        Flow::More
    }
}

#[derive(PartialEq)]
pub enum Flow {
    More,
    /// No new content, but the model is known to be still generating.
    Working,
    Done,
}

pub enum StreamError {
    Api(ApiError),
    Failed(Failure),
}

impl StreamError {
    /// `json` is an error that the server sent as an event.
    pub fn reported(json: &str) -> Self {
        Self::Api(ApiError::from_text(json))
    }

    pub fn into_failure(self, model: &Model) -> Failure {
        match self {
            Self::Api(error) => error.into_failure(model),
            Self::Failed(failure) => failure,
        }
    }
}

impl From<Failure> for StreamError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}
