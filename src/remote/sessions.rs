//! Pushes and pulls journals through a git remote. Each journal is a single-file commit under its
//! own ref. A copy is only ever replaced by one that extends it.

use std::fs;
use std::io::Read;
use std::path::Path;

use crate::env::Env;
use crate::files::{self, StateDir, off_thread};
use crate::folders::AgentHome;
use crate::git::Network;
use crate::journal::{self, JournalStore, Log, Match, SessionStore};
use crate::protocol::{Error, ErrorContext, ErrorKind, Hint, Result, SessionId, bail};

/// The number is the version of what the refs hold.
const REFS: &str = "refs/gitagent/sessions/v1/";
const FILE: &str = "journal.jsonl";
const MAX_BYTES: u64 = 32 << 20;
const MAX_ID_BYTES: usize = 1_000;

pub struct SessionRemote<'a> {
    state: StateDir,
    remote: &'a str,
    git: Network<'a>,
}

pub struct Transfer {
    pub session: SessionId,
    /// False if the other side had all of it already.
    pub was_copied: bool,
}

/// A session on the remote.
struct RemoteCopy {
    stem: String,
    commit: String,
}

impl<'a> SessionRemote<'a> {
    pub async fn open(home: &AgentHome, remote: &'a str, env: &'a Env) -> Result<Self> {
        let this = Self { state: home.state.clone(), remote, git: Network::new(&home.dir, env) };
        if !this.run(&["remote"]).await?.lines().any(|name| name == remote) {
            let cause =
                format!("The repository has no remote \"{remote}\". Add it with `git remote add`");
            return Err(ErrorKind::NotFound.error(cause).with_hint(Hint::NameRemote));
        }
        Ok(this)
    }

    pub async fn push(&self, wanted: &str) -> Result<Transfer> {
        let found = SessionStore::of(&self.state).find(Match::Prefix, wanted)?;
        let (path, session) = (found.path, found.header.session);
        let own = read_whole(&path)?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let stored = self.list().await?.into_iter().find(|stored| stored.stem == stem);
        if let Some(stored) = &stored {
            let theirs = self.fetch(stored).await?;
            if theirs.starts_with(&own) {
                return Ok(Transfer { session, was_copied: false });
            }
            if !own.starts_with(&theirs) {
                return Err(self.diverged(&session, &path));
            }
        }
        let commit = self.commit(&own, &stem, stored.map(|stored| stored.commit)).await?;
        let options = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--"];
        self.run(&[&options[..], &[self.remote, &format!("{commit}:{REFS}{stem}")]].concat())
            .await?;
        Ok(Transfer { session, was_copied: true })
    }

    pub async fn pull(&self, wanted: &str) -> Result<Transfer> {
        let stored = self.choose(wanted).await?;
        let theirs = self.fetch(&stored).await?;
        let name = format!("{}'s copy of {}", self.remote, stored.stem);
        let session = Log::parse(&theirs[..], &name)?.header()?.session.clone();
        if stored.stem.split('.').next() != Some(&journal::file_stem(&session))
            || session.len() > MAX_ID_BYTES
            || session.contains(char::is_control)
        {
            bail!("{name} holds another session, so it was not pulled.");
        }
        let made = self.state.ensure_folder("sessions");
        made.map_err(|error| files::describe(&error, &self.state.show("sessions")))?;
        let path = SessionStore::of(&self.state).path(&stored.stem);
        if starts_with(&path, &theirs) {
            return Ok(Transfer { session, was_copied: false });
        }
        let target = path.clone();
        if !off_thread(move || journal::extend(&target, &theirs)).await? {
            return Err(self.diverged(&session, &path));
        }
        Ok(Transfer { session, was_copied: true })
    }

    async fn choose(&self, wanted: &str) -> Result<RemoteCopy> {
        let (wanted, remote) = (wanted.trim(), self.remote);
        let start = journal::file_stem(wanted);
        let mut near = self.list().await?;
        if let Some(exact) = near.iter().position(|it| it.stem == wanted || it.stem == start) {
            return Ok(near.swap_remove(exact));
        }
        let start = start.to_lowercase();
        near.retain(|it| !start.is_empty() && it.stem.to_lowercase().starts_with(&start));
        match near.len() {
            0 => Err(ErrorKind::NotFound.error(format!(
                "{remote} has no session \"{wanted}\". Run `gitagent sessions push` where it is."
            ))),
            1 => Ok(near.swap_remove(0)),
            count => Err(format!(
                "\"{wanted}\" is the start of {count} sessions' ids on {remote}, such as {} and {}. Give more of it.",
                near[0].stem, near[1].stem
            ).into()),
        }
    }

