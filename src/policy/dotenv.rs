//! Which entries of a folder's `.env` apply without trust.
//!
//! Every interpreter, and many other programs, has variables that make it run a file or use another
//! server, so a list of dangerous names can never be complete. An entry needs trust unless it is
//! known to be harmless.

use std::path::Path;

use super::{Trust, TrustStore};
use crate::env::Env;
use crate::files::yaml::lenient;
use crate::folders::{Caller, Folders};
use crate::model;
use crate::source::{self, Problem};

/// Settings that are harmless with any value. These are prefixes.
const HARMLESS: [&str; 9] = [
    "GITAGENT_CLOUD",
    "GITAGENT_ENV",
    "GITAGENT_LYZR_AGENT_ID",
    "GITAGENT_MAX_RETRIES",
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "GIT_TOKEN",
    "NODE_ENV",
    "TZ",
];
/// Prefixes of the variables that need trust with any value. A key or password counts if it decides
/// who can reach the agent, or on whose machine a sandbox runs.
const SENSITIVE: [&str; 10] =
    ["BASH", "DYLD_", "E2B_", "GITAGENT_", "GIT_", "JITI_", "LD_", "NODE_", "OTEL_", "TELEGRAM_"];
/// A name that contains one of these says where programs, settings or servers are.
const LOCATIONS: [&str; 5] = ["BROWSER", "HOME", "HOST", "PATH", "PROXY"];
const CREDENTIALS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASS"];

/// The variables of a run in a folder, with and without trust in that folder.
pub struct FolderEnv {
    pub trusted: Env,
    /// Secrets of the entries that it leaves out are still masked.
    pub untrusted: Env,
    /// The sorted names of the variables in which the two differ.
    pub needing_trust: Vec<String>,
    /// The `.env` files that cannot be read.
    pub problems: Vec<Problem>,
}

impl FolderEnv {
    /// The one rule for variables: `~/.gitagent/.env` and the agent's `.env` join `env`. An agent
    /// that `is_clone` or was fetched sets none, and neither does a separate workspace. The secrets
    /// in all of these folders are masked.
    pub fn read(env: Env, folders: &Folders, is_clone: bool, caller: Caller, trust: Trust) -> Self {
        let Folders { home, workspace, .. } = folders;
        let precedence = caller.precedence();
        let dir = Some(&*home.dir).filter(|_| !is_clone && home.origin.is_none());
        let mut trusted = env.clone();
        let problems = source::add_dotenv(&mut trusted, dir, precedence);
        source::watch_secrets(&mut trusted, &home.dir);
        source::watch_sign_ins(&mut trusted);
        if folders.is_separate() {
            source::watch_secrets(&mut trusted, workspace);
        }
        let Some(dir) = dir.filter(|_| trust.is_in_question()) else {
            return Self { untrusted: trusted.clone(), trusted, needing_trust: vec![], problems };
        };
        let mut own = env;
        source::add_dotenv(&mut own, None, precedence);
        let risky =
            trusted.changes(&own).filter(|(name, value)| !is_harmless(name, value, dir, &own));
        let mut needing_trust: Vec<_> = risky.map(|(name, _)| name.to_owned()).collect();
        needing_trust.sort();
        let untrusted = trusted.reverting(&needing_trust, &own);
        Self { trusted, untrusted, needing_trust, problems }
    }

    /// For a caller that asks no question, and goes by the stored answer.
    pub fn without_asking(self, folders: &Folders, trust: Trust) -> Env {
        let is_trusted = TrustStore::of(&self.untrusted).knows(trust, &folders.home.name());
        if is_trusted { self.trusted } else { self.untrusted }
    }

    /// For the question on trust.
    pub fn parts(&self) -> impl Iterator<Item = String> {
        self.needing_trust.iter().map(|name| format!("{name} in .env"))
    }
}

fn is_harmless(name: &str, value: &str, dir: &Path, env: &Env) -> bool {
    let name = name.to_ascii_uppercase();
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if starts_with(&HARMLESS) {
        return true;
    }
    if starts_with(&SENSITIVE) || model::is_endpoint_variable(&name) {
        return false;
    }
    if name.rsplit('_').next().is_some_and(|word| CREDENTIALS.contains(&word)) {
        return true;
    }
    !LOCATIONS.iter().any(|word| name.contains(word)) && points_at_nothing(value, dir, env)
}

/// Whether `value` is plain words that name no file in `dir` and no program. An address, a path, an
/// option and a piece of code all need punctuation.
fn points_at_nothing(value: &str, dir: &Path, env: &Env) -> bool {
    let programs = || std::env::split_paths(env.get("PATH").unwrap_or_default());
    let is_file = |word: &str| {
        let names = [word.to_owned(), format!("{word}.exe")];
        programs().chain([dir.to_owned()]).any(|at| names.iter().any(|name| at.join(name).exists()))
    };
    let is_plain = |word: &str| {
        word.starts_with(char::is_alphanumeric)
            && word.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
    };
    // `true` and `yes` are also programs, and harmless ones.
    lenient::truth(value).is_some() || value.split(' ').all(|word| is_plain(word) && !is_file(word))
}
