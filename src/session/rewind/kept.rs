//! The files that an agent commits: memory and learned skills. Their restoration is committed too,
//! and memory goes back line by line, so that what other sessions have remembered stays.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::{Pair, Rewinder};
use crate::files;
use crate::files::text::{self, Style};
use crate::git::{self, Provenance, Revision};
use crate::journal::{Log, Shelf};
use crate::memory::{self, Layers};
use crate::snapshot::{ChangeKind, Plan, SnapshotId, Store};
use crate::source::Source;

/// `None` for a file that does not exist.
type Content = Option<Vec<u8>>;

#[derive(Default)]
pub struct Kept {
    memories: Vec<(String, ChangeKind, Content)>,
    to_commit: Vec<String>,
}

impl Kept {
    /// Takes the memory's files out of `plan`.
    pub fn sort_out(
        rewinder: &Rewinder,
        store: &Store,
        spans: &[Pair],
        now: &SnapshotId,
        plan: &mut Plan,
    ) -> Result<Self, String> {
        let dir = files::real_path(rewinder.dir);
        // The prompt that is being rewound may be the one that broke the list of layers.
        let layers = Layers::load(&Source::Folder(dir.clone())).ok();
        let is_memory = |path: &str| {
            let mut layers = layers.iter().flat_map(|it| it.others().iter().chain([it.working()]));
            layers.any(|layer| layer.path == path)
                || (path.starts_with("memory/") && path.ends_with(".md"))
        };
        let paths = plan.changes.iter().map(|change| &change.path).chain(&plan.conflicts);
        let is_kept = |path: &&String| {
            is_memory(path) || path.starts_with("memory/") || path.starts_with("skills/")
        };
        let paths: Vec<_> = paths.filter(is_kept).cloned().collect();
        let mut kept = Self::default();
        if paths.is_empty() {
            return Ok(kept);
        }
        let family = family(rewinder)?;
        for path in paths {
            let edits = git::changes(&dir, std::slice::from_ref(&path), rewinder.env)
                .map_err(|error| error.to_string())?;
            let is_ours = |session: &String| family.contains(session);
            let mut changes = !plan.conflicts.contains(&path);

            let place = dir.join(&path);
            let current = store.file(now, &path)?;
            // Otherwise it is behind a link, or left out of snapshots.
            let is_plain = files::real_path(&place) == place
                && place.symlink_metadata().ok().map(|it| it.is_file())
                    == current.as_ref().map(|_| true);
            if is_memory(&path) && is_plain {
                let mut met = HashSet::new();
                let lines =
                    edits.iter().flat_map(|edit| edit.added.iter().map(move |it| (edit, it)));
                let of_others: HashSet<_> = lines
                    .filter(|(edit, line)| {
                        met.insert(line.trim())
                            && edit.session.as_ref().is_some_and(|it| !is_ours(it))
                    })
                    .map(|(_, line)| line.trim())
                    .collect();
                let read = |(before, after): &Pair| {
                    Ok((store.file(before, &path)?, store.file(after, &path)?))
                };
                let history: Vec<_> = spans.iter().map(read).collect::<Result<_, String>>()?;
                let steps: Vec<_> =
                    history.iter().filter(|(before, after)| before != after).collect();
                let restored =
                    steps.iter().rev().try_fold(current.clone(), |state, (before, after)| {
                        forget(state, before, after, &of_others)
                    });
                if let Some(restored) = restored {
                    plan.changes.retain(|change| change.path != path);
                    plan.conflicts.retain(|other| *other != path);
                    changes = restored != current;
                    let kind = match (&current, &restored) {
                        (None, _) => ChangeKind::Create,
                        (_, None) => ChangeKind::Delete,
                        _ if steps.first().is_some_and(|it| it.0 == restored) => {
                            ChangeKind::Restore
                        }
                        _ => ChangeKind::Merge,
                    };
                    kept.memories.extend(changes.then(|| (path.clone(), kind, restored)));
                }
            }
            if changes && edits.iter().filter_map(|edit| edit.session.as_ref()).any(is_ours) {
                kept.to_commit.push(path);
            }
        }
        Ok(kept)
    }

    pub fn changes(&self) -> impl Iterator<Item = (&str, ChangeKind)> {
        self.memories.iter().map(|(path, kind, _)| (path.as_str(), *kind))
    }

    pub fn write(&self, dir: &Path) -> Result<(), String> {
        self.memories.iter().try_for_each(|(path, _, content)| {
            let place = dir.join(path);
            let written = match content {
                Some(bytes) => fs::create_dir_all(place.parent().unwrap_or(dir))
                    .and_then(|()| files::replace(&place, bytes)),
                None => fs::remove_file(&place),
            };
            written.map_err(|error| files::describe(&error, path))
        })
    }

    pub fn commit(
        &self,
        Rewinder { dir, env, log }: &Rewinder,
        subject: &str,
    ) -> Result<(), String> {
        // git refuses a path that is neither in the folder nor in the last commit.
        let head = Revision::open(dir, "HEAD").ok();
        let is_known = |path: &&str| {
            dir.join(path).exists()
                || !head.as_ref().is_some_and(|head| matches!(head.read(path, 0), Ok(None)))
        };
        let paths: Vec<_> = self.to_commit.iter().map(String::as_str).filter(is_known).collect();
        if paths.is_empty() {
            return Ok(());
        }
        git::commit(dir, &paths, subject, &provenance(log)?, env)
            .map(drop)
            .map_err(|it| it.to_string())
    }
}

fn provenance(log: &Log) -> Result<Provenance, String> {
    let origin = log.replies().last().map(|reply| &reply.origin);
    Ok(Provenance {
        session: log.header()?.session.clone(),
        model: origin.map_or("none".into(), |it| format!("{}:{}", it.provider, it.model)),
        turn: log.replies().count() as u64,
    })
}

/// The ids that this session's commits may bear: its own, its ancestors' and their sub-agents'.
fn family(rewinder: &Rewinder) -> Result<HashSet<String>, String> {
    let header = rewinder.log.header()?;
    let mut family: HashSet<_> =
        header.forked_from.iter().chain([&header.session]).cloned().collect();
    for other in Shelf::of(rewinder.dir).list()?.flatten() {
        if other.header.root.is_some_and(|root| family.contains(&root)) {
            family.insert(other.header.session);
        }
    }
    Ok(family)
}

/// `state` without the change from `before` to `after`. `None` if one of them is not text.
fn forget(
    state: Content,
    before: &Content,
    after: &Content,
    of_others: &HashSet<&str>,
) -> Option<Content> {
    let decode = |content: &Content| {
        let decoded = text::decode(content.as_deref().unwrap_or_default());
        (!decoded.lossy).then_some(decoded.text)
    };
    let (current, old, new) = (decode(&state)?, decode(before)?, decode(after)?);
    // What others added while the prompt ran is no part of its change.
    let old_lines: HashSet<_> = old.lines().map(str::trim).collect();
    let is_own = |line: &&str| old_lines.contains(line.trim()) || !of_others.contains(line.trim());
    let own: Vec<_> = new.lines().filter(is_own).collect();
    if state == *after && own.len() == new.lines().count() {
        return Some(before.clone());
    }
    let Some(bytes) = &state else { return Some(None) };
    let title = current.lines().next().filter(|line| line.starts_with("# "));
    let old = if before.is_some() { &old } else { title.unwrap_or_default() };
    let merged = memory::merge(&own.join("\n"), &current, old);
    Some(Some(Style::of(bytes).apply(&merged).into_owned().into_bytes()))
}
