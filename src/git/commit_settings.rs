//! What the user's git configuration and environment say of a commit.

use std::collections::HashMap;
use std::path::Path;

use git2::{Signature, Time};
use jiff::Timestamp;

use super::Git;
use super::repository::common_dir;
use crate::env::Env;
use crate::files;
use crate::protocol::Result;

const KEYS: &str = "^((user|author|committer)\\.(name|email)|commit\\.gpgsign|maintenance\\.auto\
    |gc\\.auto.*|core\\.(sharedrepository|fsync.*)|i18n\\.commitencoding)$";
/// The parts of an identity, each with its value for a user who has none.
const DEFAULTS: [(&str, &str); 2] = [("name", "Gitagent"), ("email", "gitagent@localhost")];
const ROLES: [&str; 2] = ["author", "committer"];
/// For each role, the variables of its name and its address.
const VARIABLES: [[&str; 2]; 2] =
    [["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"], ["GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]];
/// By default `git gc --auto` acts beyond 6,700 loose objects, which it estimates from one of their
/// 256 folders, or beyond 50 packs.
const LOOSE_OBJECTS_IN_ONE_FOLDER: usize = 27;
const PACKS: usize = 50;

pub(super) struct CommitSettings<'a> {
    config: HashMap<String, String>,
    env: &'a Env,
    pub is_signed: bool,
}

impl<'a> CommitSettings<'a> {
    pub fn read(git: &Git, env: &'a Env) -> Result<Self> {
        let listing = git.look_up(["config", "--get-regexp", KEYS])?.unwrap_or_default();
        let pairs = listing.lines().map(|line| line.split_once(' ').unwrap_or((line, "true")));
        let config: HashMap<_, _> = pairs.map(|(key, it)| (key.into(), it.to_owned())).collect();
        let is_signed = config.get("commit.gpgsign").map(git2::Config::parse_bool).transpose()?;
        Ok(Self { config, env, is_signed: is_signed.unwrap_or(false) })
    }

    /// The name and the address of the author and of the committer, by git's order of precedence.
    fn identities(&self) -> [[&str; 2]; 2] {
        let set = |key: String| self.config.get(&key).map(|it| &**it).filter(|it| !it.is_empty());
        [0, 1].map(|role| {
            [0, 1].map(|at| {
                let (part, default) = DEFAULTS[at];
                (self.env.get(VARIABLES[role][at]))
                    .or_else(|| set(format!("{}.{part}", ROLES[role])))
                    .or_else(|| set(format!("user.{part}")))
                    .or_else(|| self.env.get("EMAIL").filter(|_| part == "email"))
                    .unwrap_or(default)
            })
        })
    }

    /// Has `git` commit under those identities.
    pub fn identify<'g>(&self, git: Git<'g>) -> Git<'g> {
        let pairs = VARIABLES.into_iter().flatten().zip(self.identities().into_iter().flatten());
        pairs.fold(git, |git, (variable, value)| git.with(variable, value))
    }

    /// The author and the committer, if libgit2 can write the commit just as git would.
    pub fn plain_signatures(&self) -> Option<[Signature<'static>; 2]> {
        let is_special = self.is_signed
            || self.config.keys().any(|key| key.starts_with("core.") || key.starts_with("i18n."))
            || ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"]
                .iter()
                .any(|it| self.env.get(it).is_some());
        if is_special {
            return None;
        }
        let now = Timestamp::now();
        let time = Time::new(now.as_second(), self.env.time_zone().to_offset(now).seconds() / 60);
        let [author, committer] =
            self.identities().map(|[name, email]| Signature::new(name, email, &time).ok());
        Some([author?, committer?])
    }

    /// Whether `git gc --auto` is wanted, and could find something to do.
    pub fn may_collect_garbage(&self, git_dir: &Path) -> bool {
        let is_wanted = self.config.get("maintenance.auto").map(git2::Config::parse_bool);
        let objects = |name| files::entries(&common_dir(git_dir).join("objects").join(name));
        let is_pack = |file: &std::path::PathBuf| file.extension().is_some_and(|it| it == "pack");
        is_wanted.is_none_or(|it| it.unwrap_or(false))
            && (self.config.keys().any(|key| key.starts_with("gc."))
                || objects("17").count() > LOOSE_OBJECTS_IN_ONE_FOLDER
                || objects("pack").filter(is_pack).count() > PACKS)
    }
}
