//! Repo mode around a session: the clone comes before it opens, and the push before it ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::events::EventSink;
use super::handle::Event;
use super::options::Options;
use crate::env::{Env, Precedence, Secrets};
use crate::folders::AgentHome;
use crate::git::Provenance;
use crate::protocol::{CloneInfo, Error, ErrorKind, Hint, Result};
use crate::remote::{self, Access, Checkout, without_model};
use crate::{install, model, source};

/// For an agent that is scaffolded where no key tells which provider is wanted.
const FALLBACK_MODEL: &str = "openai:gpt-4o-mini";

pub struct Repo {
    pub(super) checkout: Checkout,
    is_settled: AtomicBool,
    is_disposable: AtomicBool,
    /// Sub-agents that run side by side push one at a time.
    pub(super) pushing: tokio::sync::Mutex<()>,
}

/// Clones, if the options ask for that.
pub(super) async fn enter(
    options: &Options,
    env: &mut Env,
    events: &EventSink,
    abort: &CancellationToken,
) -> Result<Option<Arc<Repo>>> {
    let Some(mut wanted) = options.repo.clone() else { return Ok(None) };
    if let Some(id) = options.session_id.as_ref().or(options.resume.as_ref())
        && options.has_store
        && !options.fork_session
        && wanted.session.is_none()
    {
        let name = format!("{:?} {id}", options.user);
        (wanted.session, wanted.may_be_new) = (Some(remote::stored_branch(&name)), true);
    }
    if (options.r#continue || options.resume.is_some()) && wanted.session.is_none() {
        let cause = "A stored conversation would go on in a new branch, without its files";
        return Err(ErrorKind::Usage.error(cause).with_hint(Hint::NameBranch));
    }
    let named = [wanted.dir.take(), options.cwd.clone(), options.dir.clone()];
    wanted.dir = named.into_iter().flatten().find(|dir| !dir.as_os_str().is_empty());
    wanted.needs_history = options.reference.is_some() && options.agent.is_none();
    let (access, mut own_env) = reach(&wanted, env, options.caller.precedence())?;
    env.conceal(access.secrets());
    events.set_secrets(own_env.share_secrets());
    let progress = |text: String| events.event(Event::Progress(events.masked(&text)));
    let opened =
        abort.run_until_cancelled(Box::pin(Checkout::open(&wanted, access, own_env, &progress)));
    let checkout = opened.await.ok_or_else(Error::aborted)??;
    progress(format!("Branch {} in {}", checkout.branch, checkout.dir.display()));

    let (is_settled, is_disposable, pushing) = Default::default();
    Ok(Some(Arc::new(Repo { checkout, is_settled, is_disposable, pushing })))
}

/// Also gives the variables for git, which may come from the user's own `.env`.
fn reach(wanted: &remote::Options, env: &Env, order: Precedence) -> Result<(Access, Env)> {
    let mut env = env.clone();
    // A session reads the file too, and reports it if it cannot.
    source::add_dotenv(&mut env, None, order);
    let access = Access::new(&wanted.url, wanted.token.as_deref(), &env)?;
    env.conceal(access.secrets());
    Ok((access, env))
}

impl Repo {
    pub(super) fn info(&self) -> CloneInfo {
        let Checkout { access, branch, dir, .. } = &self.checkout;
        let dir = dir.to_string_lossy().into();
        CloneInfo { url: access.url.clone(), branch: branch.clone(), dir }
    }

    /// Whether the clone goes when the run ends.
    pub(super) fn is_disposable(&self) -> bool {
        self.is_disposable.load(Ordering::Relaxed)
    }

