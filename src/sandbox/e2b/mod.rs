//! A session's tools in an e2b VM. The VM is ended only once its work is pushed or copied to this
//! machine.

mod machine;
mod state;
mod steps;
mod vm;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub use steps::{Step, take_step};

use super::{ActiveSandbox, Options};
use crate::git::Provenance;
use crate::host::Host;
use crate::process::{Children, Finished, Streams};
use crate::protocol::{Error, Result, SandboxInfo};
use crate::remote::without_model;
use crate::workspace::{Intent, Isolation, Script, Workspace};
use machine::Saved;
use state::State;
use vm::Vm;

const TIME_IS_UP: &str = "The e2b VM's time was up before the work was done, so it was stopped. \
    For a longer run, raise sandbox.timeout.";

/// The workspace's handle. Dropping it before it is closed has JavaScript save the work.
struct Sandbox(Arc<Running>);

struct Running {
    vm: Vm,
    /// A tool needed the VM after its time was up.
    was_cut_short: AtomicBool,
    /// The provenance of the final commit. The session keeps it up to date.
    provenance: Arc<Mutex<Provenance>>,
    stopping: CancellationToken,
    saved: OnceCell<Saved>,
}

pub(super) async fn open(
    workspace: &mut Workspace,
    options: &Options,
    host: &Arc<dyn Host>,
    abort: &CancellationToken,
) -> Result<ActiveSandbox> {
    let state = State::new(options, &workspace.dir, &workspace.env).await?;
    let branch = state.branch.clone();
    let mut vm = Vm { state, host: host.clone() };
    let started = abort.run_until_cancelled(Box::pin(vm.start())).await;
    let time_for_work = match started.unwrap_or_else(|| Err(Error::aborted())) {
        Ok(time) => time,
        Err(cause) => return Err(vm.abort_start(cause).await),
    };
    let provenance = Arc::new(Mutex::new(without_model(&branch)));
    let running = Arc::new(Running {
        vm,
        was_cut_short: AtomicBool::new(false),
        provenance: provenance.clone(),
        stopping: CancellationToken::new(),
        saved: OnceCell::new(),
    });
    let timed = running.clone();
    tokio::spawn(async move {
        if tokio::time::timeout(time_for_work, timed.stopping.cancelled()).await.is_err() {
            timed.stop().await;
        }
    });
    workspace.isolate(Box::new(Sandbox(running)));
    Ok(ActiveSandbox { info: SandboxInfo::E2b { branch }, provenance: Some(provenance) })
}

impl Running {
    /// Saves the work and stops the VM, once. No command runs afterwards, since its work would be
    /// lost.
    async fn stop(&self) -> &Saved {
        self.stopping.cancel();
        let by = self.provenance.lock().clone();
        self.saved.get_or_init(|| self.vm.stop(&by)).await
    }
}

#[async_trait]
impl Isolation for Sandbox {
    fn working_dir(&self) -> &Path {
        Path::new(&self.0.vm.state.repo_path)
    }

    fn home(&self) -> &Path {
        self.working_dir().parent().unwrap_or(self.working_dir())
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn allows_network(&self) -> bool {
        self.0.vm.state.options.network.unwrap_or(true)
    }

    fn check(&self, _: &Path, _: Intent) -> Result<()> {
        Err("the sandbox is another machine, which cannot reach this one's files".into())
    }

    async fn run(
        &self,
        script: Script<'_>,
        streams: Streams,
        _: &Children,
    ) -> io::Result<Finished> {
        let Running { vm, stopping, .. } = &*self.0;
        stopping.run_until_cancelled(vm.run(script, streams)).await.unwrap_or_else(|| {
            self.0.was_cut_short.store(true, Ordering::Relaxed);
            Err(io::Error::other(TIME_IS_UP))
        })
    }

    async fn close(&self) -> Result<Vec<String>> {
        let was_cut_short = self.0.was_cut_short.load(Ordering::Relaxed);
        let Saved { warnings, mut errors, .. } = self.0.stop().await.clone();
        errors.extend(was_cut_short.then(|| TIME_IS_UP.to_owned()));
        if errors.is_empty() {
            Ok(warnings)
        } else {
            Err([errors, warnings].concat().join("\n").into())
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let Running { vm, stopping, .. } = &*self.0;
        if !stopping.is_cancelled() {
            stopping.cancel();
            vm.host.tell(vm.request("rescue", json!({ "state": vm.state })));
        }
    }
}
