//! `gitagent memory log|blame|forget|share`: what the agent remembers, why, and how to make it stop.

use std::num::NonZeroUsize;

use super::common::{Inspect, print_json};
use crate::cli::Stop;
use crate::cli::screen::{Screen, Tone};
use crate::env::Env;
use crate::files::text;
use crate::protocol::bail;
use crate::service::{MemoryChange, MemoryEntry, MemoryOrigin, Service};

const MAX_PROMPT_CHARS: usize = 600;
const STILL_HELD: &str = "Git history still holds the text, and so may journals and snapshots in \
    .gitagent/. If your own prompts or the model's replies held it, a resumed session still sends \
    those to the model.";

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Action {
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
    /// Move this project's private memory into the agent's repository, so that a push carries it
    Share(Inspect),
}

#[derive(clap::Args)]
pub(in crate::cli) struct Wanted {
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

pub(super) async fn run(action: Action, screen: &Screen, env: Env) -> Result<(), Stop> {
    let inspect = match &action {
        Action::Log { inspect, .. } | Action::Share(inspect) => inspect,
        Action::Blame(wanted) | Action::Forget { wanted, .. } => &wanted.inspect,
    };
    let (service, json) = (inspect.open(screen, env)?, inspect.common.json);
    match &action {
        Action::Log { limit, .. } => {
            let changes = service.memory_log(limit.map_or(usize::MAX, NonZeroUsize::get))?;
            if changes.is_empty() && !json {
                screen.hint("No commit has changed the memory yet.");
            }
            print(screen, json, &changes, describe_change);
        }
        Action::Blame(wanted) => {
            let text = wanted.text()?;
            let entries = service.blame(&text)?;
            print(screen, json, &entries, describe_entry);
            if entries.is_empty() {
                bail!("No entry of the memory or its archive holds \"{text}\".");
            }
        }
        Action::Forget { wanted, exact, yes } => {
            forget(&service, &wanted.text()?, *exact, *yes, json, screen).await?
        }
        Action::Share(_) => match service.share_project_memory()? {
            path if json => print_json(screen, &serde_json::json!({ "path": path })),
            path => screen.out(&format!(
                "This project's memory is now {path}, which a push of the agent publishes.\n"
            )),
        },
    }
    Ok(())
}

async fn forget(
    service: &Service,
    text: &str,
    exact: bool,
    yes: bool,
    json: bool,
    screen: &Screen,
) -> Result<(), Stop> {
    let found = service.find_to_forget(text, exact)?;
    for entry in &found.entries {
        screen.note(Tone::Cyan, &format!("{}: {}", entry.place(), entry.text));
    }
    let count = found.count();
    if !yes && !screen.can_ask() {
        bail!("Nothing was forgotten. To forget {count}, add --yes.");
    }
    if !yes && !screen.confirm(&format!("Forget {count}?")).await {
        bail!("Nothing was forgotten.");
    }
    let entries = service.forget(found)?;
    if json {
        let rows = entries
            .iter()
            .map(|it| serde_json::json!({ "path": it.path, "line": it.line, "text": it.text }));
        print_json(screen, &rows.collect::<Vec<_>>());
        screen.hint(STILL_HELD);
    } else {
        screen.out(&format!("Forgot {count}. {STILL_HELD}\n"));
    }
    Ok(())
}

fn print<T: serde::Serialize>(screen: &Screen, json: bool, rows: &[T], describe: fn(&T) -> String) {
    match json {
        true => print_json(screen, &rows),
        false => screen.out(&rows.iter().map(describe).collect::<Vec<_>>().join("\n")),
    }
}

fn describe_change(change: &MemoryChange) -> String {
    let mut text = describe_origin(&change.origin);
    if change.is_project {
        text += "  layer:   project\n";
    }
    if change.history_starts_here {
        text += "  This clone's history starts here, so what it changed is unknown.\n";
    }
    text.extend(change.removed.iter().map(|line| format!("  removed: {line}\n")));
    text.extend(change.added.iter().map(|line| format!("  added:   {line}\n")));
    text
}

fn describe_entry(entry: &MemoryEntry) -> String {
    let head = format!("{}: {}\n", entry.place(), entry.text);
    if entry.older_than_history {
        return head
            + "The entry is older than the history in this clone. `git fetch --unshallow` gets the rest.\n";
    }
    let MemoryEntry { commit: Some(commit), session, model, turn, .. } = entry.clone() else {
        return head + "Not committed yet\n";
    };
    let tail = match (&entry.prompt, &session) {
        (Some(prompt), _) => {
            format!("  prompt:  {}\n", text::one_line(&text::abridge(prompt, MAX_PROMPT_CHARS)))
        }
        (None, Some(_)) => {
            "  The session's journal is not here, so its prompt is unknown.\n".into()
        }
        (None, None) => String::new(),
    };
    let [date, author, subject] =
        [&entry.date, &entry.author, &entry.subject].map(|it| it.clone().unwrap_or_default());
    head + &describe_origin(&MemoryOrigin { commit, date, author, subject, session, model, turn })
        + &tail
}

fn describe_origin(
    MemoryOrigin { commit, date, author, subject, session, model, .. }: &MemoryOrigin,
) -> String {
    let origin = match (session, model) {
        (Some(session), Some(model)) => format!("session: {session}\n  model:   {model}"),
        _ => format!("author:  {author}"),
    };
    format!("{commit:.8}  {:.16}  {subject}\n  {origin}\n", date.replace('T', " "))
}
