//! Describes a running sandbox to the session, the model and the user.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::git::Provenance;
use crate::protocol::SandboxInfo;

/// The sandbox that a session's tools run in.
#[derive(Debug, Clone)]
pub struct ActiveSandbox {
    pub info: SandboxInfo,
    /// For the commit that is made when a VM stops.
    pub(super) provenance: Option<Arc<Mutex<Provenance>>>,
}

impl ActiveSandbox {
    pub fn note_turn(&self, now: impl FnOnce() -> Provenance) {
        if let Some(provenance) = &self.provenance {
            *provenance.lock() = now();
        }
    }

    /// The description of the sandbox for the system prompt.
    pub fn instruction(&self) -> String {
        let SandboxInfo::Local { network } = self.info else {
            return "Your tools run in a sandbox: a virtual machine with a clone of the repository. \
                    Only what is in that clone outlasts the session.".into();
        };
        let system =
            if cfg!(target_os = "macos") { include_str!("local/prompt-macos.md") } else { "" };
        let network = if network { "" } else { "There is no network." };
        [include_str!("local/prompt.md"), system, network].concat().trim_end().into()
    }
}

impl fmt::Display for ActiveSandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.info {
            SandboxInfo::E2b { branch } => write!(f, "e2b, on the branch {branch}"),
            SandboxInfo::Local { network: true } => f.write_str("local, with network"),
            SandboxInfo::Local { network: false } => f.write_str("local, no network"),
        }
    }
}
