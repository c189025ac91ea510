//! The life cycle of a VM and its clone, from start to the final push. It commits, pushes and keeps
//! work by the same rules as repo mode.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

use super::state::State;
use super::vm::{Vm, temporary_file};
use crate::files::{self, text};
use crate::git::Provenance;
use crate::git::branch::{EXCLUDES, Leftovers, WorkTree};
use crate::host::Host;
use crate::protocol::Result;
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

pub(super) struct Machine {
    pub vm: Vm,
}

impl Machine {
    pub fn new(state: State, host: Arc<dyn Host>) -> Self {
        Self { vm: Vm { state, host } }
    }

    /// Returns the time left for work. If it fails or is dropped, call [`Self::abort_start`].
    pub async fn start(&mut self) -> Result<Duration> {
        self.vm.ask("check", Value::Null).await?;
        self.set_up()
            .await
            .map_err(|cause| format!("The e2b sandbox could not be started: {cause}").into())
    }

    async fn set_up(&mut self) -> Result<Duration> {
        let (vm, state) = (&self.vm, &self.vm.state);
        let (_, env) = state.access_and_env()?;
        env.get("E2B_API_KEY").ok_or("E2B_API_KEY is not set")?;
        let folder = Relay::new_folder(&env)?;
        let relay = state.relay(folder.path())?;
        let bundle = folder.path().join("in.bundle");
        let has_commits = relay.clone_into_bundle(&bundle).await?;

        let seconds = state.options.timeout.map(|seconds| seconds.get().into());
        let lifetime = seconds.map_or(DEFAULT_LIFETIME, Duration::from_secs);
        let created = Instant::now();
        vm.ask("create", json!({ "state": state, "seconds": lifetime.as_secs() })).await?;
        let file = if has_commits { temporary_file() } else { String::new() };
        if has_commits {
            vm.copy("upload", &bundle, &file).await?;
            fs::remove_file(&bundle).ok();
        }
        let name = relay.setting("user.name").await.unwrap_or_else(|| "Gitagent".into());
        let email = relay.setting("user.email").await;
        let email = email.unwrap_or_else(|| "gitagent@localhost".into());
        let script = ["sh", "-c", include_str!("start.sh"), "sh"];
        let args: [&str; 6] =
            [&state.repo_path, &state.branch, &name, &email, &relay.access.url, &file];
        let argv = [&script[..], &args[..]].concat();
        vm.output("/", &argv, EXCLUDES).await.map_err(|cause| cause.to_string())?;

        self.vm.state.folder = Some(folder.path().into());
        self.vm.ask("watch", json!({ "state": self.vm.state })).await?;
        drop(folder.keep());
        Ok((lifetime - TIME_TO_SAVE.min(lifetime / 2)).saturating_sub(created.elapsed()))
    }

    /// Ends a VM whose start failed with `cause`, and returns the error to report.
    pub async fn abort_start(&self, cause: String) -> String {
        match self.kill().await {
            Ok(()) => cause,
            Err(also) => format!("{cause}\n{also}"),
        }
    }

    async fn kill(&self) -> Result<()> {
        self.vm.ask("kill", Value::Null).await
    }

    /// Commits every change but the private files. A file that git cannot stage is an error, after
    /// the rest is committed.
    pub async fn commit(&self, subject: Option<&str>, by: &Provenance) -> Result<()> {
        let vm = &self.vm;
        let subject = remote::commit_subject(subject, vm.branch());
        let message = by.message(&text::one_line(&subject));
        let steps = async {
            vm.adopt_head().await?;
            let skipped = vm.stage_all().await?;
            if !vm.git(&["diff", "--cached", "--name-only"]).await?.is_empty() {
                vm.git(&["commit", "--quiet", "--no-verify", "-m", &message]).await?;
            }
            skipped.map_or(Ok(()), Err)
        };
        steps
            .await
            .map_err(|cause| format!("Some of the work could not be committed: {cause}").into())
    }

