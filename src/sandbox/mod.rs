//! Isolated workspaces: a jail around the folder itself, or a clone in an e2b VM. Tools are
//! confined; the agent's definition, hooks, plugins' code and model calls stay on the host.

pub mod e2b;
#[cfg_attr(windows, path = "no_local.rs")]
pub mod local;

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::folders::Folders;
use crate::git::Provenance;
use crate::host::Host;
use crate::protocol::{ABORTED, SandboxInfo};
use crate::workspace::Workspace;

/// The `sandbox` option of `query()`.
#[derive(Debug, Default, Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SandboxOptions", optional_fields))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Options {
    /// Default: `"e2b"` if `E2B_API_KEY` is set, else `"local"`.
    pub provider: Option<Provider>,
    /// Variables for the commands inside, which get none of the host's keys.
    #[cfg_attr(test, ts(type = "Record<string, string>", optional))]
    pub envs: BTreeMap<String, String>,
    /// Default: `false` in the local sandbox, `true` on e2b.
    pub network: Option<bool>,
    /// e2b: the VM's image.
    pub template: Option<String>,
    /// e2b: the VM's lifetime in seconds. Default: 3600.
    pub timeout: Option<NonZeroU32>,
    /// e2b: what to clone. Default: the workspace's `origin`.
    pub repository: Option<String>,
    /// e2b: the git token. Default: `GITHUB_TOKEN` for GitHub, then `GIT_TOKEN`.
    pub token: Option<String>,
    /// e2b: the branch to work on. Default: a new `gitagent/session-<id>`.
    pub session: Option<String>,
    /// e2b: commit all changes before the push at the end. Default: `true`.
    pub auto_commit: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SandboxProvider"))]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    E2b,
    Local,
}

/// Where a session's tools act.
#[derive(Debug, Clone)]
pub enum Place {
    E2b {
        branch: String,
        /// For the commit that is made when the VM stops.
        provenance: Arc<Mutex<Provenance>>,
    },
    Local {
        network: bool,
    },
}

impl Place {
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

    /// What the model should know of it.
    pub fn instruction(&self) -> &'static str {
        match self {
            Self::E2b { .. } => {
                "Your tools run in a sandbox: a virtual machine with a clone of the repository. \
                 Only what is in that clone outlasts the session."
            }
            Self::Local { network } if cfg!(target_os = "macos") => match network {
                true => {
                    concat!(include_str!("local/prompt.md"), include_str!("local/prompt-macos.md"))
                }
                false => concat!(
                    include_str!("local/prompt.md"),
                    include_str!("local/prompt-macos.md"),
                    "There is no network."
                ),
            },
            Self::Local { network: true } => include_str!("local/prompt.md").trim_end(),
            Self::Local { network: false } => {
                concat!(include_str!("local/prompt.md"), "There is no network.")
            }
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::E2b { branch, .. } => write!(f, "e2b, on the branch {branch}"),
            Self::Local { network: true } => f.write_str("local, with network"),
            Self::Local { network: false } => f.write_str("local, no network"),
        }
    }
}

/// Confines `workspace`, which must be closed afterwards. `host_code` names the files and folders
/// that the host runs, such as hook scripts and plugins: tools may read them and not change them.
pub async fn open(
    workspace: &mut Workspace,
    folders: &Folders,
    options: &Options,
    host_code: Vec<PathBuf>,
    host: &Arc<dyn Host>,
    abort: &CancellationToken,
) -> Result<Place, String> {
    let is_unusable = |(name, value): &(&String, &String)| {
        name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
    };
    if let Some((name, _)) = options.envs.iter().find(is_unusable) {
        return Err(format!("Invalid option sandbox.envs: {name:?} cannot be set as a variable"));
    }
    let has_key = workspace.env.get("E2B_API_KEY").is_some();
    if options.provider.map_or(has_key, |provider| provider == Provider::E2b) {
        let place = e2b::open(workspace, options, host, abort).await?;
        if folders.is_separate()
            && let Err(cause) = workspace.copy_agent(folders.home.files_dir()).await
        {
            workspace.close().await?;
            return Err(format!("The agent could not be copied to the sandbox: {cause}"));
        }
        return Ok(place);
    }
    if let Some(name) = options.e2b_only() {
        return Err(format!(
            "The sandbox's {name} applies to e2b only, and this sandbox is the local one. \
             Leave it out, or use e2b by setting E2B_API_KEY."
        ));
    }
    let opened =
        abort.run_until_cancelled(local::open(workspace, folders, options, host_code, host)).await;
    opened.unwrap_or_else(|| Err(ABORTED.into()))
}

impl Options {
    /// The names and values that may need masking.
    pub fn secrets(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let token = self.token.clone().map(|token| ("SANDBOX_TOKEN".to_owned(), token));
        self.envs.clone().into_iter().chain(token)
    }

    fn e2b_only(&self) -> Option<&'static str> {
        let given = [
            ("template", self.template.is_some()),
            ("timeout", self.timeout.is_some()),
            ("repository", self.repository.is_some()),
            ("token", self.token.is_some()),
            ("session", self.session.is_some()),
            ("autoCommit", self.auto_commit.is_some()),
        ];
        given.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }
}
