//! Runs a session from its first step to `Event::Closed`, whatever fails on the way.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::delegate::SubAgentRun;
use super::events::EventSink;
use super::handle::{Command, Event, Handle, Inbox, Sink};
use super::open::{Role, open};
use super::options::Options;
use super::panic::describe_panic;
use super::repo;
use super::run_once::drive;
use super::services::Services;
use super::settings::{self, Settings};
use crate::hooks::{Hooks, SdkHooks};
use crate::observe::telemetry::Trace;
use crate::protocol::{ErrorKind, Message, Result};

/// Starts a session on the current tokio runtime. It runs whether or not anyone listens.
pub fn start(options: Options, mut services: Services, sink: Sink) -> Handle {
    let (handle, mut inbox) = Handle::new(None);
    let parent = options.parent_span.as_ref();
    let trace = Trace::start(
        services.telemetry.as_ref(),
        parent,
        &services.env,
        inbox.shared.costs.clone(),
    );
    let id = &options.session_id.as_deref().unwrap_or("").into();
    let sdk = SdkHooks::new(&services.host, &options.hooks, id, "unknown");
    let hooks = Hooks { sdk, ..Hooks::default() };
    let events = EventSink::new(sink, trace, hooks, services.wording, inbox.shared.abort.clone());
    tokio::spawn(async move {
        let mut clone = None;
        report_failure(&events, async {
            settings::check(&options, &events)?;
            clone = repo::enter(&options, &mut services.env, &events, &inbox.shared.abort).await?;
            let settings = Settings::resolve(options, clone.clone(), &services.env)?;
            serve(settings, Role::Main, services, &events, &mut inbox).await
        })
        .await;
        if let Some(clone) = clone {
            clone.leave(&events).await;
        }
        close(&events);
    });
    handle
}

/// Gives one command to a new session, and then ends it: for a workflow's step or a schedule's run.
/// The result is the answer's text. `on_message` gets every message but deltas. After `stop` it returns
/// once the session has wound down, and dropping the future aborts it too.
pub async fn run_once(
    options: Options,
    services: Services,
    command: Command,
    stop: &CancellationToken,
    on_message: impl FnMut(&Message),
) -> Result<String> {
    drive(|sink| start(options, services, sink), command, stop, on_message).await
}

fn start_sub_agent(run: SubAgentRun, sink: Sink) -> Handle {
    let SubAgentRun { settings, parent, span } = run;
    let services = parent.shared.context.services.clone();
    let (handle, mut inbox) = Handle::new(Some(parent.shared.costs.clone()));
    let trace = Trace::start(
        services.telemetry.as_ref(),
        span.as_ref(),
        &services.env,
        inbox.shared.costs.clone(),
    );
    let events =
        EventSink::new(sink, trace, Hooks::default(), services.wording, inbox.shared.abort.clone());
    tokio::spawn(async move {
        let role = Role::SubAgent(Arc::new(parent));
        report_failure(&events, serve(settings, role, services, &events, &mut inbox)).await;
        close(&events);
    });
    handle
}

/// Boxed, so that a session holds the memory of only the stage that it is in.
fn serve<'a>(
    settings: Settings,
    role: Role,
    services: Services,
    events: &'a EventSink,
    inbox: &'a mut Inbox,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let opening = open(settings, role, services, events.clone(), inbox, start_sub_agent);
        if let Some(session) = Box::pin(opening).await? {
            session.run(inbox).await;
        }
        Ok(())
    })
}

async fn report_failure(events: &EventSink, work: impl Future<Output = Result<()>>) {
    let ended = AssertUnwindSafe(work).catch_unwind().await;
    let ended =
        ended.unwrap_or_else(|panic| Err(ErrorKind::Internal.error(describe_panic(&*panic))));
    if let Err(error) = ended {
        events.error(&error, None);
    }
}

fn close(events: &EventSink) {
    events.trace().end();
    events.event(Event::Closed);
}
