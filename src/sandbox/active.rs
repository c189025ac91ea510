//! Describes a running sandbox to the session, the model and the user.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::git::Provenance;
use crate::protocol::SandboxInfo;

/// The sandbox that a session's tools run in.
#[derive(Debug, Clone)]
pub enum ActiveSandbox {
    E2b {
        branch: String,
        /// For the commit that is made when the VM stops.
        provenance: Arc<Mutex<Provenance>>,
    },
    Local {
        network: bool,
    },
}

impl ActiveSandbox {
    pub fn info(&self) -> SandboxInfo {
        match self {
            Self::E2b { branch, .. } => SandboxInfo::E2b { branch: branch.clone() },
            Self::Local { network } => SandboxInfo::Local { network: *network },
        }
    }

    pub fn note_turn(&self, now: impl FnOnce() -> Provenance) {
        if let Self::E2b { provenance, .. } = self {
            *provenance.lock() = now();
        }
    }

    /// The description of the sandbox for the system prompt.
    pub fn instruction(&self) -> String {
        let Self::Local { network } = self else {
            return "Your tools run in a sandbox: a virtual machine with a clone of the repository. \
                    Only what is in that clone outlasts the session.".into();
        };
        let system =
            if cfg!(target_os = "macos") { include_str!("local/prompt-macos.md") } else { "" };
        let network = if *network { "" } else { "There is no network." };
        [include_str!("local/prompt.md"), system, network].concat().trim_end().into()
    }
}

impl fmt::Display for ActiveSandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::E2b { branch, .. } => write!(f, "e2b, on the branch {branch}"),
            Self::Local { network: true } => f.write_str("local, with network"),
            Self::Local { network: false } => f.write_str("local, no network"),
        }
    }
}
