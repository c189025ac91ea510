//! Fetches a parent agent, a dependency or a plugin into its folder, atomically.

use std::fs;

use jiff::Timestamp;

use super::staging::Staging;
use crate::env::Env;
use crate::files::{StateDir, text};
use crate::folders::AgentHome;
use crate::git::fetch::shallow_clone;
use crate::protocol::{Error, ErrorKind, Result};
use crate::source::{Cached, Pinned};

/// Fetches again, whatever is cached. A failure, or dropping the future, leaves the old copy.
pub async fn fetch(pinned: &Pinned, home: &AgentHome, env: &Env) -> Result<Cached> {
    let is_agent = home.origin.as_ref() == Some(pinned);
    let state = home.shared_state();
    let _cleanup = is_agent.then(|| EmptyFolders { pinned, state, is_new: !state.path().exists() });
    let (staging, cached) = stage(pinned, home, env).await?;
    staging.publish().map_err(|error| failure(pinned, error.into(), env))?;
    Ok(cached)
}

/// Fetches into a staging folder, so that the caller can inspect it before publishing.
pub(super) async fn stage(
    pinned: &Pinned,
    home: &AgentHome,
    env: &Env,
) -> Result<(Staging, Cached)> {
    let staged = async {
        home.shared_state().ensure()?;
        let staging = Staging::beside(&pinned.folder)?;
        let (folder, version) = (staging.path(), pinned.version.as_deref());
        let commit = shallow_clone(&pinned.source, version, &folder, &home.dir, env).await?;
        let now = Timestamp::now();
        fs::write(folder.join(Pinned::RECORD), pinned.record(&commit, now)?)?;
        Ok((staging, Cached { commit, fetched_at: Some(now) }))
    };
    staged.await.map_err(|error| failure(pinned, error, env))
}

fn failure(pinned: &Pinned, error: Error, env: &Env) -> Error {
    let message = format!("{} could not be fetched: {error}", pinned.public_source());
    ErrorKind::Unavailable.error(text::one_line(&env.secrets().mask(&message)))
}

/// When dropped, removes the folders that were made for an agent whose fetch failed or was
/// cancelled. A folder that holds anything stays.
struct EmptyFolders<'a> {
    pinned: &'a Pinned,
    state: &'a StateDir,
    /// Whether this fetch made the state folder.
    is_new: bool,
}

impl Drop for EmptyFolders<'_> {
    fn drop(&mut self) {
        let state = self.state.path();
        let above = self.pinned.folder.ancestors().skip(1);
        for folder in above.take_while(|it| it.starts_with(state) && *it != state) {
            fs::remove_dir(folder).ok();
        }
        if self.is_new && fs::read_dir(state).is_ok_and(|entries| entries.count() == 1) {
            fs::remove_file(state.join(".gitignore")).ok();
            // If another session has just begun to use the folder, it needs that file back.
            fs::remove_dir(state).or_else(|_| self.state.ensure().map(drop)).ok();
        }
    }
}
