//! Decides about one call, from the rules, the mode and the agent's own demands.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::action::Action;
use super::grants::Grants;
use super::protected::{self, Target};
use super::rules::{READING, RuleList, Rules};
use crate::env::Env;
use crate::files;
use crate::protocol::{Access, Hint, Object, PermissionMode, Permissions, Result};
use crate::workspace::Workspace;

/// Who can be asked about a call.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Approver {
    #[default]
    Nobody,
    /// Asked only where the agent or the permissions demand it.
    Person,
    /// `canUseTool`: asked about every change that no rule allows.
    Callback,
}

#[derive(Debug, Clone)]
pub struct Policy {
    pub human_in_the_loop: bool,
    /// The agent has a guard, which was left out for want of trust.
    pub lacks_guard: bool,
    /// Something limits the run, so changing a file that could lift the limit needs approval.
    pub is_restricted: bool,
    /// The workspace is the agent's own folder.
    pub is_agent: bool,
    /// The session is one user's on a server, whose network is not theirs to use.
    pub serves_user: bool,
    approver: Approver,
    rules: Arc<Rules>,
    has_permissions: bool,
    /// Shared with sub-agents, since the user can change it in mid-session.
    mode: Arc<Mutex<Mode>>,
    first_mode: Mode,
    /// A sub-agent that only plans, whatever the mode.
    is_read_only: bool,
    pub grants: Grants,
}

#[derive(Debug, Clone, Copy)]
struct Mode {
    name: PermissionMode,
    /// Changes that it does not allow need approval. Without this they run.
    is_binding: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Allow,
    /// With what an answer of "always" would allow, if such an answer can hold.
    Ask(Option<String>),
    Refuse(String, Option<Hint>),
}

pub struct Attempt<'a> {
    pub tool: &'a str,
    pub access: Access,
    pub requires_confirmation: bool,
    pub is_asked_by_hook: bool,
    /// It is Gitagent's own `cli`, and no tool that has taken that name.
    pub is_shell: bool,
    pub is_sandboxed: bool,
    pub args: &'a Object,
    pub workspace: &'a Workspace,
}

impl Attempt<'_> {
    fn changes(&self) -> bool {
        matches!(self.access, Access::EditsFile | Access::Concurrent | Access::Changes)
    }

    fn only_reads(&self, action: &Action) -> bool {
        self.is_shell && action.only_reads()
    }
}

/// The permissions that are in force.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PermissionSummary {
    /// Null if none is set, so that calls which no rule matches run.
    pub mode: Option<PermissionMode>,
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    /// The calls to which the user has said "always" in this workspace.
    pub always: Vec<String>,
}

impl Policy {
    /// `mode` is the client's `permissionMode`, which wins over that of `permissions`.
    pub fn new(
        permissions: Option<&Permissions>,
        mode: PermissionMode,
        approver: Approver,
        workspace: &Path,
        env: &Env,
    ) -> Result<Self> {
        let given = Some(mode).filter(|mode| *mode != PermissionMode::Default);
        let name = given.or(permissions.and_then(|it| it.mode));
        let mode = Mode {
            name: name.unwrap_or_default(),
            is_binding: name.is_some() && permissions.is_some(),
        };
        let rules = permissions.map(|it| Rules::new(it, workspace, env)).transpose()?;
        Ok(Self {
            human_in_the_loop: false,
            lacks_guard: false,
            is_restricted: permissions.is_some(),
            is_agent: false,
            serves_user: false,
            approver,
            rules: Arc::new(rules.unwrap_or_default()),
            has_permissions: permissions.is_some(),
            mode: Arc::new(Mutex::new(mode)),
            first_mode: mode,
            is_read_only: false,
            grants: Grants::of(workspace, env),
        })
    }

    /// Makes this a sub-agent's policy, which can only be stricter than its parent's.
    pub fn inherit(&mut self, parent: &Self) {
        let mut rules = Rules::clone(&parent.rules);
        rules.ask.extend(&self.rules.ask);
        rules.deny.extend(&self.rules.deny);
        self.rules = Arc::new(rules);
        self.is_read_only = parent.is_read_only || self.first_mode.name == PermissionMode::Plan;
        self.mode = parent.mode.clone();
        self.has_permissions = parent.has_permissions;
        self.lacks_guard |= parent.lacks_guard;
        self.is_restricted |= parent.is_restricted;
    }

    pub fn mode(&self) -> PermissionMode {
        if self.is_read_only { PermissionMode::Plan } else { self.mode.lock().name }
    }

    /// `None` leaves plan mode, for the mode that the session began with.
    pub fn set_mode(&self, name: Option<PermissionMode>) {
        *self.mode.lock() = match name {
            None if self.first_mode.name != PermissionMode::Plan => self.first_mode,
            name => Mode { name: name.unwrap_or_default(), is_binding: true },
        };
    }

    pub fn summary(&self) -> PermissionSummary {
        let (Mode { name, is_binding }, Rules { allow, ask, deny }) =
            (*self.mode.lock(), &*self.rules);
        PermissionSummary {
            mode: (is_binding || name != PermissionMode::Default).then_some(name),
            allow: allow.written(),
            ask: ask.written(),
            deny: deny.written(),
            always: self.grants.list().into_iter().collect(),
        }
    }

