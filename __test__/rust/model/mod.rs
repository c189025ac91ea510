//! The model layer, against a scripted server on loopback.

mod chat;
#[allow(dead_code)]
pub mod server;
mod talk;
