//! The one engine. A client starts a session, sends it [`Command`]s and hears [`Event`]s; the SDK
//! and the command line are two such clients. Every session ends with one `Event::Closed`.

mod answer;
mod approval;
mod briefing;
mod call;
mod changes;
mod compact;
mod controls;
mod delegate;
mod equip;
mod errand;
mod handle;
mod inspect;
mod load;
mod models;
mod open;
mod options;
mod outlet;
mod output;
mod prepare;
mod record;
mod repo;
mod resume;
mod rewind;
mod scribe;
mod servers;
mod settle;
mod trust;
mod turnstile;

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use errand::errand;
pub use handle::{Command, Event, Handle, Loaded, Outcome, Sink};
pub use options::{Options, OutputFormat};
pub use output::parse_json_answer;
pub use repo::{LocalStep, local_step};
pub use rewind::{Rewinder, Target};
pub use settle::{Settled, settle};
pub use turnstile::Turnstile;

use crate::agent::Agent;
use crate::env::Env;
use crate::git::Provenance;
use crate::hooks::{HookEvent, Hooks, Refusal};
use crate::host::Host;
use crate::http::Http;
use crate::journal::Entry;
use crate::observe::telemetry::{Telemetry, Trace};
use crate::policy::Policy;
use crate::protocol::{Message, Prompt, Subtype};
use crate::sandbox::Place;
use crate::tools::Toolbox;
use crate::workspace::Workspace;
use handle::Inbox;
use outlet::Outlet;
use record::Recorder;

/// After an abort, how long the hooks of the session's end may take.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// What a session gets from the program that runs it.
#[derive(Clone)]
pub struct Services {
    pub env: Env,
    pub http: Http,
    pub turnstile: Turnstile,
    pub host: Arc<dyn Host>,
    pub telemetry: Option<Telemetry>,
}

/// Starts a session on the current tokio runtime. It runs whether or not anyone listens.
pub fn start(mut options: Options, mut services: Services, sink: Sink) -> Handle {
    options.heed_settled_trust(&services.env);
    let (handle, mut inbox) =
        Handle::new(options.parent.as_ref().map(|parent| parent.heritage.costs.clone()));
    let (telemetry, parent) = (services.telemetry.as_ref(), options.parent_span.as_ref());
    let trace = Trace::start(telemetry, parent, &services.env, inbox.costs());
    let outlet = Outlet::new(sink, trace, &options, &services, inbox.abort().clone());
    tokio::spawn(async move {
        let mut clone = None;
        let run = async {
            if let Err(cause) = options.check_names(&outlet) {
                return outlet.error(&cause, None);
            }
            let entered = repo::enter(&mut options, &mut services.env, &outlet, inbox.abort());
            if let Err(cause) = entered.await {
                return outlet.error(&cause, None);
            }
            clone = options.cloned.clone().filter(|_| options.parent.is_none());
            // Boxed, so that a session holds the memory of only the stage that it is in.
            match Box::pin(open::open(options, services, outlet.clone(), &inbox)).await {
                Ok(Some(session)) => session.run(&mut inbox).await,
                Ok(None) => {}
                Err(cause) => outlet.error(&cause, None),
            }
        };
        if let Err(panic) = AssertUnwindSafe(run).catch_unwind().await {
            outlet.error(&describe_panic(&*panic), None);
        }
        if let Some(clone) = clone {
            clone.leave(&outlet).await;
        }
        outlet.trace().end();
        outlet.event(Event::Closed);
    });
    handle
}

pub fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown");
    format!("Internal error, which is a bug in Gitagent: {cause}")
}

