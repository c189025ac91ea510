//! Isolated workspaces: a jail around the folder itself, or a clone in an e2b VM. Tools are
//! confined; the agent's definition, hooks, plugins' code and model calls stay on the host.

mod active;
pub mod e2b;
#[cfg_attr(windows, path = "no_local.rs")]
pub mod local;
mod options;

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use active::ActiveSandbox;
pub use options::{Options, Provider};

use crate::folders::Folders;
use crate::host::Host;
use crate::protocol::{Error, Result, bail};
use crate::workspace::Workspace;

/// Confines `workspace`, which must be closed afterwards. `host_code` names the files and folders
/// that the host runs, such as hook scripts and plugins: tools may read them and not change them.
pub async fn open(
    workspace: &mut Workspace,
    folders: &Folders,
    options: &Options,
    host_code: Vec<PathBuf>,
    host: &Arc<dyn Host>,
    abort: &CancellationToken,
) -> Result<ActiveSandbox> {
    let is_unusable = |(name, value): &(&String, &String)| {
        name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
    };
    if let Some((name, _)) = options.envs.iter().find(is_unusable) {
        bail!("Invalid option sandbox.envs: {name:?} cannot be set as a variable");
    }
    let has_key = workspace.env.get("E2B_API_KEY").is_some();
    if options.provider.map_or(has_key, |provider| provider == Provider::E2b) {
        let place = e2b::open(workspace, options, host, abort).await?;
        if folders.is_separate()
            && let Err(cause) = workspace.copy_agent(folders.home.files_dir()).await
        {
            workspace.close().await?;
            bail!("The agent could not be copied to the sandbox: {cause}");
        }
        return Ok(place);
    }
    if let Some(name) = options.e2b_only() {
        bail!(
            "The sandbox's {name} applies to e2b only, and this sandbox is the local one. \
             Leave it out, or use e2b by setting E2B_API_KEY."
        );
    }
    let opened =
        abort.run_until_cancelled(local::open(workspace, folders, options, host_code, host)).await;
    opened.unwrap_or_else(|| Err(Error::aborted()))
}
