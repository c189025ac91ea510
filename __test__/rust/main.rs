//! The runtime's tests: one binary, since each extra one is another link.

mod audit;
mod circles;
mod embedding;
mod eval;
mod expression;
mod fetch;
mod fuzz;
mod journal_fold;
mod journal_tree;
mod layers;
mod mcp;
mod model;
mod properties;
#[cfg(target_os = "linux")]
mod sandbox;
mod schedule;
mod schema;
mod search;
mod session;
mod shell;
mod snapshot;
mod source;
mod support;
mod telemetry;
mod windows_lookup;
mod yaml_edit;
