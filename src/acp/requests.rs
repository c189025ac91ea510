//! Answers an editor's requests, and keeps the sessions that it has open.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ClientCapabilities, ClientRequest, Error, ListSessionsResponse, LoadSessionResponse, McpServer,
    NewSessionResponse, PromptRequest, PromptResponse, SessionConfigOptionValue, SessionId,
    SessionInfo, SetSessionConfigOptionResponse,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use super::session::Session;
use super::{Connection, content, error_of, handshake, settings};
use crate::files::off_thread;
use crate::journal::Kind;
use crate::model;
use crate::policy::Approver;
use crate::protocol::{self, ErrorKind, bail};
use crate::service::{Service, Which};
use crate::session::{Options, Services};

pub(super) struct Server {
    options: Options,
    services: Services,
    client: Mutex<ClientCapabilities>,
    sessions: Mutex<HashMap<SessionId, Arc<Session>>>,
    /// Cancelled when the editor has left.
    stop: CancellationToken,
    /// Read by each request that opens or closes a session, so that `close` can wait for them.
    opening: RwLock<()>,
}

impl Server {
    pub fn new(options: Options, services: Services) -> Self {
        let (client, sessions, stop, opening) = Default::default();
        Self { options, services, client, sessions, stop, opening }
    }

    /// Returns at once, since no other message is read until it does.
    pub fn receive(
        self: Arc<Self>,
        request: ClientRequest,
        responder: Responder,
        connection: Connection,
    ) {
        match &request {
            ClientRequest::InitializeRequest(it) => {
                *self.client.lock() = it.client_capabilities.clone()
            }
            ClientRequest::PromptRequest(it) => return self.prompt(it, responder),
            _ => {}
        }
        tokio::spawn(async move {
            let mut opened = None;
            let answer = Box::pin(self.answer(request, connection, &mut opened)).await;
            // An editor that has left needs no answer.
            responder.respond_with_result(answer.map_err(Into::into)).ok();
            // Editors drop the updates of a session that they have not been told of.
            opened.inspect(|session| session.announce());
        });
    }

    pub fn cancel(&self, id: &SessionId) {
        self.session(id).iter().for_each(|session| session.cancel());
    }

    /// Waits until each session's children are gone.
    pub async fn close(&self) {
        self.stop.cancel();
        let _none_is_opening = self.opening.write().await;
        let sessions = std::mem::take(&mut *self.sessions.lock());
        join_all(sessions.values().map(|session| session.close())).await;
    }

    fn prompt(&self, request: &PromptRequest, responder: Responder) {
        // The turn is taken now, so that a cancel which follows at once finds it.
        let turn = self.session(&request.session_id).and_then(|session| {
            let prompt = content::prompt(&request.prompt).map_err(error_of)?;
            Ok((session.next_turn(), session, prompt))
        });
        tokio::spawn(async move {
            let withdrawn = responder.cancellation();
            let answer = async {
                let (cancel, session, prompt) = turn?;
                let cancelled = cancel.run_until_cancelled(withdrawn.cancelled());
                Ok(json!(PromptResponse::new(session.prompt(prompt, cancelled).await?)))
            };
            let answer = answer.await;
            responder.respond_with_result(answer).ok();
        });
    }

    async fn answer(
        &self,
        request: ClientRequest,
        connection: Connection,
        opened: &mut Option<Arc<Session>>,
    ) -> Result<Value, Error> {
        let state = |session: &Session| {
            let settings = session.settings.lock();
            LoadSessionResponse::new().modes(settings.modes()).config_options(settings.options())
        };
        Ok(match request {
            ClientRequest::InitializeRequest(it) => {
                json!(handshake::answer(&it.client_capabilities, &*self.services.host).await)
            }
            ClientRequest::AuthenticateRequest(it) => {
                self.check_key(&it.method_id.0).await.map(|()| json!({}))?
            }
            ClientRequest::NewSessionRequest(it) => {
                let session =
                    opened.insert(self.open(None, it.cwd, &it.mcp_servers, connection).await?);
                let LoadSessionResponse { modes, config_options, .. } = state(session);
                json!(
                    NewSessionResponse::new(session.id.clone())
                        .modes(modes)
                        .config_options(config_options)
                )
            }
            ClientRequest::LoadSessionRequest(it) => {
                let (id, cwd) = (it.session_id.to_string(), Some(it.cwd.clone()));
                let session =
                    self.open(Some(it.session_id), it.cwd, &it.mcp_servers, connection).await?;
                session.replay(self.with_service(cwd, move |it| it.session_messages(&id)).await?);
                json!(state(opened.insert(session)))
            }
            ClientRequest::ResumeSessionRequest(it) => {
                let session =
                    self.open(Some(it.session_id), it.cwd, &it.mcp_servers, connection).await?;
                json!(state(opened.insert(session)))
            }
            ClientRequest::ListSessionsRequest(it) => {
                json!(ListSessionsResponse::new(self.list(it.cwd).await?))
            }
            ClientRequest::CloseSessionRequest(it) => {
                let _closing = self.opening.read().await;
                self.end(&it.session_id)
                    .await
                    .ok_or_else(|| Error::session_not_found(it.session_id))?;
                json!({})
            }
            ClientRequest::DeleteSessionRequest(it) => {
                self.delete(it.session_id).await.map(|()| json!({}))?
            }
            ClientRequest::SetSessionModeRequest(it) => {
                self.session(&it.session_id)?.set(settings::MODE, &it.mode_id.0).await?;
                json!({})
            }
            ClientRequest::SetSessionConfigOptionRequest(it) => {
                let SessionConfigOptionValue::ValueId { value } = it.value else {
                    return Err(Error::invalid_params().data("No option is a boolean"));
                };
                let session = self.session(&it.session_id)?;
                session.set(&it.config_id.0, &value.0).await?;
                json!(SetSessionConfigOptionResponse::new(session.settings.lock().options()))
            }
            _ => return Err(Error::method_not_found()),
        })
    }

