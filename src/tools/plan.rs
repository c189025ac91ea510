//! A `write` or an `edit`, computed but not yet applied. What an approver is shown and what is then
//! written come from the same plan, which becomes stale if the file changes in between.

use super::{Context, Output, diff, hash, unsaved};
use crate::files;
use crate::protocol::{FileAction, FileChange, FileVersion, Result};
use crate::workspace::{MAX_FILE_BYTES, Parents, Written};

/// The largest replaced file whose text is shown to the model.
const MAX_SHOWN_BYTES: usize = 2_000;

pub struct Plan {
    pub change: FileChange,
    draft: Draft,
}

/// The change that a tool computed, before it is diffed.
pub(super) struct Draft {
    /// As the model gave it.
    pub path: String,
    /// `None` if there is no such file.
    pub old: Option<Vec<u8>>,
    pub new: Vec<u8>,
    pub parents: Parents,
    pub action: FileAction,
    /// The result for the model.
    pub summary: String,
    /// Set if a copy of `old` must be kept. It describes the lost content to the model.
    pub loss: Option<String>,
}

impl Plan {
    /// Does blocking file I/O.
    pub(super) fn new(draft: Draft, context: &Context) -> Result<Self> {
        let Draft { path, old, new, .. } = &draft;
        files::check_size(new.len() as u64, MAX_FILE_BYTES)
            .map_err(|error| files::describe(&error, path))?;
        let workspace = &context.workspace;
        let hunks = diff::hunks(old.as_deref().unwrap_or_default(), new, &workspace.secrets);
        let change = FileChange { path: workspace.identify(path), is_new: old.is_none(), hunks };
        Ok(Self { change, draft })
    }

    /// Fails if the file has changed since the plan was made.
    pub async fn verify(self, context: &Context) -> Result<()> {
        let verify = move |context: &Context| {
            self.check_target(context)?;
            let is_same = unsaved::read(&self.draft.path, context)? == self.draft.old;
            if is_same { Ok(()) } else { Err(self.stale_error().into()) }
        };
        context.blocking(verify).await
    }

    pub async fn apply(self, context: &Context) -> Result<Output> {
        context.blocking(move |context| self.write(context)).await
    }

    fn write(self, context: &Context) -> Result<Output> {
        self.check_target(context)?;
        let workspace = &context.workspace;
        let Draft { path, old, new, parents, loss, .. } = &self.draft;
        let mut notes = Vec::new();
        if let Some((loss, old)) = loss.as_ref().zip(old.as_ref()) {
            // A test's or a user's copies are deleted with the rest of their state.
            let home = &context.home;
            let own_folder =
                (home.copy.is_some() || home.user.is_some()).then(|| home.state.join("replaced"));
            let copy = workspace.keep_copy(path, &hash::of(old), old, own_folder).map_err(|cause| {
                format!("{path} was not written. It holds {loss}, and no copy of that could be kept ({cause}). Read the file first, or use edit.")
            })?;
            let copy = copy.display();
            notes.push(format!("[This replaced {loss}. The old file is kept at {copy}]"));
            // A model that meant to add to a file can repair it only if it sees what was there.
            // What to do comes last, because small models overlook it ahead of the file's text.
            let may_read = !(context.is_hidden)(&workspace.env.resolve(&workspace.dir, path));
            if let Some(text) =
                str::from_utf8(old).ok().filter(|it| may_read && it.len() <= MAX_SHOWN_BYTES)
            {
                notes.push(format!("It held this:\n{text}\n\nThat text is gone now. Unless you were asked to remove it, the task is not done: call write again, with that text and your change together."));
            }
        }
        match unsaved::replace(path, old.as_deref(), new, *parents, context)? {
            Written::Nothing => return Err(self.stale_error().into()),
            Written::File => {}
            Written::InEditor => notes.push(
                "[The editor has this change but has not saved it, so commands see the old text.]"
                    .into(),
            ),
            Written::OneLink => {
                notes.push("[Other hard links to this file keep the old text.]".into())
            }
        }
        let Self { change, draft: Draft { path, new, action, summary, .. } } = self;
        let text = match notes.as_slice() {
            [] => summary,
            notes => format!("{summary}\n\n{}", notes.join("\n")),
        };
        let version = FileVersion { path: workspace.identify(&path), hash: hash::of(&new), action };
        Ok(Output {
            version: Some(version),
            change: Some(change),
            changed: Some(path),
            ..text.into()
        })
    }

    /// A symbolic link in the path may point somewhere else by now.
    fn check_target(&self, context: &Context) -> Result<()> {
        let is_same = context.workspace.identify(&self.draft.path) == self.change.path;
        if is_same { Ok(()) } else { Err(self.stale_error().into()) }
    }

    fn stale_error(&self) -> String {
        format!(
            "{} changed while this call was waiting, so nothing was written and any approval is void. Read it again, and keep what has changed.",
            self.draft.path
        )
    }
}
