//! The native half of `openAgent()`. `js/sdk/agent.js` is the other side.

use std::sync::Arc;

use async_trait::async_trait;
use gitagent::env::Env;
use gitagent::eval;
use gitagent::files::off_thread;
use gitagent::mcp::Browser;
use gitagent::policy::{Approver, PermissionMode};
use gitagent::protocol::{ErrorContext, ErrorKind, Message, Result};
use gitagent::schedule::{Job, Runner};
use gitagent::service::{
    EvalRun, Request, ScheduleObserver, ScheduleSessions, Service, Subject, WorkflowRun,
};
use gitagent::session::{Options, Services};
use gitagent::store::{Part, Replica, Wanted};
use gitagent::workflow::{Observer, Start, StepResult};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio_util::sync::CancellationToken;

use crate::bridge::Bridge;

#[derive(Deserialize)]
pub struct Call {
    subject: Subject,
    #[serde(default)]
    settings: Settings,
    action: Action,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Action {
    Answer(Request),
    RunWorkflow { name: String, inputs: Vec<(String, String)>, restart: bool, id: Option<String> },
    RunSchedule { id: String },
    ServeSchedules {},
    McpServers {},
    McpLogin { name: String },
    McpLogout { name: String },
    Eval { job: EvalJob, settings: Box<eval::Settings> },
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum EvalJob {
    Run,
    Diff { before: String, after: Option<String> },
    Bisect { good: String, bad: Option<String> },
    Improve,
}

/// For the sessions that an action starts.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    model: Option<String>,
    permission_mode: PermissionMode,
    approver: Approver,
}

impl Settings {
    fn options(self, service: &Service) -> Options {
        let Self { model, permission_mode, approver } = self;
        Options { model, permission_mode, approver, ..service.options() }
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum ToHost<'a> {
    Warn {
        text: &'a str,
    },
    StepNote {
        text: &'a str,
    },
    StepMessage {
        message: &'a Message,
    },
    StepResult {
        step: &'a StepResult,
    },
    EvalProgress {
        progress: &'a eval::Progress,
    },
    /// Answer: a boolean.
    ApproveStep {
        text: &'a str,
    },
    /// Answer: the address at which the browser ended, or null.
    OpenSignIn {
        url: &'a str,
        problem: Option<&'a str>,
    },
    /// Answer: [`JobSettings`].
    JobSettings,
}

pub async fn run(
    Call { mut subject, settings, action }: Call,
    services: Services,
    bridge: Arc<Bridge>,
    stop: CancellationToken,
) -> Result<Box<RawValue>> {
    let (env, warner) = (services.env.clone(), bridge.clone());
    let warn = Arc::new(move |text: &str| warner.notify(ToHost::Warn { text }));
    let mut store = None;
    if subject.has_store {
        let part =
            if let Action::Answer(request) = &action { request.needs() } else { Part::Nothing };
        let wanted = Wanted {
            user: subject.location.user.clone(),
            session: None,
            answered: Vec::new(),
            part,
        };
        let replica = Replica::open(wanted, services.host.clone(), &env).await?;
        subject.location.user_folder = store.insert(replica).user_folder();
    }
    let mut service = off_thread(move || Service::open(subject, env, warn)).await?;
    service.store.clone_from(&store);
    let reply = act(service, settings, action, services, bridge, stop).await;
    match store {
        Some(store) => store.close().await.and(reply),
        None => reply,
    }
}

async fn act(
    service: Service,
    settings: Settings,
    action: Action,
    services: Services,
    bridge: Arc<Bridge>,
    stop: CancellationToken,
) -> Result<Box<RawValue>> {
    service.fetch_agent().await?;
    let reply = match action {
        Action::Answer(request) => return off_thread(move || service.answer(request)).await,
        Action::RunWorkflow { name, inputs, restart, id } => {
            let run = WorkflowRun {
                name: &name,
                inputs: &inputs,
                id: id.as_deref(),
                start: if restart { Start::Over } else { Start::ResumeIfFresh },
                options: settings.options(&service),
                observer: &*bridge,
                cancel: stop,
            };
            to_raw_value(&service.run_workflow(run, services).await?)
        }
        Action::Eval { job, settings: own } => {
            let options = settings.options(&service);
            let run = EvalRun { settings: *own, options, services, observer: bridge, cancel: stop };
            match job {
                EvalJob::Run => to_raw_value(&service.run_evals(run).await?),
                EvalJob::Diff { before, after } => {
                    to_raw_value(&service.diff_evals(run, &before, after.as_deref()).await?)
                }
                EvalJob::Bisect { good, bad } => {
                    to_raw_value(&service.bisect_evals(run, &good, bad.as_deref()).await?)
                }
                EvalJob::Improve => to_raw_value(&service.improve(run).await?),
            }
        }
        Action::RunSchedule { id } => {
            let jobs = Jobs { service, services, bridge, stop };
            let sessions = jobs.sessions(settings, jobs.services.env.clone());
            to_raw_value(&jobs.service.run_schedule(&id, &sessions).await?)
        }
        Action::McpServers {} => to_raw_value(&service.mcp_servers(services, stop).await?),
        Action::McpLogin { name } => {
            to_raw_value(&service.mcp_login(&name, &*bridge, services, stop).await?)
        }
        Action::McpLogout { name } => to_raw_value(&service.mcp_logout(&name).await?),
        Action::ServeSchedules {} => {
            service.check_folder()?;
            let jobs = Jobs { service: service.clone(), services, bridge, stop: stop.clone() };
            service.serve_schedules_with(Arc::new(jobs), stop).await;
            to_raw_value(&())
        }
    };
    reply.kind(ErrorKind::Internal)
}

#[async_trait]
impl Observer for Bridge {
    fn on_message(&self, message: &Message) {
        self.notify(ToHost::StepMessage { message });
    }

