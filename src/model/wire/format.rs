//! The interface that each wire API implements.

use url::Url;

use super::body::{CacheMark, RequestBody};
use crate::model::api_error::ApiError;
use crate::model::failure::Failure;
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
    fn event(
        &mut self,
        name: &str,
        data: &str,
        builder: &mut ReplyBuilder,
    ) -> Result<Flow, StreamError>;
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

impl From<Failure> for StreamError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}
