//! The Gitagent runtime. `ARCHITECTURE.md` gives the layers and the life of a query.

pub mod acp;
pub mod agent;
pub mod chat;
pub mod cli;
pub mod env;
pub mod eval;
pub mod files;
pub mod folders;
pub mod git;
pub mod hooks;
pub mod host;
pub mod http;
pub mod install;
pub mod journal;
pub mod mcp;
pub mod mcp_server;
pub mod memory;
pub mod model;
pub mod observe;
pub mod policy;
pub mod process;
pub mod protocol;
pub mod remote;
pub mod sandbox;
pub mod schedule;
pub mod service;
pub mod session;
pub mod snapshot;
pub mod source;
pub mod store;
pub mod tools;
#[cfg(test)]
mod typescript;
pub mod workflow;
pub mod workspace;
