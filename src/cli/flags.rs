//! The flags that a conversation and the commands share.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use crate::folders::{Caller, Location};
use crate::policy::{Approver, PermissionMode, Trust};
use crate::protocol::{self, Effort};
use crate::service::Subject;
use crate::session::Options;

// Clap would show a doc comment here as the help of each command that has these.
#[derive(clap::Args)]
pub(super) struct Place {
    /// The agent: a folder, or a git URL with an optional #ref [default: the nearest, else your home agent]
    #[arg(short, long, value_name = "PATH|URL", global = true, value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// The folder where the agent's tools work [default: the current one]
    #[arg(long, value_name = "PATH", global = true)]
    pub cwd: Option<PathBuf>,
    /// The folder for journals, snapshots and caches [default: the agent's .gitagent/]
    #[arg(long, value_name = "PATH", global = true)]
    state_dir: Option<PathBuf>,
    /// One folder as both the agent and the place where it works
    #[arg(short, long, value_name = "PATH", global = true)]
    dir: Option<PathBuf>,
    /// Use this user's private memory, sessions and files
    #[arg(long, value_name = "ID", global = true)]
    user: Option<String>,
}

impl Place {
    /// For a command that asks no question about trust.
    pub fn subject(&self) -> Subject {
        let location = Location {
            agent: self.agent.clone(),
            cwd: self.cwd.clone(),
            state_dir: self.state_dir.clone(),
            dir: self.dir.clone(),
            user: self.user.clone(),
            ..Location::default()
        };
        Subject {
            location,
            trust: Trust::Remembered,
            caller: Caller::Command,
            ..Subject::default()
        }
    }
}

// The model of a conversation, in the terminal or for another program.
#[derive(clap::Args)]
pub(super) struct ModelFlags {
    /// provider:id, or provider:id@base-url
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// How hard the model thinks: low, medium, high or max
    #[arg(long, value_name = "LEVEL")]
    effort: Option<Effort>,
    /// Lay config/<NAME>.yaml over config/default.yaml
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
}

impl ModelFlags {
    pub fn apply(&self, options: Options) -> Options {
        Options { model: self.model.clone(), effort: self.effort, env: self.env.clone(), ..options }
    }
}

// The flags that bound one session.
#[derive(clap::Args)]
pub(super) struct Limits {
    /// Most model replies for one prompt [default: 200]
    #[arg(long, value_name = "N", value_parser = turns)]
    max_turns: Option<NonZeroU32>,
    /// Make no further request once this much is spent
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_budget_usd: Option<f64>,
}

impl Limits {
    pub fn apply(&self, options: Options) -> Options {
        Options { max_turns: self.max_turns, max_budget_usd: self.max_budget_usd, ..options }
    }
}

// The flags of every command that runs the agent.
#[derive(clap::Args)]
pub(super) struct Permissions {
    /// Approve everything that would ask
    #[arg(short, long)]
    pub yes: bool,
    /// default asks before changes, acceptEdits before all but edits, and plan allows none
    #[arg(long, value_name = "MODE", conflicts_with = "yes", value_parser = PermissionMode::parse)]
    permission_mode: Option<PermissionMode>,
    #[command(flatten)]
    trust_flags: TrustFlags,
}

#[derive(clap::Args, Default, PartialEq)]
pub(super) struct TrustFlags {
    /// Run the folder's hooks, tools, plugins and servers without asking, now and later
    #[arg(long)]
    trust: bool,
    /// Leave out the folder's hooks, tools, plugins and servers for this run
    #[arg(long, conflicts_with = "trust")]
    no_trust: bool,
}

impl Permissions {
    /// `can_ask`: a person is at the terminal.
    pub fn apply(&self, options: Options, can_ask: bool) -> Options {
        let permission_mode =
            if self.yes { PermissionMode::BypassPermissions } else { PermissionMode::Default };
        Options {
            permission_mode,
            permissions: self
                .permission_mode
                .map(|mode| protocol::Permissions { mode: Some(mode), ..Default::default() }),
            approver: if can_ask { Approver::Person } else { Approver::Nobody },
            trust: self.trust_flags.resolve(can_ask),
            caller: Caller::Command,
            ..options
        }
    }
}

impl TrustFlags {
    pub fn resolve(&self, can_ask: bool) -> Trust {
        match self {
            Self { trust: true, .. } => Trust::Declared,
            Self { no_trust: true, .. } => Trust::Withheld,
            _ if can_ask => Trust::Ask,
            _ => Trust::Remembered,
        }
    }
}

fn turns(text: &str) -> Result<NonZeroU32, &'static str> {
    text.parse().map_err(|_| "expected a whole number, 1 or more")
}

pub(super) fn dollars(text: &str) -> Result<f64, &'static str> {
    let usd = text.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd > 0.0);
    usd.ok_or("expected a number above 0, such as 0.50")
}
