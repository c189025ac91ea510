//! A clone in an e2b VM. The SDK is JavaScript, so the host drives it: `js/sandbox.js` is the other
//! side.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Options, Place};
use crate::host::{Host, Request};
use crate::process::{Captured, Children, Ending, Finished, Streams};
use crate::protocol::ABORTED;
use crate::workspace::{Intent, Isolation, Script, Workspace};

struct Vm {
    id: String,
    host: Arc<dyn Host>,
    dir: PathBuf,
    network: bool,
    is_closed: AtomicBool,
}

pub(super) async fn open(
    workspace: &mut Workspace,
    options: &Options,
    host: &Arc<dyn Host>,
    abort: &CancellationToken,
) -> Result<Place, String> {
    #[derive(Deserialize)]
    struct Started {
        dir: PathBuf,
        branch: String,
    }
    let mut vm = Vm {
        id: uuid::Uuid::new_v4().to_string(),
        host: host.clone(),
        dir: PathBuf::new(),
        network: options.network.unwrap_or(true),
        is_closed: AtomicBool::new(false),
    };
    let vars: HashMap<_, _> = workspace.env.vars().collect();
    let args = json!({ "options": options, "dir": workspace.dir, "vars": vars });
    let started = abort.run_until_cancelled(host.ask_for(vm.request("start", args))).await;
    match started.unwrap_or_else(|| Err(ABORTED.into())) {
        Ok(Started { dir, branch }) => {
            vm.dir = dir;
            workspace.isolate(Box::new(vm));
            Ok(Place::E2b { branch })
        }
        Err(cause) => Err(match vm.close().await {
            Ok(_) => cause,
            Err(also) => format!("{cause}\n{also}"),
        }),
    }
}

impl Vm {
    fn request(&self, action: &'static str, args: Value) -> Request {
        Request::Vm { vm: self.id.clone(), action, args }
    }
}

#[async_trait]
impl Isolation for Vm {
    fn working_dir(&self) -> &Path {
        &self.dir
    }

    fn home(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn allows_network(&self) -> bool {
        self.network
    }

    fn check(&self, _: &Path, _: Intent) -> Result<(), String> {
        Err("the sandbox is another machine, which cannot reach this one's files".into())
    }

    async fn run(
        &self,
        script: Script<'_>,
        streams: Streams,
        _: &Children,
    ) -> io::Result<Finished> {
        #[derive(Deserialize)]
        struct Ran {
            /// `None` after a timeout.
            code: Option<i32>,
            stdout: String,
            stderr: String,
        }
        let Script { argv, cwd, input, timeout, keep } = script;
        let args = json!({
            "argv": argv,
            "cwd": crate::files::os::slashed(cwd),
            "input": BASE64.encode(input),
            "seconds": timeout.as_secs_f64(),
            "merged": streams == Streams::Merged,
            // The byte too many shows that output was dropped.
            "keep": keep + 1,
        });
        let ran: Ran =
            self.host.ask_for(self.request("run", args)).await.map_err(io::Error::other)?;
        let captured = |encoded: &str| {
            let mut bytes = BASE64.decode(encoded).map_err(io::Error::other)?;
            let excess = bytes.len().saturating_sub(keep);
            bytes.drain(..excess);
            io::Result::Ok(Captured { bytes, truncated: excess > 0 })
        };
        Ok(Finished {
            ending: ran.code.map_or(Ending::TimedOut, Ending::Exited),
            stdout: captured(&ran.stdout)?,
            stderr: captured(&ran.stderr)?,
        })
    }

    async fn close(&self) -> Result<Vec<String>, String> {
        self.is_closed.store(true, Ordering::Relaxed);
        self.host.ask(self.request("stop", Value::Null)).await.map(|_| Vec::new())
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        if !*self.is_closed.get_mut() {
            self.host.tell(self.request("stop", Value::Null));
        }
    }
}