struct Session {
    id: String,
    agent: Arc<Agent>,
    briefing: briefing::Briefing,
    stage: Stage,
    /// Held back until `session_start`, which is always first.
    notices: Vec<Message>,
    outlet: Outlet,
    recorder: Recorder,
    models: models::Models,
    gauge: compact::Gauge,
    toolbox: Toolbox,
    servers: Option<servers::Servers>,
    hooks: Arc<Hooks>,
    policy: Policy,
    /// Set if the agent has sub-agents.
    heritage: Option<Arc<delegate::Heritage>>,
    workspace: Arc<Workspace>,
    /// False for a sub-agent, which works in its parent's.
    owns_workspace: bool,
    place: Option<Place>,
    repo: Option<Arc<repo::Repo>>,
    host: Arc<dyn Host>,
    output: Option<output::Structured>,
    max_turns: u32,
    budget_usd: Option<f64>,
    /// Model replies so far, over all prompts.
    turn: u64,
}

#[derive(PartialEq)]
enum Stage {
    Opened,
    /// Stopped at the door: the refusal is all that the client hears.
    Refused,
    Started,
}

impl Session {
    async fn run(mut self: Box<Self>, inbox: &mut Inbox) {
        if let Err(panic) = AssertUnwindSafe(self.serve(inbox)).catch_unwind().await {
            self.fail(&describe_panic(&*panic));
        }
        Box::pin(self.close(inbox.abort())).await;
    }

    async fn serve(&mut self, inbox: &mut Inbox) {
        if self.gate(HookEvent::SessionStart, "Session", inbox.abort()).await.is_err() {
            return;
        }
        self.outlet.event(Event::Idle(Outcome::Ready));
        while let Some((command, cancel)) = inbox.next().await {
            let outcome = match command {
                Command::Prompt { prompt, echo } => self.prompt(prompt, echo, inbox, &cancel).await,
                Command::Call { name, args } => self.call_directly(name, args, &cancel).await,
                Command::Continue => self.answer(inbox, &cancel).await,
                Command::SwitchModel(spec) => self.switch_model(&spec),
                Command::Compact => self.compact_on_request(&cancel).await,
                Command::Clear => self.clear(),
                Command::Start => {
                    self.announce();
                    Outcome::Ready
                }
                Command::Diff
                | Command::ListPrompts
                | Command::PlanRewind(_)
                | Command::Rewind(_) => self.look_back(command).await,
                Command::End { error: Some(cause) } => return self.fail(&cause),
                _ => return,
            };
            self.recorder.end_prompt().await;
            self.outlet.event(Event::Idle(outcome));
        }
    }

    async fn prompt(
        &mut self,
        prompt: Prompt,
        echo: bool,
        inbox: &Inbox,
        cancel: &CancellationToken,
    ) -> Outcome {
        if let Err(cause) = crate::protocol::check_message_size(&prompt.content, &prompt.images) {
            self.fail(&cause);
            return Outcome::Failed;
        }
        if echo {
            self.outlet.say(Message::User(prompt.clone()));
        }
        if prompt.content.trim().is_empty() && prompt.images.is_empty() {
            self.fail("The prompt is empty");
            return Outcome::Failed;
        }
        if let Err(outcome) =
            self.gate(HookEvent::PreQuery { prompt: &prompt.content }, "Query", cancel).await
        {
            return outcome;
        }
        self.heritage.iter().for_each(|heritage| heritage.hear(&prompt.content));
        let content = match self
            .agent
            .library
            .expand(prompt.content, |file| self.workspace.check_host_read(file))
        {
            Ok(content) => content,
            Err(cause) => {
                self.fail(&cause);
                return Outcome::Failed;
            }
        };
        if self.turn > 0 {
            cancel.run_until_cancelled(self.workspace.refresh_secrets()).await;
        }
        self.announce();
        self.recorder.note_commit(&self.workspace);
        self.recorder.record(Entry::Prompt(Prompt { content, ..prompt }));
        self.models.return_to_preferred();
        self.answer(inbox, cancel).await
    }

