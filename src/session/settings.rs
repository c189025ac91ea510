//! A client's options, checked and resolved once. Nothing changes them afterwards.

use std::sync::Arc;

use super::events::EventSink;
use super::options::{Options, Purpose, UnknownOption};
use super::repo::Repo;
use super::test_run::TestRun;
use crate::env::Env;
use crate::files::yaml::is_near_key;
use crate::folders::{Caller, Choice, Folders};
use crate::journal::Kind;
use crate::policy::{Approver, Trust, UNTRUSTED_DIR};
use crate::protocol::{Permissions, Result, ToolFilter, bail, split_rule};

#[derive(Clone)]
pub(super) struct Settings {
    pub folders: Folders,
    /// In repo mode, the clone that is the workspace.
    pub clone: Option<Arc<Repo>>,
    /// Creates the files that the agent lacks, once nothing else stands in the way of a run.
    pub scaffolds: bool,
    /// In the agent's code.
    pub trust: Trust,
    /// In the project's servers, sub-agents and commands.
    pub workspace_trust: Trust,
    /// The tool filters of the sessions above this one, and then this one's. A tool must pass each.
    pub filters: Vec<ToolFilter>,
    /// The client has allowed `cli` by that very name.
    pub names_shell: bool,
    /// The client's, with blank texts left out. A sub-agent's are derived from its parent's.
    pub options: Options,
}

/// Refuses options that contradict each other, before anything is cloned or written.
pub(super) fn check(options: &Options, events: &EventSink) -> Result<()> {
    for UnknownOption { within, name, known } in &options.unknown_options {
        // A near miss is an error, since the run would lack a restriction that was meant.
        if let Some(meant) = known.iter().find(|meant| is_near_key(name, meant)) {
            bail!(Usage, "Invalid option {within}{name}: it is called {meant}");
        }
        events.warn(&format!("There is no option {within}{name}, so it has no effect"));
    }
    let mut rules = options.permissions.iter().flat_map(Permissions::rules);
    if let Some(cause) = rules.find_map(|rule| split_rule(rule).err()) {
        bail!(Usage, "Invalid option permissions: {cause}");
    }
    if options.user.is_some() && options.repo.is_some() && options.agent.is_none() {
        bail!(
            Usage,
            "With user and repo, name the agent too, or the user's data would be in the clone"
        );
    }
    if options.shared_memory.is_some() && options.user.is_none() {
        bail!(Usage, "The option sharedMemory needs user");
    }
    if !options.approvals.is_empty()
        && (options.fork_session || !(options.resume.is_some() || options.r#continue))
    {
        bail!(
            Usage,
            "The option approvals needs resume, and no forkSession, since a call runs once"
        );
    }
    match (&options.resume, options.r#continue) {
        (Some(_), true) => bail!(Usage, "The options resume and continue are mutually exclusive"),
        (None, false) if options.fork_session => {
            bail!(Usage, "The option forkSession needs resume or continue")
        }
        _ => Ok(()),
    }
}

impl Settings {
    pub fn resolve(mut options: Options, clone: Option<Arc<Repo>>, env: &Env) -> Result<Self> {
        let mut location = options.location();
        let has_agent = location.agent.as_ref().is_some_and(|agent| !agent.trim().is_empty());
        if let Some(clone) = &clone {
            let dir = Some(clone.checkout.dir.clone());
            (location.cwd, location.dir) = (dir.clone(), dir.filter(|_| !has_agent));
        }
        let folders = match &options.test_run {
            Some(test) => test.folders.clone(),
            None => Folders::resolve(&location, options.caller, env)?,
        };
        let is_cloned_agent = clone.is_some() && !has_agent;
        let scaffolds = options.reference.is_none()
            && match (options.caller, folders.choice) {
                _ if is_cloned_agent => true,
                _ if options.kind != Kind::User || folders.home.learns_elsewhere() => false,
                (Caller::Sdk, _) | (_, Choice::Named) => false,
                (_, Choice::HomeAgent) => !folders.home.has_manifest(),
                (_, Choice::Dir) => options.sandbox.is_none(),
                (_, Choice::Found) => options.sandbox.is_none() && !folders.is_separate(),
            };
        let of_clone = options.repo.as_ref().map(|repo| options.trust.for_clone(repo.trust));
        let trust = match of_clone.filter(|_| is_cloned_agent) {
            Some(trust) => trust,
            // The web UI passes the answer that it was given to all the sessions that it starts.
            None if options.trust == Trust::Given
                && env.get(UNTRUSTED_DIR) == Some(&folders.home.name()) =>
            {
                Trust::Withheld
            }
            None => options.trust.for_agent(&folders),
        };
        let workspace_trust = match options.test_run {
            // Nobody was asked about the files of a test.
            Some(_) => Trust::Withheld,
            // A user must not be able to make the host run what they wrote.
            None if options.user.is_some() => Trust::Withheld,
            None => of_clone.unwrap_or(options.trust.for_stranger()),
        };
        for text in [&mut options.model, &mut options.env, &mut options.session_id] {
            text.take_if(|text| text.trim().is_empty());
        }
        options.constraints.effort = options.effort;
        let filters = [options.tool_filter()].into_iter().filter(|it| !it.is_empty()).collect();
        let allowed = options.permissions.iter().flat_map(|it| &it.allow);
        let names_shell =
            allowed.chain(options.allowed_tools.iter().flatten()).any(|it| it == "cli");
        Ok(Self {
            folders,
            clone,
            scaffolds,
            trust,
            workspace_trust,
            filters,
            names_shell,
            options,
        })
    }

    pub fn test_run(&self) -> Option<&TestRun> {
        self.options.test_run.as_deref()
    }

    pub fn keeps_journal(&self) -> bool {
        self.options.persist_session != Some(false) && !self.is_inspection()
    }

    /// The clone, if the agent is the one that it holds.
    pub fn cloned_agent(&self) -> Option<&Repo> {
        self.clone.as_deref().filter(|_| !self.folders.is_separate())
    }

    /// What the user trusts or does not, for the agent's code.
    pub fn trust_subject(&self) -> String {
        self.cloned_agent()
            .map_or_else(|| self.folders.home.name(), |it| it.checkout.access.url.clone())
    }

    /// Whether a person at a terminal or in an editor can answer the model's questions.
    pub fn can_ask_user(&self) -> bool {
        (self.options.caller == Caller::Command || self.options.shows_questions)
            && self.options.approver == Approver::Person
            && self.options.kind == Kind::User
            && self.test_run().is_none()
    }

    pub fn is_inspection(&self) -> bool {
        self.options.purpose == Purpose::Inspect
    }

    /// Whether they limit what the model may do.
    pub fn restricts(&self) -> bool {
        !self.filters.is_empty()
            || self.options.hooks.iter().any(|name| name == "preToolUse" || name == "preQuery")
            || self.trust == Trust::Withheld
    }
}
