//! Takes files, memory, skills and the conversation back to an earlier point. A rewind is recorded
//! like any other change, which is what lets it be undone, or repeated after a crash. It blocks.

mod learned;
mod plan;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub use plan::{KeepReason, KeptFile, PlannedFile, RewindPlan, Rewound, Target};

use super::changes::stores::{self, RootStore};
use super::changes::{Steps, end_cut_off};
use crate::env::Env;
use crate::files::{self, os, text};
use crate::folders::Folders;
use crate::journal::{self, Entry, JournalSink, Log, RewindRoute, Root};
use crate::memory;
use crate::protocol::{ErrorContext, ErrorKind, Result, bail};
use crate::snapshot::{ChangeKind, Plan, SnapshotId};
use learned::LearnedFiles;

pub struct Rewinder<'a> {
    /// With the workspace where the session's files are now.
    pub folders: &'a Folders,
    pub env: &'a Env,
    pub log: &'a Log,
}

struct Proposal {
    route: RewindRoute,
    /// Ends a command that a crash cut off, and is not in the journal yet.
    ending: Option<Entry>,
    parts: Vec<Part>,
    plan: RewindPlan,
}

/// The share of one folder.
struct Part {
    folder: RootStore,
    steps: Steps,
    plan: Plan,
    learned: LearnedFiles,
}

