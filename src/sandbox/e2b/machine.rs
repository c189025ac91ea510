//! The life cycle of a VM and its clone, from start to the final push. It commits, pushes and keeps
//! work by the same rules as repo mode.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

use super::vm::{Vm, temporary_file};
use crate::files::{self, text};
use crate::git::Provenance;
use crate::git::branch::{EXCLUDES, Leftovers, WorkTree};
use crate::protocol::{Error, ErrorContext, Result, bail};
use crate::remote::{self, Relay};

/// The longest lifetime that every e2b plan allows.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(3_600);
/// e2b deletes a VM when it expires, so work stops this much earlier to leave time for saving.
const TIME_TO_SAVE: Duration = Duration::from_secs(60);
/// GNU tar exits with 1 if a file changed while it was read, and the archive is whole all the same.
const ARCHIVE: &str = r#"tar -czf "$0" --anchored --no-wildcards -X /dev/stdin "$@" || [ $? = 1 ]"#;

#[derive(Default, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Saved {
    pub is_pushed: bool,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
    /// The relay's folder has work that the remote lacks.
    #[serde(skip)]
    keeps_folder: bool,
}

impl Vm {
    /// Returns the time left for work. If it fails or is dropped, call [`Self::abort_start`].
    pub async fn start(&mut self) -> Result<Duration> {
        self.ask("check", Value::Null).await?;
        self.set_up().await.context("The e2b sandbox could not be started")
    }

    async fn set_up(&mut self) -> Result<Duration> {
        let state = &self.state;
        let (_, env) = state.access_and_env()?;
        env.get("E2B_API_KEY").ok_or("E2B_API_KEY is not set")?;
        let folder = remote::private_folder(&env)?;
        let relay = state.relay(folder.path())?;
        let bundle = folder.path().join("in.bundle");
        let has_commits = relay.clone_into_bundle(&bundle).await?;

        let seconds = state.options.timeout.map(|seconds| seconds.get().into());
        let lifetime = seconds.map_or(DEFAULT_LIFETIME, Duration::from_secs);
        let created = Instant::now();
        self.ask("create", json!({ "state": state, "seconds": lifetime.as_secs() })).await?;
        let file = if has_commits { temporary_file() } else { String::new() };
        if has_commits {
            self.copy("upload", &bundle, &file).await?;
            fs::remove_file(&bundle).ok();
        }
        let name = relay.setting("user.name").await.unwrap_or_else(|| "Gitagent".into());
        let email = relay.setting("user.email").await;
        let email = email.unwrap_or_else(|| "gitagent@localhost".into());
        let script = ["sh", "-c", include_str!("start.sh"), "sh"];
        let args: [&str; 6] =
            [&state.repo_path, &state.branch, &name, &email, &relay.access.url, &file];
        let argv = [&script[..], &args[..]].concat();
        self.output("/", &argv, EXCLUDES).await?;

        self.state.folder = Some(folder.path().into());
        self.ask("watch", json!({ "state": self.state })).await?;
        drop(folder.keep());
        Ok((lifetime - TIME_TO_SAVE.min(lifetime / 2)).saturating_sub(created.elapsed()))
    }

    /// Ends a VM whose start failed with `cause`, and returns the error to report.
    pub async fn abort_start(&self, cause: Error) -> Error {
        match self.kill().await {
            Ok(()) => cause,
            Err(also) => format!("{cause}\n{also}").into(),
        }
    }

    async fn kill(&self) -> Result<()> {
        self.ask("kill", Value::Null).await
    }

    /// Commits every change but the private files. A file that git cannot stage is an error, after
    /// the rest is committed.
    pub async fn commit(&self, subject: Option<&str>, by: &Provenance) -> Result<()> {
        let subject = remote::commit_subject(subject, self.branch());
        let message = by.message(&text::one_line(&subject));
        let steps = async {
            self.adopt_head().await?;
            let skipped = self.stage_all().await?;
            if !self.git(&["diff", "--cached", "--name-only"]).await?.is_empty() {
                self.git(&["commit", "--quiet", "--no-verify", "-m", &message]).await?;
            }
            skipped.map_or(Ok(()), Err)
        };
        steps.await.context("Some of the work could not be committed")
    }

