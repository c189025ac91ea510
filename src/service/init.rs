//! Makes a new agent, or forks one. It needs no key.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::env::{Env, Precedence};
use crate::files;
use crate::folders::{AgentHome, split_version};
use crate::git::{self, Provenance};
use crate::policy::TrustStore;
use crate::protocol::{ErrorContext, ErrorKind, Result, bail};
use crate::remote::PartialClone;
use crate::source::{self, Source};
use crate::{install, model};

#[derive(Debug, Serialize)]
pub struct Created {
    pub dir: PathBuf,
    /// Those that were made. A fork makes none.
    pub files: Vec<&'static str>,
    /// The source of a fork, without its login.
    pub upstream: Option<String>,
    pub warnings: Vec<String>,
}

/// `from` is a git URL or a repository's folder, with an optional `#ref`. Without `folder`, a new
/// agent goes in the current folder and a fork in one of its repository's name.
pub async fn init(
    folder: Option<&Path>,
    from: Option<&str>,
    model: Option<&str>,
    mut env: Env,
) -> Result<Created> {
    source::add_dotenv(&mut env, None, Precedence::Files);
    match from {
        Some(from) => fork(folder, from, &env).await,
        None => create(&env.folder(folder), model, &env),
    }
}

fn create(dir: &Path, model: Option<&str>, env: &Env) -> Result<Created> {
    let home = AgentHome::at(dir);
    if home.has_manifest() {
        bail!(Conflict, "{} is an agent already", dir.display());
    }
    if let Some(spec) = model {
        let resolved = model::Model::resolve(spec, model::Role::Preferred, env);
        resolved.map_err(|error| ErrorKind::Usage.error(error.to_string()))?;
    }
    let was_empty = is_empty(dir);
    let name = dir.file_name().map_or("agent".into(), |name| name.to_string_lossy());
    // With no key there is no telling which provider is wanted, so each run goes by the keys then.
    let model = model.map(str::to_owned).or(model::default_model(env).ok()).unwrap_or_default();
    let has_soul = matches!(Source::Folder(dir.into()).find("SOUL.md"), Ok(Some(_)));
    let wanted = install::Scaffold { name: &name, model: &model, has_soul, ..Default::default() };
    let mut done = install::scaffold(&home, &wanted, &Provenance::by_hand(), env)
        .context(format!("An agent could not be created in {}", dir.display()))?;
    done.warnings
        .extend(done.git_failure.map(|cause| format!("The new files were not committed: {cause}")));
    if was_empty {
        // If this cannot be written, the user is asked once the agent has code.
        TrustStore::of(env).remember(&home.name(), true).ok();
    }
    Ok(Created {
        dir: dir.to_owned(),
        files: done.created,
        upstream: None,
        warnings: done.warnings,
    })
}

async fn fork(folder: Option<&Path>, from: &str, env: &Env) -> Result<Created> {
    let is_folder = env.folder(Some(from.as_ref())).is_dir();
    let (source, version) = if is_folder { (from, None) } else { split_version(from) };
    let upstream = git::fetch::without_credentials(source);
    let name = source::repository_name(source).unwrap_or_else(|| "agent".into());
    let dir = env.folder(Some(folder.unwrap_or(name.as_ref())));
    if !is_empty(&dir) {
        bail!(Conflict, "{} is not empty. Name a new folder for the fork.", dir.display());
    }
    let undo = PartialClone { dir: &dir, was_there: dir.exists() };
    git::fetch::fork(source, version, &dir, env).await.map_err(|cause| {
        let cause =
            env.secrets().mask(&format!("{upstream} could not be forked: {cause}")).into_owned();
        ErrorKind::Unavailable.error(cause)
    })?;
    if !AgentHome::at(&dir).has_manifest() {
        bail!(NotFound, "There is no agent.yaml in {upstream}");
    }
    // The fork is whole, so it stays.
    std::mem::forget(undo);
    Ok(Created { dir, files: Vec::new(), upstream: Some(upstream), warnings: Vec::new() })
}

fn is_empty(dir: &Path) -> bool {
    files::if_present(fs::read_dir(dir))
        .is_ok_and(|all| all.is_none_or(|mut all| all.next().is_none()))
        && !dir.is_file()
}
