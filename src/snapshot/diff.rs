//! Renders the changes of a session's calls as a unified diff. Changes by others are left out.

use std::collections::BTreeMap;

use git2::{Patch, Repository};

use super::Store;
use super::history::{History, Revision, Step};
use super::objects::Entry;
use super::tree::Difference;
use crate::protocol::Result;

const MAX_BYTES: usize = 1 << 20;
/// A larger diff is omitted, not truncated. A cut could leave half a secret, which masking would
/// miss.
const MAX_BYTES_PER_FILE: usize = 200_000;
/// Comparing takes some 100 bytes of memory for each line.
const MAX_LINES: usize = 1_000_000;

pub(super) fn has_too_many_lines(content: &[u8]) -> bool {
    memchr::memchr_iter(b'\n', content).nth(MAX_LINES).is_some()
}

impl Store {
    /// Each file that these steps changed, as it was before them. `None` is a file that did not
    /// exist. One larger than `limit` is left out.
    pub fn files_before(
        &self,
        steps: &[Step],
        limit: usize,
    ) -> Result<BTreeMap<String, Option<Vec<u8>>>> {
        let (repository, mut files) = (&self.lock()?, BTreeMap::new());
        for (path, revisions) in History::read(repository, steps)?.files {
            let first = revisions.first().and_then(|revision| revision.before);
            let blob = first.map(|entry| repository.find_blob(entry.id)).transpose()?;
            if blob.as_ref().is_none_or(|blob| blob.size() <= limit) {
                files.insert(path, blob.map(|blob| blob.content().to_owned()));
            }
        }
        Ok(files)
    }

    /// What changed in these steps, as a unified diff of bounded size. Secrets are not masked.
    pub fn diff(&self, steps: &[Step]) -> Result<String> {
        let repository = &self.lock()?;
        let mut joined: Vec<Difference> = Vec::new();
        for (path, revisions) in History::read(repository, steps)?.files {
            for Revision { before, after, .. } in revisions {
                match joined.last_mut() {
                    Some(last) if last.path == path && last.after == before => last.after = after,
                    _ => joined.push(Difference { path: path.clone(), before, after }),
                }
            }
        }
        let mut steps = joined.iter().filter(|step| step.before != step.after);
        let mut text = String::new();
        while text.len() < MAX_BYTES
            && let Some(step) = steps.next()
        {
            text.push_str(&render(repository, step)?);
        }
        match steps.count() {
            0 => Ok(text),
            more => Ok(format!("{text}[{more} more changed files are not shown]\n")),
        }
    }
}

fn render(repository: &Repository, step: &Difference) -> Result<String> {
    let Difference { path, before, after } = step;
    let mut text = format!("diff --git a/{path} b/{path}\n");
    text.push_str(&match [before, after].map(|it| it.map(|entry| i32::from(entry.mode))) {
        [None, Some(new)] => format!("new file mode {new:o}\n"),
        [Some(old), None] => format!("deleted file mode {old:o}\n"),
        [Some(old), Some(new)] if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
        _ => String::new(),
    });
    let blob = |entry: Entry| repository.find_blob(entry.id).map(|it| it.content().to_vec());
    let content = |entry: &Option<Entry>| entry.map_or(Ok(Vec::new()), blob);
    let (Ok(old), Ok(new)) = (content(before), content(after)) else {
        return Ok(text + "[The stored copy of this file is damaged]\n");
    };
    if old == new {
        return Ok(text);
    }
    if has_too_many_lines(&old) || has_too_many_lines(&new) {
        return Ok(text + "[This file has too many lines to compare]\n");
    }
    let from = before.map_or("/dev/null".into(), |_| format!("a/{path}"));
    let to = after.map_or("/dev/null".into(), |_| format!("b/{path}"));
    let patch = Patch::from_buffers(&old, None, &new, None, None)?.to_buf()?;
    let hunks = memchr::memmem::find(&patch, b"\n@@ ").map(|start| &patch[start + 1..]);
    text.push_str(&match hunks {
        None => format!("Binary files {from} and {to} differ\n"),
        Some(hunks) if hunks.len() > MAX_BYTES_PER_FILE => {
            "[This change is too long to show]\n".into()
        }
        Some(hunks) => format!("--- {from}\n+++ {to}\n{}", String::from_utf8_lossy(hunks)),
    });
    Ok(text)
}
