//! Model strings, providers and their wire APIs.
//!
//! A [`Model`] says where requests go and with which key. A [`Client`] encodes a provider-neutral
//! history as a request, and decodes the stream into a complete reply or a [`Failure`]. It never
//! returns a partial reply.

mod api;
mod api_error;
mod auth;
mod aws_event_stream;
mod catalog;
mod classify;
mod client;
mod error_text;
mod failure;
mod headers;
mod history_adapter;
mod images;
mod info;
mod names;
mod ollama_window;
mod overrides;
mod params;
mod provider;
mod reply_builder;
mod resolve;
mod setup;
pub mod size;
mod spec;
mod stream;
mod surrogates;
mod truncation;
mod urls;
mod web_search;
mod wire;

pub use api::Api;
pub use client::{Client, ModelClient, OnProgress};
pub use failure::{Failure, FailureKind};
pub use info::ModelInfo;
pub use overrides::Overrides;
pub use provider::{default_of, is_endpoint_variable, is_known_provider};
pub use reply_builder::{Progress, think_tags};
pub use resolve::{Listing, Model, Role, default_model, list_models};
pub use setup::Setup;
pub use stream::read_body;