    /// Commits, and pushes what there is. An abort does not stop it, since that is when work is at risk.
    pub(super) async fn deliver(
        &self,
        provenance: Provenance,
        secrets: Option<&Secrets>,
        is_audited: bool,
        events: &EventSink,
    ) -> Result<(), Error> {
        self.is_settled.store(true, Ordering::Relaxed);
        let checkout = &self.checkout;
        secrets.into_iter().for_each(|secrets| checkout.add_secrets(secrets));
        let progress = |text: String| events.event(Event::Progress(text));
        checkout.deliver(provenance, &progress).await?;
        if !checkout.is_temporary() {
            return Ok(());
        }
        let dir = checkout.dir.display();
        let kept = |what: &str| events.warn(&format!("{dir} is kept, since it holds {what}"));
        let leftovers = checkout.leftovers().await;
        if !leftovers.is_empty() {
            kept(&leftovers.to_string());
        } else if is_audited {
            kept("the audit log");
        } else {
            self.is_disposable.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The last step of every run. One that never opened pushes only if it changed something.
    /// One that `is_replaced` by another writer leaves the branch to that one.
    pub(super) async fn leave(self: Arc<Self>, is_replaced: bool, events: &EventSink) {
        let checkout = &self.checkout;
        if is_replaced {
            self.is_disposable.store(true, Ordering::Relaxed);
        } else if !self.is_settled.load(Ordering::Relaxed) {
            let provenance = without_model(&checkout.branch);
            let saved = async {
                checkout.commit(None, provenance.clone()).await?;
                if checkout.has_unpushed_head().await {
                    return self.deliver(provenance, None, false, events).await;
                }
                self.is_disposable.store(true, Ordering::Relaxed);
                Ok(())
            };
            saved.await.unwrap_or_else(|error: Error| events.error(&error, None));
        }
        checkout.unlock();
        if self.is_disposable.load(Ordering::Relaxed) {
            let dir = checkout.dir.display().to_string();
            let removed = tokio::task::spawn_blocking(move || self.checkout.remove()).await;
            if let Ok(Err(error)) = removed {
                events.event(Event::Progress(format!("{dir} could not be removed: {error}")));
            }
        }
    }
}

/// One step of the SDK's `LocalSession`, which holds the state between steps.
#[derive(Deserialize)]
pub struct LocalStep {
    repo: remote::Options,
    step: Step,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Step {
    Open,
    Commit { message: Option<String> },
    Push,
}

/// Gives `{dir, branch, sessionId}`.
pub async fn local_step(LocalStep { repo, step }: LocalStep, env: &Env) -> Result<Value, Error> {
    let (access, env) = reach(&repo, env, Precedence::Host)?;
    let secrets = env.secrets();
    let work = async {
        let checkout = if matches!(step, Step::Open) {
            Checkout::open(&repo, access, env.clone(), &drop).await?
        } else {
            let dir = env.folder(repo.dir.as_deref());
            Checkout::at(access, dir, repo.session.clone().unwrap_or_default(), env.clone())
        };
        match step {
            Step::Open => scaffold(&checkout, &env)?,
            Step::Commit { message } => {
                let subject = message.as_deref().map(|message| secrets.mask(message));
                checkout.commit(subject.as_deref(), without_model(&checkout.branch)).await?;
            }
            Step::Push => checkout.push().await?,
        }
        let dir = checkout.dir.to_string_lossy();
        Ok(json!({ "dir": dir, "branch": checkout.branch, "sessionId": checkout.id() }))
    };
    work.await.map_err(|error: Error| error.reword(|cause| secrets.mask(cause).into_owned()))
}

fn scaffold(checkout: &Checkout, env: &Env) -> Result<()> {
    let model = model::default_model(env).unwrap_or_else(|_| FALLBACK_MODEL.into());
    let name = checkout.access.name();
    let wanted =
        install::Scaffold { name: &name, model: &model, is_bare: true, ..Default::default() };
    let failed =
        |cause| format!("An agent could not be made in {}: {cause}", checkout.dir.display());
    let (home, provenance) = (AgentHome::at(&checkout.dir), without_model(&checkout.branch));
    let done = install::scaffold(&home, &wanted, &provenance, env)
        .map_err(|error| failed(error.to_string()))?;
    done.git_failure.map_or(Ok(()), |cause| Err(failed(cause.to_string()).into()))
}