    /// Pushes the branch, copies all other work to this machine, and ends the VM. A VM with work
    /// that could not be copied is left running.
    pub async fn stop(&self, by: &Provenance) -> Saved {
        let mut saved = Saved::default();
        let Some(folder) = self.state.folder.clone() else {
            saved.errors.extend(self.kill().await.err().map(String::from));
            return saved;
        };
        let ended = match self.save(&folder, by, &mut saved).await {
            Ok(()) => self.kill().await,
            Err(cause) if self.is_responsive().await => {
                let left = self.host.ask_for::<String>(self.request("leave", Value::Null));
                left.await.and_then(|id| {
                    bail!(
                        "Work could not be copied out of the e2b VM: {cause}\nThe VM runs on until \
                         its time is up. Get the work with `e2b sandbox connect {id}`."
                    )
                })
            }
            Err(cause) => {
                saved.errors.push(format!(
                    "The e2b VM no longer answers: {cause}\nWork since the last push is lost."
                ));
                self.kill().await
            }
        };
        saved.errors.extend(ended.err().map(String::from));
        if !saved.keeps_folder {
            // Everything in it has been pushed, so a failure only wastes space.
            files::off_thread(move || fs::remove_dir_all(folder)).await.ok();
        }
        saved
    }

    /// Fails if the VM still has work that exists nowhere else.
    async fn save(&self, folder: &Path, by: &Provenance, saved: &mut Saved) -> Result<()> {
        let (branch, relay) = (self.branch(), self.state.relay(folder)?);
        // Failures that keep some of the work off the branch.
        let mut failures = Vec::new();
        if self.state.options.auto_commit.unwrap_or(true) {
            failures.extend(self.commit(None, by).await.err());
        } else if let Err(cause) = self.adopt_head().await {
            failures.push(format!("{branch} could not be brought up to date: {cause}").into());
        }
        let received = self.receive_commits(&relay, folder).await;
        if let Err(cause) = &received {
            failures.push(format!("{branch} could not be copied out of the VM: {cause}").into());
        } else if self.has_left_branch().await.unwrap_or(false) {
            failures.push(
                format!("{branch} lacks the last work, because the agent had left it.").into(),
            );
        }

        // Copy before pushing, since the push may take longer than the VM has left.
        let leftovers = self.leftovers().await;
        let mut copied = Ok(());
        if !(failures.is_empty() && leftovers.is_empty()) {
            copied = self.copy_clone(folder, &leftovers).await.map(|archive| {
                saved.keeps_folder = true;
                let mut note = format!("The VM's clone is saved as {}", archive.display());
                if !leftovers.is_empty() {
                    note += &format!(", since it holds {leftovers}");
                }
                let list =
                    if failures.is_empty() { &mut saved.warnings } else { &mut saved.errors };
                list.push(failures.iter().map(|it| format!("{it}\n")).collect::<String>() + &note);
            });
        }
        if let Ok(dotenv_texts) = received {
            match relay.push(&dotenv_texts).await {
                Ok(is_pushed) => saved.is_pushed = is_pushed,
                Err(cause) => {
                    saved.keeps_folder = true;
                    saved.errors.push(cause.message);
                }
            }
        }
        copied
    }

    /// Copies the branch's new commits to the relay. Returns the texts of the clone's `.env` files,
    /// so that the push can check for their secrets.
    async fn receive_commits(&self, relay: &Relay, folder: &Path) -> Result<Vec<String>> {
        let name = self.full_name();
        let known = relay.tip().await.map(|tip| format!("^{tip}"));
        let range: Vec<_> = [name.as_str()].into_iter().chain(known.as_deref()).collect();
        let list = [&["rev-list", "-1", "--ignore-missing"][..], &range, &["--"]].concat();
        if !self.git(&list).await?.is_empty() {
            let (there, here) = (temporary_file(), folder.join("out.bundle"));
            self.git(&[&["bundle", "create", there.as_str()][..], &range].concat()).await?;
            self.copy("download", &here, &there).await?;
            relay.receive(&here).await?;
        }
        self.dotenv_texts().await
    }

    /// Downloads the clone as an archive. It stays packed, because otherwise the first git command
    /// in it would run its hooks and settings on this machine.
    async fn copy_clone(&self, folder: &Path, leftovers: &Leftovers) -> Result<PathBuf> {
        let (parent, name) = self.state.repo_path.rsplit_once('/').unwrap_or_default();
        let caches = leftovers.caches.iter().filter(|path| !path.contains('\n'));
        let left_out: Vec<_> = caches.map(|path| format!("./{name}/{path}\n")).collect();
        let (there, here) = (temporary_file(), folder.join(format!("{name}.tar.gz")));
        let clone = format!("./{name}");
        let mut argv = vec!["sh", "-c", ARCHIVE, there.as_str(), clone.as_str()];
        argv.extend(leftovers.work_trees.iter().map(String::as_str));
        self.output(parent, &argv, &left_out.concat()).await?;
        self.copy("download", &here, &there).await?;
        Ok(here)
    }
}
