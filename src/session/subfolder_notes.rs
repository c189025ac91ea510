//! Gives the model a subfolder's instructions when a call first touches a file there.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::SessionContext;
use super::record::Recorder;
use crate::agent::{ProjectNote, subfolder_note};
use crate::files::{MAX_PATH_BYTES, off_thread};
use crate::journal::Entry;
use crate::protocol::{Call, Item, Prompt, covers_tool};

const FILE_TOOLS: [&str; 5] = ["read", "write", "edit", "grep", "glob"];

#[derive(Default)]
pub(super) struct SubfolderNotes {
    /// The paths whose folders have been looked at since the history was last rewritten.
    touched: HashSet<String>,
    generation: u64,
}

impl SubfolderNotes {
    /// `calls` have just run.
    pub async fn follow(
        &mut self,
        calls: &[Call],
        context: &Arc<SessionContext>,
        recorder: &mut Recorder,
    ) {
        let generation = recorder.conversation().history().generation();
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.touched.clear();
        }
        let of_files =
            calls.iter().filter(|it| FILE_TOOLS.iter().any(|tool| covers_tool(&it.name, tool)));
        let paths = of_files.filter_map(|call| Some(call.args.get("path")?.as_str()?.to_owned()));
        let paths = paths.filter(|path| path.len() <= MAX_PATH_BYTES);
        let paths: Vec<_> = paths.filter(|path| self.touched.insert(path.clone())).collect();
        if paths.is_empty() || context.settings.options.system_prompt.is_some() {
            return;
        }
        let shared = context.clone();
        for note in off_thread(move || notes_above(&paths, &shared)).await {
            let text = format!("[These hold for that folder.]\n\n{}", note.section());
            let prompt = Prompt::text(context.events.masked(&text));
            // The history is what counts, since the session may have been resumed or compacted.
            let mut history = recorder.conversation().history().items().iter();
            if !history.any(|item| matches!(item, Item::Prompt(it) if *it == prompt)) {
                recorder.record(Entry::Reminder(prompt));
            }
        }
    }
}

/// Those of the folders between the workspace and each path, outermost first. It blocks.
fn notes_above(paths: &[String], context: &SessionContext) -> Vec<ProjectNote> {
    let workspace = &context.site.workspace;
    let inside = paths.iter().map(|path| PathBuf::from(workspace.identify(path)));
    let inside: Vec<_> = inside.filter(|path| path.is_relative()).collect();
    let folders: BTreeSet<&Path> = inside.iter().flat_map(|path| path.ancestors()).collect();
    let folders = folders.into_iter().filter(|dir| *dir != "" && workspace.dir.join(dir).is_dir());
    let may_read = |ProjectNote { file, .. }: &ProjectNote| {
        workspace.check_host_read(file).is_ok() && !context.policy.hides(&workspace.dir.join(file))
    };
    folders.filter_map(|dir| subfolder_note(&workspace.dir, dir)).filter(may_read).collect()
}
