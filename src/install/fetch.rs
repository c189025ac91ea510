//! Fetches a parent agent, a dependency or a plugin into its folder, atomically.

use std::{fs, io};

use jiff::Timestamp;

use super::staging::Staging;
use crate::env::Env;
use crate::files::text;
use crate::folders::AgentHome;
use crate::git::GitError;
use crate::git::fetch::shallow_clone;
use crate::protocol::Result;
use crate::source::{Cached, Pinned};

/// Fetches again, whatever is cached. A failure, or dropping the future, leaves the old copy.
pub async fn fetch(pinned: &Pinned, home: &AgentHome, env: &Env) -> Result<Cached> {
    let (staging, cached) = stage(pinned, home, env).await?;
    staging.publish().map_err(|error| failure(pinned, &error.into(), env))?;
    Ok(cached)
}

/// Fetches into a staging folder, so that the caller can inspect it before publishing.
pub(super) async fn stage(
    pinned: &Pinned,
    home: &AgentHome,
    env: &Env,
) -> Result<(Staging, Cached)> {
    let staged = async {
        home.state.ensure()?;
        let staging = Staging::beside(&pinned.folder)?;
        let (folder, version) = (staging.path(), pinned.version.as_deref());
        let commit = shallow_clone(&pinned.source, version, &folder, &home.dir, env).await?;
        let now = Timestamp::now();
        let record = pinned.record(&commit, now).map_err(io::Error::from)?;
        fs::write(folder.join(Pinned::RECORD), record)?;
        Ok((staging, Cached { commit, fetched_at: Some(now) }))
    };
    staged.await.map_err(|error| failure(pinned, &error, env).into())
}

fn failure(pinned: &Pinned, error: &GitError, env: &Env) -> String {
    let message = format!("{} could not be fetched: {error}", pinned.public_source());
    text::one_line(&env.secrets().mask(&message))
}
