//! `gitagent memory log|blame|forget`: what the agent remembers, why, and how to make it stop.

use std::num::NonZeroUsize;
use std::path::Path;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Inspect;
use crate::cli::Stop;
use crate::cli::screen::{Screen, Tone};
use crate::env::Env;
use crate::files::text;
use crate::files::yaml::Loose;
use crate::git::{Logged, Provenance};
use crate::journal::{Entry, Log, Shelf};
use crate::memory::{self, Blamed, Layer, Layers, Pattern, PluginLayers, Recall, Store};
use crate::source::Source;
use crate::workspace::Workspace;

const MAX_PROMPT_CHARS: usize = 600;
const STILL_HELD: &str = "Git history still holds the text, and so may journals and snapshots in \
    .gitagent/. If your own prompts or the model's replies held it, a resumed session still sends \
    those to the model.";

#[derive(clap::Args)]
#[command(arg_required_else_help = true, disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each change, with its session and model
    Log {
        /// Show only the newest changes
        #[arg(short = 'n', long, value_name = "COUNT")]
        limit: Option<NonZeroUsize>,
        #[command(flatten)]
        inspect: Inspect,
    },
    /// Show the commit, session and prompt behind the entries that hold a text
    Blame(Wanted),
    /// Remove the entries that hold a text as whole words, by a new commit
    Forget {
        #[command(flatten)]
        wanted: Wanted,
        /// Take only the entry that is this text and no more
        #[arg(long)]
        exact: bool,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct Wanted {
    /// Part of an entry, in any letter case
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    inspect: Inspect,
}

impl Wanted {
    fn text(&self) -> Result<String, Stop> {
        Some(text::one_line(&self.text.join(" ")))
            .filter(|text| !text.is_empty())
            .ok_or_else(|| Stop::Usage("The text is empty. Give part of an entry.".into()))
    }
}

pub(super) async fn run(args: Args, screen: &Screen, mut env: Env) -> Result<(), Stop> {
    let inspect = match &args.action {
        Action::Log { inspect, .. } => inspect,
        Action::Blame(wanted) | Action::Forget { wanted, .. } => &wanted.inspect,
    };
    if inspect.reference.is_some() {
        return Err(Stop::Usage(
            "memory works on the folder as it is, so it takes no --ref".into(),
        ));
    }
    let agent = inspect.load(&mut env, screen)?.agent.map_err(failed)?;
    let dir = env.folder(inspect.common.dir.as_deref());
    let mut layers = Layers::load(&Source::Folder(dir.clone())).map_err(failed)?;
    let of_plugins = agent.plugins.iter().flat_map(|plugin| &plugin.memory_layers);
    layers.extend(&of_plugins.flat_map(Layer::of_plugin).collect::<Vec<_>>());
    let of_code = PluginLayers::read(&dir);
    layers.extend(&of_code.layers());
    for plugin in agent.plugins.iter().filter(|it| it.entry.is_some() && !of_code.has_run(&it.key))
    {
        screen.warn(&format!(
            "The code of the plugin {} has not run in this folder yet, so a memory layer that it \
             registers is not covered. Start the agent once to cover it.",
            plugin.key
        ));
    }
    if let Err(cause) = memory::check_checked_out(&dir, &layers.working().path, &env) {
        screen.warn(&cause);
    }
    let workspace = Workspace::new(dir, env);
    let recall = Recall { workspace: &workspace, layers: &layers };
    let view = View { screen, recall, json: inspect.common.json };
    match &args.action {
        Action::Log { limit, .. } => view.log(limit.map_or(usize::MAX, NonZeroUsize::get)),
        Action::Blame(wanted) => view.blame(&wanted.text()?),
        Action::Forget { wanted, exact, yes } => view.forget(&wanted.text()?, *exact, *yes).await,
    }
}

struct View<'a> {
    screen: &'a Screen,
    recall: Recall<'a>,
    json: bool,
}