    fn note(&self, text: &str) {
        self.notify(ToHost::StepNote { text });
    }

    fn on_step(&self, step: &StepResult) {
        self.notify(ToHost::StepResult { step });
    }

    async fn approve(&self, text: &str) -> Result<()> {
        let is_approved = self.request(ToHost::ApproveStep { text }).await? == true;
        is_approved.then_some(()).ok_or_else(|| "it was not approved.".into())
    }
}

#[async_trait]
impl Browser for Bridge {
    async fn open(&self, url: &str, problem: Option<&str>) -> Result<Option<String>> {
        Ok(self.request(ToHost::OpenSignIn { url, problem }).await?.as_str().map(str::to_owned))
    }
}

impl eval::Observer for Bridge {
    fn progress(&self, progress: &eval::Progress) {
        self.notify(ToHost::EvalProgress { progress });
    }

    fn warn(&self, text: &str) {
        self.notify(ToHost::Warn { text });
    }
}

/// Asks for the host's variables and settings at each job, since a scheduler outlasts changes to
/// them, such as a new key.
struct Jobs {
    service: Service,
    services: Services,
    bridge: Arc<Bridge>,
    stop: CancellationToken,
}

#[derive(Deserialize)]
struct JobSettings {
    env: Env,
    settings: Settings,
}

impl Jobs {
    fn sessions(&self, settings: Settings, env: Env) -> ScheduleSessions {
        let (options, services) =
            (settings.options(&self.service), Services { env, ..self.services.clone() });
        self.service.schedule_sessions(options, services, self.bridge.clone(), self.stop.clone())
    }
}

#[async_trait]
impl Runner for Jobs {
    async fn run_prompt(&self, job: &Job) -> Result<String> {
        let answer = self.bridge.request(ToHost::JobSettings).await?;
        let JobSettings { env, settings } =
            crate::parse(&answer.to_string()).map_err(|error| error.reason.to_string())?;
        self.sessions(settings, env).run_prompt(job).await
    }

    fn observer(&self) -> &dyn ScheduleObserver {
        &*self.bridge
    }
}
