//! Runs a session from its first step to `Event::Closed`, whatever fails on the way.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::delegate::{Parent, SubAgentRun};
use super::events::EventSink;
use super::handle::{Command, Event, Handle, Inbox, Sink};
use super::open::open;
use super::opener::Opener;
use super::options::Options;
use super::panic::describe_panic;
use super::repo;
use super::run_once::drive;
use super::services::Services;
use super::settings::{self, Settings};
use crate::hooks::{Hooks, SdkHooks};
use crate::observe::telemetry::{self, Trace};
use crate::protocol::{Costs, Error, ErrorKind, Message, Result, SessionId};
use crate::store::{Part, Replica, Wanted};

/// Starts a session on the current tokio runtime. It runs whether or not anyone listens.
pub fn start(mut options: Options, mut services: Services, sink: Sink) -> Handle {
    let (handle, mut inbox) = Handle::new(None);
    let id = &options.session_id.as_deref().unwrap_or("").into();
    let sdk = SdkHooks::new(&services.host, &options.hooks, id, "unknown");
    let hooks = Hooks { sdk, ..Hooks::default() };
    let events = event_sink(sink, options.parent_span.as_ref(), hooks, &services, &inbox);
    tokio::spawn(async move {
        let (mut clone, mut store) = (None, None);
        report_failure(&events, async {
            settings::check(&options, &events)?;
            for (provider, key) in std::mem::take(&mut options.api_keys) {
                services.env.set_api_key(&provider.to_lowercase(), &key);
            }
            if options.has_store {
                let opening = open_store(&mut options, &services);
                let opened = inbox.shared.abort.run_until_cancelled(opening).await;
                let replica = opened.ok_or_else(Error::aborted)??;
                services.journals = Some(Arc::new(replica.clone()));
                services.store = Some(store.insert(replica).clone());
            }
            clone = repo::enter(&options, &mut services.env, &events, &inbox.shared.abort).await?;
            let settings = Settings::resolve(options, clone.clone(), &services.env)?;
            serve(settings, None, services, &events, &mut inbox).await
        })
        .await;
        if let Some(clone) = clone {
            clone.leave(store.as_ref().is_some_and(Replica::is_fenced), &events).await;
        }
        if let Some(store) = store {
            store.close().await.unwrap_or_else(|error| events.warn(&error.message));
        }
        close(&events);
    });
    handle
}

/// Reads what the session starts from, in one request.
async fn open_store(options: &mut Options, services: &Services) -> Result<Replica> {
    if options.resume.is_none() && !options.r#continue {
        options.session_id.take_if(|id| id.trim().is_empty());
        options.session_id.get_or_insert_with(|| SessionId::random().to_string());
    }
    let wanted = Wanted {
        user: options.user.clone(),
        session: options.resume.clone(),
        answered: options.approvals.keys().cloned().collect(),
        part: if options.repo.is_some() { Part::Memory } else { Part::MemoryAndFiles },
    };
    let replica = Replica::open(wanted, services.host.clone(), &services.env).await?;
    options.user_folder = replica.user_folder();
    Ok(replica)
}

/// Gives one command to a new session, and then ends it: for a workflow's step or a schedule's run.
/// The result is the answer's text. `on_message` gets every message but deltas. After `stop` it returns
/// once the session has wound down, and dropping the future aborts it too.
pub async fn run_once(
    options: Options,
    services: Services,
    command: Command,
    stop: &CancellationToken,
    mut on_message: impl FnMut(&Message) + Send,
) -> Result<String> {
    run_all(options, services, vec![command], stop, &mut on_message).await.0
}

/// As [`run_once`], for commands that follow one another until one fails. Also gives what was spent.
pub async fn run_all(
    options: Options,
    services: Services,
    commands: Vec<Command>,
    stop: &CancellationToken,
    on_message: &mut (dyn FnMut(&Message) + Send),
) -> (Result<String>, Costs) {
    drive(|sink| start(options, services, sink), commands, stop, on_message).await
}

fn start_sub_agent(run: SubAgentRun, sink: Sink) -> Handle {
    let SubAgentRun { settings, parent, span } = run;
    let services = parent.shared.context.services.clone();
    let (handle, mut inbox) = Handle::new(Some(parent.shared.costs.clone()));
    let events = event_sink(sink, span.as_ref(), Hooks::default(), &services, &inbox);
    tokio::spawn(async move {
        let serving = serve(settings, Some(Arc::new(parent)), services, &events, &mut inbox);
        report_failure(&events, serving).await;
        close(&events);
    });
    handle
}

fn event_sink(
    sink: Sink,
    span: Option<&telemetry::Parent>,
    hooks: Hooks,
    Services { telemetry, env, wording, .. }: &Services,
    inbox: &Inbox,
) -> EventSink {
    let trace = Trace::start(telemetry.as_ref(), span, env, inbox.shared.costs.clone());
    EventSink::new(sink, trace, hooks, *wording, inbox.shared.abort.clone())
}

/// Boxed, so that a session holds the memory of only the stage that it is in.
fn serve<'a>(
    settings: Settings,
    parent: Option<Arc<Parent>>,
    services: Services,
    events: &'a EventSink,
    inbox: &'a mut Inbox,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let (events, abort) = (events.clone(), inbox.shared.abort.clone());
        let opener = Opener { settings: settings.into(), services, events, abort };
        if let Some(session) = Box::pin(open(opener, parent, inbox, start_sub_agent)).await? {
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