    /// Asks the hooks about a session or a prompt, and reports a refusal.
    async fn gate(
        &mut self,
        event: HookEvent<'_>,
        what: &str,
        cancel: &CancellationToken,
    ) -> Result<(), Outcome> {
        let judged = cancel.run_until_cancelled(self.hooks.gate(event)).await;
        self.passed(judged, what)
    }

    /// `judged` is `None` if the wait was cancelled.
    fn passed<T>(&mut self, judged: Option<Result<T, Refusal>>, what: &str) -> Result<T, Outcome> {
        match judged {
            None => Err(Outcome::Interrupted),
            Some(Ok(passed)) => Ok(passed),
            Some(Err(Refusal::Failed(cause))) => {
                self.fail(&cause);
                Err(Outcome::Blocked)
            }
            Some(Err(Refusal::Blocked(reason))) => {
                self.mark_refused();
                self.outlet.system(
                    Subtype::HookBlocked,
                    &format!("{what} blocked by hook: {reason}"),
                    None,
                );
                Err(Outcome::Blocked)
            }
        }
    }

    fn announce(&mut self) {
        if std::mem::replace(&mut self.stage, Stage::Started) != Stage::Started {
            self.say_boundary(Subtype::SessionStart, "started");
            self.notices.drain(..).for_each(|notice| self.outlet.say(notice));
            self.outlet.release_warnings();
        }
    }

    fn provenance(&self) -> Provenance {
        Provenance {
            session: self.id.clone(),
            model: self.models.current().label(),
            turn: self.turn,
        }
    }

    fn note_turn(&self) {
        if let Some(place) = self.place.as_ref().filter(|_| self.owns_workspace) {
            place.note_turn(|| self.provenance());
        }
        self.hooks
            .agent
            .iter()
            .for_each(|hooks| hooks.note_turn(self.models.current().label(), self.turn));
    }

    fn say_boundary(&self, subtype: Subtype, verb: &str) {
        let content = format!("Agent {} {verb}", self.agent.manifest.name);
        let mut metadata = json!({ "sessionId": self.id });
        if let Some(place) = &self.place {
            metadata["sandbox"] = json!(place);
        }
        if let Some(version) = &self.workspace.version {
            metadata["commit"] = json!(version.commit);
        }
        if let Some(repo) = &self.repo {
            metadata["repo"] = repo.describe();
        }
        self.outlet.system(subtype, &content, Some(metadata));
    }

    fn mark_refused(&mut self) {
        if self.stage == Stage::Opened {
            self.stage = Stage::Refused;
        }
    }

    fn fail(&mut self, cause: &str) {
        self.mark_refused();
        self.recorder.record(Entry::Error { message: cause.to_owned() });
        self.outlet.error(cause, None);
    }

    /// Every ending comes through here.
    async fn close(&mut self, abort: &CancellationToken) {
        if self.stage != Stage::Refused {
            self.announce();
        }
        self.hooks.tell(HookEvent::SessionEnd);
        let cut_short = async {
            abort.cancelled().await;
            tokio::time::sleep(LAST_WORDS).await;
        };
        tokio::select! {
            () = self.hooks.settle() => {}
            () = cut_short => self.hooks.agent.iter().for_each(|hooks| hooks.abandon()),
        }
        if let Some(servers) = self.servers.take() {
            servers.close().await;
        }
        if self.owns_workspace {
            match self.workspace.close().await {
                Ok(warnings) => warnings.iter().for_each(|warning| self.outlet.warn(warning)),
                Err(cause) => self.fail(&cause),
            }
        }
        self.recorder.end_session().await;
        if let Some(repo) = self.repo.clone() {
            let is_audited = self.agent.compliance.audit_logging;
            if let Err(cause) = repo.deliver(self.provenance(), is_audited, &self.outlet).await {
                self.fail(&cause);
            }
        }
        self.recorder.record(Entry::End);
        if self.stage == Stage::Started {
            self.say_boundary(Subtype::SessionEnd, "finished");
        }
    }
}
