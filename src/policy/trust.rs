//! `~/.gitagent/trust.json`: the user's answers on which folders and repositories may run code.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::answers;
use crate::env::Env;
use crate::folders::{Choice, Folders};

/// Holds the real path of a folder that the web UI was started in without trust. A variable reaches
/// its sessions whichever copy of this package it has imported, and the commands that it starts.
pub const UNTRUSTED_DIR: &str = "GITAGENT_UNTRUSTED_DIR";

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Trust {
    /// The SDK trusts the agent that it is given.
    #[default]
    Given,
    /// The SDK's `trust: true`, which also covers a fetched agent and the workspace.
    Explicit,
    /// A command with no terminal trusts a folder that was named, unless the user has refused it.
    Named,
    /// It trusts the folder that it merely runs in only if the user has trusted that before.
    Remembered,
    /// Given by a flag, and remembered.
    Declared,
    /// Ask once, if the agent has parts that need it.
    Ask,
    Withheld,
}

impl Trust {
    /// What the caller's trust comes to for this agent. A command that cannot ask starts from
    /// `Remembered`.
    pub fn for_agent(self, folders: &Folders) -> Self {
        match self {
            _ if folders.home.origin.is_some() => self.for_stranger(),
            Self::Remembered if folders.choice != Choice::Found => Self::Named,
            trust => trust,
        }
    }

    /// For code that the user did not choose by naming a folder of their own.
    pub fn for_stranger(self) -> Self {
        if matches!(self, Self::Given | Self::Named) { Self::Remembered } else { self }
    }

    /// Nobody has looked at a clone, as they have at a folder that they name. `given` is the
    /// option `repo.trust`.
    pub fn for_clone(self, given: Option<bool>) -> Self {
        match (given, self) {
            (Some(true), _) => Self::Given,
            (None, Self::Declared | Self::Ask) => self,
            _ => Self::Withheld,
        }
    }

    /// Whether the answer may be no.
    pub fn is_in_question(self) -> bool {
        !matches!(self, Self::Given | Self::Explicit | Self::Declared)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Answers {
    /// By a folder's real path, or a repository's URL.
    trusted: BTreeMap<String, bool>,
}

pub struct TrustStore {
    file: PathBuf,
    untrusted_dir: Option<String>,
}

impl TrustStore {
    pub fn of(env: &Env) -> Self {
        Self {
            file: env.home().join(".gitagent/trust.json"),
            untrusted_dir: env.get(UNTRUSTED_DIR).map(str::to_owned),
        }
    }

    /// A store that cannot be read knows nothing, so the user is asked again.
    pub fn answer(&self, subject: &str) -> Option<bool> {
        answers::read::<Answers>(&self.file).ok()?.trusted.get(subject).copied()
    }

    /// Whether `subject` is trusted without asking.
    pub fn knows(&self, trust: Trust, subject: &str) -> bool {
        match trust {
            Trust::Given | Trust::Explicit | Trust::Declared => true,
            Trust::Named if self.untrusted_dir.as_deref() == Some(subject) => false,
            Trust::Named => self.answer(subject) != Some(false),
            Trust::Ask | Trust::Remembered => self.answer(subject) == Some(true),
            Trust::Withheld => false,
        }
    }

    pub fn remember(&self, subject: &str, is_trusted: bool) -> io::Result<()> {
        answers::change(&self.file, |it: &mut Answers| {
            it.trusted.extend([(subject.into(), is_trusted)])
        })
    }
}
