//! The client of one server for a whole session. It connects on first use, and reconnects if the
//! connection is lost. A call is never retried, since the server may have acted on it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use rmcp::ServiceError;
use rmcp::model::ProgressToken;
use tokio::time::{Instant, timeout};

use super::connection::{Connection, Requester, Target};
use super::elicitation::Person;
use super::link::{Link, OnProgress};
use super::negotiation;
use super::server::Server;
use crate::env::Env;
use crate::http::Http;
use crate::protocol::{ErrorContext, Result};
use crate::workspace::Workspace;

pub(super) struct ServerClient {
    pub server: Server,
    http: Http,
    /// Locked while connecting, so that concurrent calls start only one process.
    current: tokio::sync::Mutex<Option<Arc<Connection>>>,
    pub link: Arc<Link>,
    warnings: Mutex<Warnings>,
}

#[derive(Default)]
struct Warnings {
    waiting: Vec<String>,
    /// Warnings already reported, so that listing the tools again does not repeat them.
    given: HashSet<String>,
}

impl ServerClient {
    pub fn new(server: Server, http: Http, person: Option<Arc<Person>>) -> Self {
        let (current, warnings) = Default::default();
        Self { server, http, current, link: Arc::new(Link { person, ..Link::default() }), warnings }
    }

    pub fn name(&self) -> &str {
        &self.server.name
    }

    /// A counter that increases whenever the server's lists may have changed.
    pub fn changes(&self) -> u64 {
        self.link.changes.load(Ordering::Relaxed)
    }

    pub fn warn(&self, predicate: &str) {
        let warning = format!("MCP server {:?} {predicate}", self.name());
        let mut warnings = self.warnings.lock();
        if warnings.given.insert(warning.clone()) {
            warnings.waiting.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        if self.link.has_declined.load(Ordering::Relaxed) {
            self.warn("asked a question, which was declined since nobody could answer it");
        }
        std::mem::take(&mut self.warnings.lock().waiting)
    }

    pub fn filled_in(&self, env: &Env) -> Server {
        let mut server = self.server.clone();
        for name in server.fill_variables(env) {
            self.warn(&format!("uses the variable {name}, which is not set, so it reads as empty"));
        }
        server
    }

    pub async fn connection(&self, workspace: &Workspace) -> Result<Arc<Connection>> {
        let mut current = self.current.lock().await;
        let lost = match &*current {
            Some(connection) if !connection.has_ended() => return Ok(connection.clone()),
            Some(ended) => Some(ended.explain(ServiceError::TransportClosed).await),
            None => None,
        };
        let (server, link, http) = (&self.filled_in(&workspace.env), &self.link, &self.http);
        let deadline = Instant::now() + server.timeout;
        let target = Target { server, link, http, workspace, deadline };
        let opened = Box::pin(negotiation::connect(&target)).await?;
        if let Some(cause) = lost {
            self.warn(&format!("is connected again, after {cause}"));
        }
        self.link.note_change();
        Ok(current.insert(Arc::new(opened)).clone())
    }

    /// One request, with its failure worded for the model. Dropping the future tells
    /// the server to cancel.
    pub async fn ask<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        workspace: &Workspace,
        request: impl FnOnce(Requester) -> F,
    ) -> Result<T> {
        self.ask_with_progress(workspace, Box::new(|_| {}), |server, _| request(server)).await
    }

    /// `request` has to send the token that it is given.
    pub async fn ask_with_progress<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        workspace: &Workspace,
        on_progress: OnProgress,
        request: impl FnOnce(Requester, ProgressToken) -> F,
    ) -> Result<T> {
        let failed = format!("MCP server {:?} failed", self.name());
        let connection = self.connection(workspace).await.context(&failed)?;
        let limit = self.server.call_timeout;
        let waiting = self.link.wait(on_progress);
        let answer = request(connection.requester().await, waiting.token.clone());
        let cause = match timeout(limit, answer).await {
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
