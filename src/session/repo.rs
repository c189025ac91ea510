//! Repo mode around a session: the clone comes before it opens, and the push before it ends.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::outlet::Outlet;
use super::{Event, Options};
use crate::env::{Env, Precedence};
use crate::git::Provenance;
use crate::policy::Trust;
use crate::protocol::ABORTED;
use crate::remote::{self, Access, Checkout, without_model};
use crate::{files, install, model, source};

/// For an agent that is scaffolded where no key tells which provider is wanted.
const FALLBACK_MODEL: &str = "openai:gpt-4o-mini";

pub struct Repo {
    pub(super) checkout: Checkout,
    is_settled: AtomicBool,
    is_disposable: AtomicBool,
}

/// Clones, if the options ask for that, and points them at the clone.
pub(super) async fn enter(
    options: &mut Options,
    env: &mut Env,
    outlet: &Outlet,
    abort: &CancellationToken,
) -> Result<(), String> {
    let Some(mut wanted) = options.repo.take() else { return Ok(()) };
    if (options.r#continue || options.resume.is_some()) && wanted.session.is_none() {
        return Err("A stored conversation would go on in a new branch, without its files. Name its branch with --session (in the SDK, repo.session).".into());
    }
    wanted.dir = wanted.dir.filter(|dir| !dir.as_os_str().is_empty()).or(options.dir.take());
    wanted.needs_history = options.version.is_some();
    let (access, own_env) = reach(&wanted, env, options.precedence)?;
    env.conceal(access.secrets());
    outlet.set_secrets(own_env.secrets());
    let progress = |text: String| outlet.event(Event::Progress(outlet.masked(&text)));
    let opened =
        abort.run_until_cancelled(Box::pin(Checkout::open(&wanted, access, own_env, &progress)));
    let checkout = opened.await.ok_or(ABORTED)??;
    progress(format!("Branch {} in {}", checkout.branch, checkout.dir.display()));

    options.dir = Some(checkout.dir.clone());
    options.scaffold = true;
    options.trust = match (wanted.trust, options.trust) {
        (Some(true), _) => Trust::Given,
        // Nobody has looked at a clone, as they have at a folder that they name.
        (Some(false), _) | (None, Trust::Given | Trust::Named | Trust::Remembered) => {
            Trust::Withheld
        }
        (None, trust) => trust,
    };
    let (is_settled, is_disposable) = Default::default();
    options.cloned = Some(Arc::new(Repo { checkout, is_settled, is_disposable }));
    Ok(())
}

/// Also gives the variables for git, which may come from the user's own `.env`.
fn reach(wanted: &remote::Options, env: &Env, order: Precedence) -> Result<(Access, Env), String> {
    let mut env = env.clone();
    // A session reads the file too, and reports it if it cannot.
    source::add_home_dotenv(&mut env, order);
    let access = Access::new(&wanted.url, wanted.token.as_deref(), &env)?;
    env.conceal(access.secrets());
    Ok((access, env))
}

impl Options {
    /// What the user trusts or does not, for an agent in `dir`.
    pub(super) fn trust_subject(&self, dir: &Path) -> String {
        match &self.cloned {
            Some(repo) => repo.checkout.access.url.clone(),
            None => files::real_path(dir).to_string_lossy().into_owned(),
        }
    }
}

impl Repo {
    pub(super) fn describe(&self) -> Value {
        let Checkout { access, branch, dir, .. } = &self.checkout;
        json!({ "url": access.url, "branch": branch, "dir": dir.to_string_lossy() })
    }

    /// Commits, and pushes what there is. An abort does not stop it, since that is when work is at risk.
    pub(super) async fn deliver(
        &self,
        provenance: Provenance,
        is_audited: bool,
        outlet: &Outlet,
    ) -> Result<(), String> {
        self.is_settled.store(true, Ordering::Relaxed);
        let checkout = &self.checkout;
        let progress = |text: String| outlet.event(Event::Progress(text));
        checkout.deliver(provenance, &progress).await?;
        if !checkout.is_temporary() {
            return Ok(());
        }
        let dir = checkout.dir.display();
        let kept = |what: &str| outlet.warn(&format!("{dir} is kept, since it holds {what}"));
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
    pub(super) async fn leave(self: Arc<Self>, outlet: &Outlet) {
        let checkout = &self.checkout;
        if !self.is_settled.load(Ordering::Relaxed) {
            let provenance = without_model(&checkout.branch);
            let saved = async {
                checkout.commit(None, provenance.clone()).await?;
                if checkout.has_unpushed_head().await {
                    return self.deliver(provenance, false, outlet).await;
                }
                self.is_disposable.store(true, Ordering::Relaxed);
                Ok(())
            };
            saved.await.unwrap_or_else(|cause: String| outlet.error(&cause, None));
        }
        checkout.unlock();
        if self.is_disposable.load(Ordering::Relaxed) {
            let dir = checkout.dir.display().to_string();
            let removed = tokio::task::spawn_blocking(move || self.checkout.remove()).await;
            if let Ok(Err(error)) = removed {
                outlet.event(Event::Progress(format!("{dir} could not be removed: {error}")));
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
pub async fn local_step(LocalStep { repo, step }: LocalStep, env: &Env) -> Result<Value, String> {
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
    work.await.map_err(|cause: String| secrets.mask(&cause).into_owned())
}

fn scaffold(checkout: &Checkout, env: &Env) -> Result<(), String> {
    let model = model::default_model(env).unwrap_or_else(|_| FALLBACK_MODEL.into());
    let name = checkout.access.name();
    let wanted = install::Scaffold { name: &name, model: &model, has_soul: false, is_bare: true };
    let failed =
        |cause| format!("An agent could not be made in {}: {cause}", checkout.dir.display());
    let done = install::scaffold(&checkout.dir, &wanted, &without_model(&checkout.branch), env)
        .map_err(|error| failed(error.to_string()))?;
    done.git_failure.map_or(Ok(()), |cause| Err(failed(cause.to_string())))
}