    fn session(&self, id: &SessionId) -> Result<Arc<Session>, Error> {
        self.sessions.lock().get(id).cloned().ok_or_else(|| Error::session_not_found(id.clone()))
    }

    async fn open(
        &self,
        resume: Option<SessionId>,
        cwd: PathBuf,
        servers: &[McpServer],
        connection: Connection,
    ) -> Result<Arc<Session>, Error> {
        let _opening = self.opening.read().await;
        let models = self.with_service(Some(cwd.clone()), |it| Ok(it.models())).await?;
        if let Some(id) = &resume {
            // An editor loads a session again when its user goes back to it.
            self.end(id).await;
        }
        let client = self.client.lock().clone();
        let options = Options {
            cwd: Some(cwd),
            resume: resume.map(|id| id.to_string()),
            mcp_servers: content::mcp_servers(servers),
            approver: Approver::Person,
            shows_questions: client.elicitation.as_ref().is_some_and(|it| it.form.is_some()),
            ..self.options.clone()
        };
        let opening =
            Session::open(options, &self.services, connection, client, models, &self.stop);
        let session = Arc::new(opening.await.map_err(error_of)?);
        self.sessions.lock().insert(session.id.clone(), session.clone());
        Ok(session)
    }

    /// Gives the session, if it was open.
    async fn end(&self, id: &SessionId) -> Option<Arc<Session>> {
        let session = self.sessions.lock().remove(id)?;
        session.close().await;
        Some(session)
    }

    /// Without a folder, the sessions of every workspace. Those that never had a prompt are left out.
    async fn list(&self, cwd: Option<PathBuf>) -> Result<Vec<SessionInfo>, Error> {
        let all = cwd.is_none();
        let stored = self.with_service(cwd.clone(), move |service| match service.sessions(all) {
            // The home agent is only made by its first session.
            Err(error) if error.kind == ErrorKind::NotFound => Ok(Vec::new()),
            sessions => sessions,
        });
        let listed =
            stored.await?.into_iter().filter(|it| it.kind == Kind::User && it.title.is_some());
        let info = listed.map(|it| {
            // Editors compare it with their own spelling of the folder.
            let cwd = cwd.clone().unwrap_or(it.workspace.into());
            SessionInfo::new(it.id.to_string(), cwd).title(it.title).updated_at(it.updated_at)
        });
        Ok(info.collect())
    }

    async fn delete(&self, id: SessionId) -> Result<(), Error> {
        let _closing = self.opening.read().await;
        let cwd = self.end(&id).await.map(|session| session.cwd.clone());
        let delete = move |service: &Service| {
            let found = service.find_to_delete(&Which::Named(id.to_string()))?;
            let deleted = service.delete_sessions(found);
            if !deleted.spared.is_empty() {
                bail!(Conflict, "The session has gone on meanwhile, so it was not deleted.");
            }
            deleted.failures.into_iter().next().map_or(Ok(()), |cause| Err(cause.into()))
        };
        self.with_service(cwd, delete).await
    }

    async fn check_key(&self, method: &str) -> Result<(), Error> {
        if method != handshake::SAVED_KEY {
            return Err(Error::invalid_params().data(format!("There is no method {method}")));
        }
        let is_given = self.options.model.is_some();
        let check = move |service: &Service| match is_given
            || service.info().is_ok_and(|it| it.model.is_some())
        {
            // The session will say whether that model needs a key.
            true => Ok(()),
            false => model::default_model(&service.env).map(drop),
        };
        self.with_service(None, check).await
    }

    /// For the agent that works in `cwd`, or else in the folder where the editor started us.
    async fn with_service<T: Send + 'static>(
        &self,
        cwd: Option<PathBuf>,
        request: impl FnOnce(&Service) -> protocol::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let (options, env) = (Options { cwd, ..self.options.clone() }, self.services.env.clone());
        let answer = off_thread(move || {
            if options.cwd.as_ref().is_some_and(|cwd| !cwd.is_absolute()) {
                bail!(Usage, "cwd must be an absolute path");
            }
            request(&Service::of_session(&options, &env)?)
        });
        answer.await.map_err(|error| error_of(error.kind.error(error.text(self.services.wording))))
    }
}
