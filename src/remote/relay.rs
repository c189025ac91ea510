//! A bare clone that transfers commits between the remote and a VM as bundles. This machine does
//! the cloning and pushing, so the token never enters the VM.

use std::path::{Path, PathBuf};

use super::Access;
use super::checkout::{fetch_failure, push_failure};
use crate::env::Env;
use crate::git::branch::{Branch, WorkTree};
use crate::protocol::{Error, Result};

pub struct Relay {
    pub access: Access,
    /// The clone. Its parent is a private folder that also holds files in transit.
    dir: PathBuf,
    branch: String,
    env: Env,
}

impl Relay {
    pub fn at(folder: &Path, access: Access, branch: String, env: Env) -> Self {
        Self { dir: folder.join(format!("{}.git", access.name())), access, branch, env }
    }

    fn git(&self) -> Branch<'_> {
        let branch = self.access.branch(&self.dir, &self.branch, &self.env);
        Branch { network: branch.network.config("safe.bareRepository", "all"), ..branch }
    }

    /// Clones, and writes a bundle of the branch, which starts from the default one if the remote
    /// lacks it. False if there is nothing to start from.
    pub async fn clone_into_bundle(&self, bundle: &Path) -> Result<bool> {
        let git = self.git();
        let name = git.full_name();
        let steps = async {
            std::fs::create_dir(&self.dir)?;
            git.clone_bare().await?;
            for start in [name.as_str(), "HEAD", "refs/heads/main", "refs/heads/master"] {
                if git.exists(start).await {
                    git.git(&["update-ref", &name, start]).await?;
                    git.git(&["bundle", "create", &bundle.to_string_lossy(), &name]).await?;
                    return Ok(true);
                }
            }
            Ok(false)
        };
        steps.await.map_err(|cause| with_advice(fetch_failure(git.url, "cloned", cause)))
    }

    /// One of the user's git settings.
    pub async fn setting(&self, key: &str) -> Option<String> {
        self.git().git(&["config", "--get", key]).await.ok().filter(|value| !value.is_empty())
    }

    /// The last commit of the branch that this machine has.
    pub async fn tip(&self) -> Option<String> {
        let git = self.git();
        git.git(&["rev-parse", "--quiet", "--verify", &git.full_name()]).await.ok()
    }

    pub async fn receive(&self, bundle: &Path) -> Result<()> {
        let git = self.git();
        let refspec = format!("+{0}:{0}", git.full_name());
        git.git(&["fetch", "--quiet", "--no-tags", &bundle.to_string_lossy(), &refspec]).await?;
        Ok(std::fs::remove_file(bundle)?)
    }

    /// False if the branch has nothing that the remote lacks.
    pub async fn push(&self, dotenv_texts: &[String]) -> Result<bool> {
        let git = self.git();
        let steps = async {
            if git.count_unpushed(&git.full_name()).await? == 0 {
                return Ok(false);
            }
            git.push(dotenv_texts).await.map(|()| true)
        };
        steps.await.map_err(|cause| with_advice(push_failure(&git, cause)))
    }
}

/// A VM's failures are reported as text, possibly by another process, so no client words the hint.
/// The only hint here asks for a token, and `GIT_TOKEN` works for every client.
fn with_advice(error: Error) -> Error {
    error.kind.error(error.text(|_| "Give a token that has access, for example in GIT_TOKEN."))
}