    /// Lists the sessions on the remote, skipping refs whose names are not valid for a journal.
    async fn list(&self) -> Result<Vec<RemoteCopy>> {
        let pattern = format!("{REFS}*");
        let listing = self.run(&["ls-remote", "--refs", "--", self.remote, &pattern]).await?;
        let stored = listing.lines().filter_map(|line| {
            let (commit, name) = line.split_once('\t')?;
            let stem = name.strip_prefix(REFS)?;
            let is_plain = |part: &str| !part.is_empty() && journal::file_stem(part) == part;
            stem.split('.')
                .all(is_plain)
                .then(|| RemoteCopy { stem: stem.into(), commit: commit.into() })
        });
        Ok(stored.collect())
    }

    async fn fetch(&self, RemoteCopy { stem, commit }: &RemoteCopy) -> Result<Vec<u8>> {
        let options =
            ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="];
        let source = format!("{REFS}{stem}");
        self.run(&[&["fetch", "--quiet"], &options[..], &["--", self.remote, &source]].concat())
            .await?;
        let read = async {
            let blob = format!("{commit}:{FILE}");
            let size = self.run(&["cat-file", "-s", &blob]).await?;
            let size: u64 = size.parse().map_err(|_| size)?;
            files::check_size(size, MAX_BYTES)?;
            let text = self.run(&["cat-file", "blob", &blob]).await? + "\n";
            if text.len() as u64 != size {
                return Err(Error::from("it is not whole lines of text"));
            }
            Ok(text.into_bytes())
        };
        read.await.context(format!("{}'s copy of {stem} cannot be used", self.remote))
    }

    /// Commits a journal. The commit is on no branch and has none of the user's files, so it uses
    /// neither their index nor their identity.
    async fn commit(&self, bytes: &[u8], stem: &str, parent: Option<String>) -> Result<String> {
        let failed = |error| files::describe(&error, &self.state.show(""));
        let scratch = tempfile::tempdir_in(self.state.path()).map_err(failed)?;
        let copy = scratch.path().join(FILE);
        fs::write(&copy, bytes).map_err(failed)?;
        let git = (self.git.clone().with("GIT_INDEX_FILE", scratch.path().join("index")))
            .with("GIT_AUTHOR_NAME", "Gitagent")
            .with("GIT_COMMITTER_NAME", "Gitagent")
            .with("GIT_AUTHOR_EMAIL", "gitagent@localhost")
            .with("GIT_COMMITTER_EMAIL", "gitagent@localhost")
            .config("core.splitIndex", "false")
            .config("core.fsmonitor", "false");
        let blob = git.run(&["hash-object", "-w", "--no-filters", &copy.to_string_lossy()]).await?;
        git.run(&["update-index", "--add", "--cacheinfo", &format!("100644,{blob},{FILE}")])
            .await?;
        let (tree, subject) = (git.run(&["write-tree"]).await?, format!("Session {stem}"));
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", &subject, &tree];
        args.extend(parent.iter().flat_map(|parent| ["-p", parent]));
        git.run(&args).await
    }

    async fn run(&self, args: &[&str]) -> Result<String> {
        self.git.run(args).await.context(format!("git {} failed", args[0]))
    }

    fn diverged(&self, session: &SessionId, path: &Path) -> Error {
        let cause = format!(
            "The session {session} has gone on both here and on {}, so neither copy was changed. \
             To keep both, fork the session, then delete {} and pull",
            self.remote,
            path.display()
        );
        ErrorKind::Conflict.error(cause).with_hint(Hint::KeepBothSessions)
    }
}

/// A journal's whole lines, if they can be resumed.
fn read_whole(path: &Path) -> Result<Vec<u8>> {
    let name = path.to_string_lossy();
    let read = files::read(path, MAX_BYTES).map_err(|error| files::describe(&error, &name))?;
    let mut bytes = read.unwrap_or_default();
    bytes.truncate(Log::parse(&bytes[..], &name)?.whole_bytes as usize);
    while bytes.pop_if(|byte| *byte == b'\n').is_some() {}
    bytes.push(b'\n');
    Ok(bytes)
}

fn starts_with(path: &Path, start: &[u8]) -> bool {
    let mut own = vec![0; start.len()];
    files::open(path).and_then(|mut file| file.read_exact(&mut own)).is_ok() && own == start
}