impl Rewinder<'_> {
    /// The start of each prompt.
    pub fn prompts(&self) -> Vec<String> {
        self.log.prompts().map(|(_, prompt)| journal::title(prompt)).collect()
    }

    /// What the session has changed, as a unified diff.
    pub fn diff(&self) -> Result<String> {
        let all = self.stores()?;
        let wanted: HashSet<_> = self.log.current().map(|line| line.id).collect();
        let ending = end_cut_off(self.log, &all[0].store)?;
        let mut diff = String::new();
        for folder in &all {
            let steps = Steps::read(self.log, folder.root, &wanted, ending.as_ref());
            if !steps.recorded.is_empty() {
                if folder.root != Root::Workspace {
                    diff += &format!("[In {}]\n", folder.store.dir().display());
                }
                diff += &folder.store.diff(&steps.recorded)?;
            }
            for (path, cause) in &steps.unrecorded {
                let path = self.show(folder, path);
                diff +=
                    &text::one_line(&format!("[{path} was changed, and is not shown: {cause}]"));
                diff.push('\n');
            }
        }
        Ok(self.env.secrets().mask(&diff).into_owned())
    }

    pub fn plan(&self, target: Target) -> Result<RewindPlan> {
        self.propose(self.stores()?, target).map(|proposal| proposal.plan)
    }

    /// With `agreed`, nothing is done unless that is still the plan.
    pub fn apply(
        &self,
        journal: &mut dyn JournalSink,
        target: Target,
        agreed: Option<&RewindPlan>,
    ) -> Result<Rewound> {
        let all = self.stores()?;
        let homes = all.iter().filter_map(|it| it.home.as_ref()).filter(|it| it.learning.is_dir());
        let _locks = homes.map(memory::lock).collect::<Result<Vec<_>, _>>()?;
        let Proposal { route, ending, parts, plan } = self.propose(all, target)?;
        if agreed.is_some_and(|agreed| *agreed != plan) {
            bail!(Conflict, "Files have changed meanwhile, so nothing was rewound. Try again.");
        }
        if let Some(ending) = &ending {
            journal.append(None, ending).context("Nothing was rewound")?;
        }
        let mut remarks = Vec::new();
        for part in parts.iter().filter(|part| !part.steps.recorded.is_empty()) {
            remarks.extend(self.restore(part, journal, target)?);
        }
        let entry = Entry::Rewind { from: self.log.before_unfinished_rewind() };
        journal
            .append(Some(route.to), &entry)
            .context("The files are rewound, but not yet the conversation")?;
        let has_deleted = plan.files.iter().any(|file| file.action == ChangeKind::Delete);
        let state = &self.folders.home.state;
        let trash = has_deleted.then(|| match self.folders.is_separate() {
            true => state.join("trash/").display().to_string(),
            false => state.show("trash/"),
        });
        Ok(Rewound { plan, trash, remarks })
    }

    /// Rewinds the conversation alone.
    pub fn drop_prompts(&self, journal: &mut dyn JournalSink, number: u32) -> Result<()> {
        let route = self.route(Target::Prompt(number))?;
        journal.append(Some(route.to), &Entry::Rewind { from: self.log.tip() })
    }

    /// Gives a remark on the commit, if there is one.
    fn restore(
        &self,
        part: &Part,
        journal: &mut dyn JournalSink,
        target: Target,
    ) -> Result<Option<String>> {
        let Part { folder: RootStore { root, store, home }, plan, learned, .. } = part;
        let note = |record: &SnapshotId| {
            let paths = plan.changes.iter().map(|change| change.path.clone()).collect();
            let (root, record) = (*root, record.clone());
            let taken = Some(record.clone());
            let entry = Entry::Changed { root, paths, record: taken, cause: None, rewind: true };
            // An entry that fails stays buffered. Cancel it, so that a later flush records no change.
            journal
                .append(None, &entry)
                .inspect_err(|_| drop(journal.append(None, &Entry::Unchanged { record })))
        };
        let Some(home) = home else { return store.apply(plan, note).map(|()| None) };
        memory::follow_rewind(home, self.env, || store.apply(plan, note))?;
        let committed =
            learned.commit(self.log, self.env, home, &format!("Rewind to {}", target.name()));
        Ok(committed.unwrap_or_else(|cause| {
            Some(format!("Memory and skills are restored, but not committed: {cause}"))
        }))
    }

    fn stores(&self) -> Result<Vec<RootStore>> {
        let header = self.log.header()?;
        Ok(stores::all(
            self.folders,
            header.workspace.as_deref(),
            header.project.as_deref(),
            self.env,
        ))
    }

    fn route(&self, target: Target) -> Result<RewindRoute> {
        let (route, cause) = match target {
            Target::Undo => {
                (self.log.route_to_undo(), "This session has no rewind to undo.".into())
            }
            Target::Prompt(number) => {
                let has = match self.log.prompts().count() {
                    0 => "none".into(),
                    count => count.to_string(),
                };
                let was_rewound = self.log.current().count() < self.log.lines().len();
                let more =
                    if was_rewound { " An undo brings back those that were rewound." } else { "" };
                let cause = format!("There is no prompt {number}. The session has {has}.{more}");
                (self.log.route_to_prompt(number), cause)
            }
        };
        route.ok_or_else(|| ErrorKind::NotFound.error(cause))
    }

    fn propose(&self, all: Vec<RootStore>, target: Target) -> Result<Proposal> {
        let route = self.route(target)?;
        // Without it the plan says that a command has no snapshot, and the rest can go back.
        let ending = end_cut_off(self.log, &all[0].store).ok().flatten();
        let mut parts = Vec::new();
        for folder in all {
            let steps = Steps::read(self.log, folder.root, &route.undone, ending.as_ref());
            let (mut plan, mut learned) = (Plan::default(), LearnedFiles::default());
            if !steps.recorded.is_empty() {
                plan = folder.store.plan(&steps.recorded).context("Nothing can be rewound")?;
                if let Some(home) = &folder.home {
                    let (state, store) = (&self.folders.home.state, &folder.store);
                    learned =
                        LearnedFiles::find(state, self.log, self.env, home, store, &mut plan)?;
                }
            }
            parts.push(Part { folder, steps, plan, learned });
        }
        let plan = self.summarise(target, &route, &parts);
        Ok(Proposal { route, ending, parts, plan })
    }

    fn summarise(&self, target: Target, route: &RewindRoute, parts: &[Part]) -> RewindPlan {
        let (mut files, mut kept, mut earlier) = (Vec::new(), BTreeMap::new(), BTreeSet::new());
        for Part { folder, steps, plan, .. } in parts {
            files.extend(plan.changes.iter().map(|change| PlannedFile {
                path: self.show(folder, &change.path),
                action: change.kind,
                is_by_command: change.is_by_command,
            }));
            let unrecorded = steps.unrecorded.iter();
            let reasons =
                (plan.history.unsure.keys().map(|path| (path, KeepReason::ChangedAfterCrash)))
                    .chain(plan.history.unseen.iter().map(|path| (path, KeepReason::LeftOutSince)))
                    .chain(plan.conflicts.iter().map(|path| (path, KeepReason::EditedSince)))
                    .chain(plan.history.lost.iter().map(|path| (path, KeepReason::DamagedCopy)))
                    .chain(
                        unrecorded.map(|(path, why)| (path, KeepReason::NotRecorded(why.clone()))),
                    );
            kept.extend(reasons.map(|(path, reason)| (self.show(folder, path), reason)));
            earlier.extend(plan.history.unsure.values().map(|id| folder.store.command_to_show(id)));
        }
        RewindPlan {
            target,
            title: match target {
                Target::Prompt(number) => self.prompts().into_iter().nth(number as usize - 1),
                Target::Undo => None,
            },
            files,
            kept: kept.into_iter().map(|(path, reason)| KeptFile { path, reason }).collect(),
            has_whole_prompts: parts.iter().any(|it| it.steps.has_whole_prompts),
            earlier_versions: earlier.into_iter().collect(),
            lacks_snapshot: parts.iter().any(|it| it.steps.lacks_snapshot),
            has_damaged_snapshot: parts.iter().any(|it| it.plan.history.lost_commands > 0),
            dropped_prompts: route.dropped,
        }
    }

    fn show(&self, folder: &RootStore, path: &str) -> String {
        let file = folder.store.dir().join(path);
        let shown = file.strip_prefix(files::real_path(&self.folders.workspace)).unwrap_or(&file);
        self.env.secrets().mask(&os::slashed(shown)).into_owned()
    }
}