impl View<'_> {
    fn log(&self, limit: usize) -> Result<(), Stop> {
        let history = self.recall.history().map_err(Stop::Failed)?;
        if history.is_empty() && !self.json {
            self.screen.note(Tone::Dim, "No commit has changed the memory yet.");
        }
        let rows = history.iter().take(limit).map(|commit| {
            let mut row = json!(commit);
            if commit.is_cut_off {
                (row["added"], row["removed"]) = (json!([]), json!([]));
                row["historyStartsHere"] = true.into();
                let note = "  This clone's history starts here, so what it changed is unknown.\n";
                return (row, describe(commit) + note);
            }
            row["added"] = json!(commit.added);
            row["removed"] = json!(commit.removed);
            let removed = commit.removed.iter().map(|line| format!("  removed: {line}\n"));
            let added = commit.added.iter().map(|line| format!("  added:   {line}\n"));
            (row, describe(commit) + &removed.chain(added).collect::<String>())
        });
        self.print(rows.unzip());
        Ok(())
    }

    fn blame(&self, text: &str) -> Result<(), Stop> {
        let blamed = self.recall.blame(text).map_err(Stop::Failed)?;
        let rows = blamed.iter().map(|Blamed { entry, origin }| {
            let mut row = json!(entry);
            let mut words = format!("{}: {}\n", entry.place(), entry.text);
            let Some(commit) = origin else {
                row["commit"] = Value::Null;
                return (row, words + "Not committed yet\n");
            };
            if commit.is_cut_off {
                (row["commit"], row["olderThanHistory"]) = (Value::Null, true.into());
                let note = "The entry is older than the history in this clone. `git fetch \
                            --unshallow` gets the rest.\n";
                return (row, words + note);
            }
            for (key, value) in json!(commit).as_object().into_iter().flatten() {
                row[key] = value.clone();
            }
            row["prompt"] = prompt_of(&self.recall.workspace.dir, commit).into();
            words.push_str(&describe(commit));
            if let Some(prompt) = row["prompt"].text() {
                let prompt = self.recall.workspace.secrets.mask(&prompt);
                let prompt = text::one_line(&text::abridge(&prompt, MAX_PROMPT_CHARS));
                words.push_str(&format!("  prompt:  {prompt}\n"));
            } else if commit.session.is_some() {
                words.push_str("  The session's journal is not here, so its prompt is unknown.\n");
            }
            (row, words)
        });
        self.print(rows.unzip());
        if blamed.is_empty() { Err(no_match(text)) } else { Ok(()) }
    }

    async fn forget(&self, text: &str, exact: bool, yes: bool) -> Result<(), Stop> {
        let Self { screen, recall, json } = self;
        let workspace = recall.workspace;
        let warn = |warning: &str| screen.warn(warning);
        memory::restore_uncommitted(&workspace.dir, &workspace.env, &warn).map_err(Stop::Failed)?;
        recall.remove_leftovers().map_err(Stop::Failed)?;
        let pattern = if exact { Pattern::entry(text) } else { Pattern::words(text) };
        let entries = recall.to_forget(&pattern).map_err(Stop::Failed)?;
        if entries.is_empty() {
            let how = if exact {
                format!("is \"{text}\"")
            } else {
                format!("holds \"{text}\" as whole words")
            };
            return Err(Stop::Failed(format!("No entry of the memory or its archive {how}.")));
        }
        for entry in &entries {
            let line = format!("{}: {}", entry.place(), entry.text);
            screen.note(Tone::Cyan, &workspace.secrets.mask(&line));
        }
        let count = match entries.len() {
            1 => "1 entry".to_owned(),
            count => format!("{count} entries"),
        };
        if !yes && !screen.can_ask() {
            let message = format!("Nothing was forgotten. To forget {count}, add --yes.");
            return Err(Stop::Failed(message));
        }
        if !yes && !screen.confirm(&format!("Forget {count}?")).await {
            return Err(Stop::Failed("Nothing was forgotten.".into()));
        }
        let (provenance, cancel) = (&Provenance::by_hand(), &CancellationToken::new());
        let committed = Store { workspace, provenance, cancel, warn: &warn }
            .forget(&entries, &format!("Forget {count}"))
            .map_err(Stop::Failed)?;
        committed.map_err(|cause| {
            Stop::Failed(format!("Removed {count}, but git commit failed: {cause}"))
        })?;
        let message = format!("Forgot {count}. {STILL_HELD}\n");
        self.print((entries.iter().map(|entry| json!(entry)).collect(), vec![message]));
        if *json {
            screen.note(Tone::Dim, STILL_HELD);
        }
        Ok(())
    }

    fn print(&self, (rows, paragraphs): (Vec<Value>, Vec<String>)) {
        let secrets = &self.recall.workspace.secrets;
        if !self.json {
            return self.screen.out(&secrets.mask(&paragraphs.join("\n")));
        }
        let mut json = format!("{:#}", Value::from(rows));
        secrets.mask_json(&mut json);
        self.screen.out(&(json + "\n"));
    }
}

fn failed(cause: impl ToString) -> Stop {
    Stop::Failed(cause.to_string())
}

fn no_match(text: &str) -> Stop {
    Stop::Failed(format!("No entry of the memory or its archive holds \"{text}\"."))
}

fn describe(logged: &Logged) -> String {
    let Logged { commit, date, author, subject, .. } = logged;
    let origin = match (&logged.session, &logged.model) {
        (Some(session), Some(model)) => format!("session: {session}\n  model:   {model}"),
        _ => format!("author:  {author}"),
    };
    format!("{commit:.8}  {:.16}  {subject}\n  {origin}\n", date.replace('T', " "))
}

/// What the user had last said when the session gave the reply that made this commit.
fn prompt_of(dir: &Path, commit: &Logged) -> Option<String> {
    let (session, turn) = (commit.session.as_ref()?, commit.turn?);
    let committed = commit.date.parse::<jiff::Timestamp>().ok()?.as_second();
    let in_journal = |path: &Path| {
        let (mut prompt, mut replies) = (None, 0);
        for line in Log::read(path).ok()?.lines() {
            match &line.entry {
                Entry::Prompt(asked) => prompt = Some(asked.content.clone()),
                Entry::Steer(more) => prompt = Some(format!("{}\n{}", prompt?, more.content)),
                Entry::Reply(_) => replies += 1,
                _ => {}
            }
            if replies == turn {
                let replied = line.time.parse::<jiff::Timestamp>().ok()?.as_second();
                return Some((replied.abs_diff(committed), prompt?));
            }
        }
        None
    };
    // A host may use one id twice, so the reply nearest in time is the one.
    let journals = Shelf::of(dir).list().ok()?.flatten().filter(|it| it.header.session == *session);
    journals.filter_map(|it| in_journal(&it.path)).min().map(|(_, prompt)| prompt)
}
