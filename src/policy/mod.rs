//! Whether a call may run, must ask, or is refused; and which folders are trusted.

mod dotenv;
mod protected;
mod trust;

use serde::Deserialize;

pub use dotenv::FolderEnv;
pub use trust::{Trust, TrustStore, UNTRUSTED_DIR};

use crate::protocol::{Access, Hint, Object};
use crate::workspace::Workspace;
use protected::Target;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum PermissionMode {
    #[default]
    Default,
    AcceptEdits,
    Plan,
    BypassPermissions,
}

impl PermissionMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::AcceptEdits => "acceptEdits",
            Self::Plan => "plan",
            Self::BypassPermissions => "bypassPermissions",
        }
    }
}

/// Who can be asked about a call.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Approver {
    #[default]
    Nobody,
    /// Asked only where the agent demands it.
    Person,
    /// `canUseTool`: asked about every change.
    Callback,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Policy {
    pub mode: PermissionMode,
    pub approver: Approver,
    pub human_in_the_loop: bool,
    /// The agent has a guard, which was left out for want of trust.
    pub lacks_guard: bool,
    /// Something limits the run, so changing a file that could lift the limit needs approval.
    pub is_restricted: bool,
    /// The workspace is the agent's own folder.
    pub is_agent: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Allow,
    Ask,
    Refuse(&'static str, Option<Hint>),
}

pub struct Attempt<'a> {
    pub access: Access,
    pub requires_confirmation: bool,
    pub args: &'a Object,
    pub workspace: &'a Workspace,
}

impl Policy {
    pub fn decide(&self, attempt: &Attempt) -> Decision {
        let changes =
            matches!(attempt.access, Access::EditsFile | Access::Concurrent | Access::Changes);
        if changes && self.lacks_guard {
            return Decision::Refuse(
                "this folder is not trusted, so its guard did not run",
                Some(Hint::Trust),
            );
        }
        match self.mode {
            PermissionMode::Plan if changes => {
                return Decision::Refuse("nothing may be changed in plan mode", None);
            }
            PermissionMode::BypassPermissions => return Decision::Allow,
            _ => {}
        }
        let target = self.target(attempt);
        let is_accepted =
            self.mode == PermissionMode::AcceptEdits && target == Some(Target::Inside);
        let is_supervised = self.human_in_the_loop || self.approver == Approver::Callback;
        let refusal = if attempt.requires_confirmation || (changes && is_supervised && !is_accepted)
        {
            "it needs approval and there is nobody to ask"
        } else if target == Some(Target::Protected) {
            "this run is restricted, and Gitagent or git runs or obeys that file, so changing it needs approval. There is nobody to ask"
        } else {
            return Decision::Allow;
        };
        if self.approver == Approver::Nobody {
            Decision::Refuse(refusal, Some(Hint::Approve))
        } else {
            Decision::Ask
        }
    }

    /// The kind of file that a `write` or `edit` would change, where that affects the decision.
    fn target(&self, attempt: &Attempt) -> Option<Target> {
        let matters = self.is_restricted || self.mode == PermissionMode::AcceptEdits;
        let path = attempt.args.get("path")?.as_str()?;
        (matters && attempt.access == Access::EditsFile)
            .then(|| protected::classify(path, attempt.workspace, self.is_agent))
    }
}