    /// Whether a rule denies every call of this tool.
    pub fn denies(&self, tool: &str) -> bool {
        self.rules.deny.for_tool(tool).is_some()
    }

    /// Whether an allow or ask rule is about this tool.
    pub fn has_rule_for(&self, tool: &str) -> bool {
        let Rules { allow, ask, .. } = &*self.rules;
        [allow, ask].iter().any(|rules| rules.for_tool(tool).or(rules.about(&[tool])).is_some())
    }

    /// Whether a search must pass over this file, whose path is whole.
    pub fn hides(&self, path: &Path) -> bool {
        let hides = |rules: &RuleList| {
            rules.about(&READING).is_some()
                && [path, &files::real_path(path)]
                    .iter()
                    .any(|it| rules.for_path(&READING, it).is_some())
        };
        hides(&self.rules.deny) || hides(&self.rules.ask)
    }

    pub fn decide(&self, attempt: &Attempt) -> Decision {
        let action = Action::new(attempt.tool, attempt.args, attempt.workspace);
        match self.refusal(attempt, &action) {
            Some((cause, hint)) => Decision::Refuse(cause, hint),
            None if self.mode() == PermissionMode::BypassPermissions => Decision::Allow,
            None => self.allow_or_ask(attempt, &action),
        }
    }

    /// Why no approval could let the call run, if that is so.
    fn refusal(&self, attempt: &Attempt, action: &Action) -> Option<(String, Option<Hint>)> {
        let (mode, deny) = (self.mode(), &self.rules.deny);
        let cause = if let Some(rule) = action.first_match(deny) {
            format!("the rule {rule} denies it. Do not try another way to do the same")
        } else if self.serves_user
            && action.is_fetch()
            && !action.is_allowed_by(&self.rules.allow, false)
            && action.first_match(&self.rules.ask).is_none()
        {
            "no rule lets this user fetch from that server".into()
        } else if attempt.changes() && self.lacks_guard {
            let cause = "this folder is not trusted, so its guard did not run";
            return Some((cause.into(), Some(Hint::Trust)));
        } else if attempt.changes() && mode == PermissionMode::Plan && !attempt.only_reads(action) {
            let more = ", and this command is not known to only read. Plain uses of ls, cat, grep, find, git status, git log and git diff are, in the working folder";
            let more = if action.is_command() { more } else { "" };
            format!("nothing may be changed in plan mode{more}")
        } else if mode == PermissionMode::BypassPermissions || self.approver == Approver::Nobody {
            let rule = action.is_beyond(deny)?;
            format!(
                "it cannot be checked against the rule {rule}. Write it more plainly, and search with the grep tool"
            )
        } else {
            return None;
        };
        Some((cause, None))
    }

    fn allow_or_ask(&self, attempt: &Attempt, action: &Action) -> Decision {
        use PermissionMode::{AcceptEdits, Plan};
        let (mode, Rules { allow, ask, deny }) = (self.mode(), &*self.rules);
        let is_binding = self.mode.lock().is_binding;
        let target = self.target(attempt, is_binding);
        let is_asked_by_rule =
            action.first_match(ask).or(action.is_beyond(ask)).or(action.is_beyond(deny)).is_some();
        let is_watched = self.human_in_the_loop
            || (self.approver == Approver::Callback && !self.has_permissions);
        let is_harmless = || {
            action.is_command()
                && !is_watched
                && (attempt.only_reads(action) || (attempt.is_shell && attempt.is_sandboxed))
        };
        let is_accepted = mode == AcceptEdits && target == Some(Target::Inside);
        let is_supervised =
            is_binding || self.human_in_the_loop || self.approver == Approver::Callback;
        let is_due = attempt.requires_confirmation
            || (action.is_fetch() && (mode == Plan || self.denies("cli")))
            || (attempt.changes() && is_supervised && !is_accepted && !is_harmless());
        let is_protected = target == Some(Target::Protected);
        let needs_approval = is_protected
            || attempt.is_asked_by_hook
            || is_asked_by_rule
            || (is_due && !action.is_allowed_by(allow, self.is_agent));
        match self.approver {
            _ if !needs_approval => Decision::Allow,
            Approver::Nobody => {
                let cause = match is_protected && !is_due {
                    true => {
                        "this run is restricted, and Gitagent or git runs or obeys that file, so changing it needs approval. There is nobody to ask"
                    }
                    false => "it needs approval and there is nobody to ask",
                };
                Decision::Refuse(cause.into(), Some(Hint::Approve))
            }
            Approver::Person if self.grants.list().contains(&action.grant()) => Decision::Allow,
            Approver::Person => Decision::Ask(Some(action.grant())),
            Approver::Callback => Decision::Ask(None),
        }
    }

    /// The kind of file that a `write` or `edit` would change, where that affects the decision.
    fn target(&self, attempt: &Attempt, is_binding: bool) -> Option<Target> {
        let matters =
            self.is_restricted || is_binding || self.mode() == PermissionMode::AcceptEdits;
        let path = attempt.args.get("path")?.as_str()?;
        (matters && attempt.access == Access::EditsFile)
            .then(|| protected::classify(path, attempt.workspace, self.is_agent))
    }
}
