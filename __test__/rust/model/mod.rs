//! The model layer, against a scripted server on loopback.

mod chat;
mod cloud;
mod constraints;
mod failures;
mod handover;
mod live;
mod network;
mod recordings;
mod requests;
mod scripts;
pub mod server;
mod sse;
mod streams;
mod strings;
mod talk;
