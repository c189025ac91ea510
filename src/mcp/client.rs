//! The client of one server for a whole session. It connects on first use, and reconnects if the
//! connection is lost. A call is never retried, since the server may have acted on it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::time::timeout;

use super::config::Server;
use super::connection::Connection;
use crate::http::Http;
use crate::protocol::{ErrorContext, Result};
use crate::workspace::Workspace;

pub(super) struct ServerClient {
    pub server: Server,
    http: Http,
    /// Locked while connecting, so that concurrent calls start only one process.
    current: tokio::sync::Mutex<Option<Arc<Connection>>>,
    changes: Arc<AtomicU64>,
    warnings: Mutex<Warnings>,
}

#[derive(Default)]
struct Warnings {
    waiting: Vec<String>,
    /// Warnings already reported, so that listing the tools again does not repeat them.
    given: HashSet<String>,
}

impl ServerClient {
    pub fn new(server: Server, http: Http) -> Self {
        let (current, changes, warnings) = Default::default();
        Self { server, http, current, changes, warnings }
    }

    pub fn name(&self) -> &str {
        &self.server.name
    }

    /// A counter that increases whenever the server's tools or resources may have changed.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    pub fn warn(&self, predicate: &str) {
        let warning = format!("MCP server {:?} {predicate}", self.name());
        let mut warnings = self.warnings.lock();
        if warnings.given.insert(warning.clone()) {
            warnings.waiting.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock().waiting)
    }

    pub async fn connection(&self, workspace: &Workspace) -> Result<Arc<Connection>> {
        let mut current = self.current.lock().await;
        let lost = match &*current {
            Some(connection) if !connection.has_ended() => return Ok(connection.clone()),
            Some(ended) => Some(ended.explain(ServiceError::TransportClosed).await),
            None => None,
        };
        let mut server = self.server.clone();
        for name in server.transport.fill_variables(&workspace.env) {
            self.warn(&format!("uses the variable {name}, which is not set, so it reads as empty"));
        }
        let opened = Connection::open(&server, &self.changes, &self.http, workspace).await?;
        if let Some(cause) = lost {
            self.warn(&format!("is connected again, after {cause}"));
        }
        self.changes.fetch_add(1, Ordering::Relaxed);
        Ok(current.insert(Arc::new(opened)).clone())
    }

    /// One request for a tool, with its failure worded for the model. Dropping the future tells
    /// the server to cancel.
    pub async fn ask<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        workspace: &Workspace,
        request: impl FnOnce(Peer<RoleClient>) -> F,
    ) -> Result<T> {
        let failed = format!("MCP server {:?} failed", self.name());
        let connection = self.connection(workspace).await.context(&failed)?;
        let limit = self.server.call_timeout;
        let cause = match timeout(limit, request(connection.peer.clone())).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => connection.explain(error).await,
            Err(_) => {
                format!("the call was cancelled after {} ms without an answer", limit.as_millis())
            }
        };
        Err(cause).context(failed)
    }

    pub async fn close(&self) {
        if let Some(connection) = self.current.lock().await.take() {
            connection.close().await;
        }
    }
}
