//! Model strings, providers and their wire APIs.
//!
//! A [`Model`] says where requests go and with which key. A [`Client`] turns a provider-neutral
//! history into one request and its stream into one whole reply, or a [`Failure`] named by its
//! remedy. It never returns part of an answer.

mod auth;
mod catalog;
mod client;
mod cut_prompt;
mod draft;
mod failure;
mod frames;
mod handover;
mod headers;
mod images;
mod info;
mod ollama;
mod params;
mod provider;
mod resolve;
pub mod size;
mod spec;
mod stream;
mod surrogates;
mod wire;
mod wording;

pub use client::{Client, Progress, Setup};
pub use failure::{Failure, FailureKind};
pub use info::{ModelInfo, Price};
pub use provider::{default_of, is_endpoint_variable};
pub use resolve::{Listing, MissingKey, Model, NoProvider, Role, default_model, list_models};
pub use spec::ResolveError;
pub use stream::read_body;