    /// Pushes the branch, copies all other work to this machine, and ends the VM. A VM with work
    /// that could not be copied is left running.
    pub async fn stop(&self, by: &Provenance) -> Saved {
        let mut saved = Saved::default();
        let Some(folder) = self.vm.state.folder.clone() else {
            saved.errors.extend(self.kill().await.err().map(String::from));
            return saved;
        };
        let ended = match self.save(&folder, by, &mut saved).await {
            Ok(()) => self.kill().await,
            Err(cause) if self.vm.is_responsive().await => {
                let left = self.vm.host.ask_for::<String>(self.vm.request("leave", Value::Null));
                left.await.and_then(|id| {
                    Err(format!(
                        "Work could not be copied out of the e2b VM: {cause}\nThe VM runs on until \
                         its time is up. Get the work with `e2b sandbox connect {id}`."
                    )
                    .into())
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
        let (vm, relay) = (&self.vm, self.vm.state.relay(folder)?);
        let branch = vm.branch();
        // Failures that keep some of the work off the branch.
        let mut failures = Vec::new();
        if vm.state.options.auto_commit.unwrap_or(true) {
            failures.extend(self.commit(None, by).await.err());
        } else if let Err(cause) = vm.adopt_head().await {
            failures.push(format!("{branch} could not be brought up to date: {cause}").into());
        }
        let received = self.receive_commits(&relay, folder).await;
        if let Err(cause) = &received {
            failures.push(format!("{branch} could not be copied out of the VM: {cause}").into());
        } else if vm.has_left_branch().await.unwrap_or(false) {
            failures.push(
                format!("{branch} lacks the last work, because the agent had left it.").into(),
            );
        }

        // Copy before pushing, since the push may take longer than the VM has left.
        let leftovers = vm.leftovers().await;
        let mut copied = Ok(());
        if !(failures.is_empty() && leftovers.is_empty()) {
            copied = self.copy_clone(folder, &leftovers).await.map(|archive| {
                saved.keeps_folder = true;
                let mut note = format!("The VM's clone is saved as {}", archive.display());
                if !leftovers.is_empty() {
                    note += &format!(", since it holds {leftovers}");
                }
                if failures.is_empty() {
                    saved.warnings.push(note);
                } else {
                    saved.errors.push(
                        failures.iter().map(|it| format!("{it}\n")).collect::<String>() + &note,
                    );
                }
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
        let (vm, name) = (&self.vm, self.vm.full_name());
        let known = relay.tip().await.map(|tip| format!("^{tip}"));
        let range: Vec<_> = [name.as_str()].into_iter().chain(known.as_deref()).collect();
        let list = [&["rev-list", "-1", "--ignore-missing"][..], &range, &["--"]].concat();
        if !vm.git(&list).await?.is_empty() {
            let (there, here) = (temporary_file(), folder.join("out.bundle"));
            vm.git(&[&["bundle", "create", there.as_str()][..], &range].concat()).await?;
            vm.copy("download", &here, &there).await?;
            relay.receive(&here).await?;
        }
        vm.dotenv_texts().await
    }

    /// Downloads the clone as an archive. It stays packed, because otherwise the first git command
    /// in it would run its hooks and settings on this machine.
    async fn copy_clone(&self, folder: &Path, leftovers: &Leftovers) -> Result<PathBuf> {
        let (parent, name) = self.vm.state.repo_path.rsplit_once('/').unwrap_or_default();
        let caches = leftovers.caches.iter().filter(|path| !path.contains('\n'));
        let left_out: Vec<_> = caches.map(|path| format!("./{name}/{path}\n")).collect();
        let (there, here) = (temporary_file(), folder.join(format!("{name}.tar.gz")));
        let clone = format!("./{name}");
        let mut argv = vec!["sh", "-c", ARCHIVE, there.as_str(), clone.as_str()];
        argv.extend(leftovers.work_trees.iter().map(String::as_str));
        self.vm.output(parent, &argv, &left_out.concat()).await.map_err(|it| it.to_string())?;
        self.vm.copy("download", &here, &there).await?;
        Ok(here)
    }
}
