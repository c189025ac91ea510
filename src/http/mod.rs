//! HTTP for everything that talks to a server.

/// Connection pools, built on first use. Clones share them.
#[derive(Clone, Default)]
pub struct Http {}
