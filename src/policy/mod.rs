//! Whether a call may run, must ask, or is refused; and which folders are trusted.

mod trust;

use std::path::Path;

use serde::Deserialize;

pub use trust::{Trust, TrustStore, is_risky_for_host, is_risky_variable};

use crate::env::is_dotenv;
use crate::files;
use crate::protocol::{Access, Object};
use crate::source::CONTROLS;
use crate::workspace::Workspace;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PermissionMode {
    #[default]
    Default,
    AcceptEdits,
    Plan,
    BypassPermissions,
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
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Allow,
    Ask,
    Refuse(&'static str),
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
                "this folder is not trusted, so its guard did not run. Pass --trust to run it",
            );
        }
        let needs_approval = match self.mode {
            PermissionMode::Plan if changes => {
                return Decision::Refuse("nothing may be changed in plan mode");
            }
            PermissionMode::BypassPermissions => false,
            PermissionMode::AcceptEdits if attempt.is_plain_edit() => false,
            _ => {
                attempt.requires_confirmation
                    || (changes && (self.human_in_the_loop || self.approver == Approver::Callback))
            }
        };
        match (needs_approval, self.approver) {
            (false, _) => Decision::Allow,
            (true, Approver::Nobody) => Decision::Refuse(
                "it needs approval and there is nobody to ask. Pass --yes, or in the SDK set permissionMode or canUseTool",
            ),
            (true, _) => Decision::Ask,
        }
    }
}

impl Attempt<'_> {
    /// An edit of one of the project's own files, and of none that Gitagent or git runs or obeys.
    fn is_plain_edit(&self) -> bool {
        let Some(path) = self
            .args
            .get("path")
            .and_then(|path| path.as_str())
            .filter(|path| self.access == Access::EditsFile && !path.starts_with('~'))
        else {
            return false;
        };
        let real = |path: &Path| files::real_path(&self.workspace.dir.join(path));
        let (target, dir) = (real(Path::new(path)), real(Path::new(".")));
        let inside =
            target.strip_prefix(&dir).ok().and_then(Path::to_str).and_then(files::contained);
        let Some(inside) = inside.map(|inside| inside.to_ascii_lowercase()) else { return false };
        let mut host_code = self.workspace.host_code.iter().map(|path| real(path));
        !is_dotenv(&inside)
            && !inside.split('/').any(|part| part == ".git")
            && !inside.split('/').next().is_some_and(|top| CONTROLS.contains(&top))
            && !host_code.any(|path| target.starts_with(&path) && !dir.starts_with(&path))
    }
}
