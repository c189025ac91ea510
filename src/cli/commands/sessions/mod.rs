//! `gitagent sessions`: lists, shows and deletes the stored sessions, and carries them through a
//! remote.

mod delete;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cli::screen::{Screen, Tone};
use crate::cli::{Stop, spending};
use crate::env::Env;
use crate::files::text;
use crate::journal::{self, Entry, Kind, Line, Log, Shelf, Summary};
use crate::protocol::ModelUsage;
use crate::remote::sessions::{Carried, Carrier};
use crate::schedule::local_zone;

const CALL_CHARS: usize = 100;

#[derive(clap::Args)]
#[command(disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// List those of sub-agents, workflows and schedules too, and those without a prompt
    #[arg(long)]
    all: bool,
    /// The agent's folder [default: the current one]
    #[arg(short, long, value_name = "PATH", global = true)]
    dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a session's conversation, with its prompts numbered
    Show {
        /// The session's id, or the start of it
        id: String,
    },
    /// Copy a session to the git remote, for anyone who can read it
    Push(Trip),
    /// Copy a session from the git remote, to resume it here
    Pull(Trip),
    /// Delete a session, or all that are older than some age
    Delete(delete::Args),
}

#[derive(clap::Args)]
struct Trip {
    /// The session's id, or the start of it
    id: String,
    /// The git remote
    #[arg(long, value_name = "NAME", default_value = "origin")]
    remote: String,
}

pub(super) async fn run(args: Args, screen: &Screen, env: Env) -> Result<(), Stop> {
    let dir = env.folder(args.dir.as_deref());
    let done = match &args.action {
        _ if !dir.is_dir() => Err(format!("The agent folder {} does not exist", dir.display())),
        None => list(&dir, &args, screen, &env),
        Some(_) if args.all => return Err(Stop::Usage("--all is for the list only".into())),
        Some(Action::Show { id }) => show(&dir, id, args.json, screen),
        Some(Action::Delete(wanted)) => delete::run(wanted, &dir, args.json, screen).await,
        Some(action @ (Action::Push(trip) | Action::Pull(trip))) => {
            let is_push = matches!(action, Action::Push(_));
            let carried = carry(&dir, trip, is_push, &env).await;
            carried.map(|carried| screen.out(&tell(&carried, &trip.remote, is_push, args.json)))
        }
    };
    done.map_err(|cause| Stop::Failed(env.secrets().mask(&cause).into_owned()))
}

async fn carry(dir: &Path, trip: &Trip, is_push: bool, env: &Env) -> Result<Carried, String> {
    let carrier = Carrier::open(dir, &trip.remote, env).await?;
    if is_push { carrier.push(&trip.id).await } else { carrier.pull(&trip.id).await }
}

fn tell(Carried { session, is_news }: &Carried, remote: &str, is_push: bool, json: bool) -> String {
    match (is_push, is_news) {
        _ if json => {
            format!("{:#}\n", json!({ "id": session, "remote": remote, "copied": is_news }))
        }
        (true, true) => format!("Pushed {session} to {remote}.\n"),
        (true, false) => format!("{remote} has all of {session} already.\n"),
        (false, true) => format!("Pulled {session}. Go on with it by --resume.\n"),
        (false, false) => format!("All of {session} is here already.\n"),
    }
}

fn list(dir: &Path, args: &Args, screen: &Screen, env: &Env) -> Result<(), String> {
    let readable = Shelf::of(dir).list()?.filter_map(|it| it.map_err(|it| screen.warn(&it)).ok());
    let stored: Vec<_> = readable.collect();
    let found: Vec<_> = stored
        .iter()
        .filter(|it| args.all || (it.header.kind == Kind::User && it.title.is_some()))
        .collect();
    if args.json {
        screen.out(&format!("{:#}\n", found.iter().copied().map(describe).collect::<Value>()));
    } else if found.is_empty() {
        screen.note(Tone::Dim, &format!("There are no sessions in {}.", dir.display()));
    } else {
        let zone = local_zone(env, |warning| screen.warn(warning));
        let rows = found.iter().map(|it| {
            let kind = match it.header.kind {
                Kind::User if !it.header.forked_from.is_empty() => "[fork] ",
                Kind::User => "",
                Kind::SubAgent => "[sub-agent] ",
                Kind::Workflow => "[workflow] ",
                Kind::Schedule => "[schedule] ",
            };
            let state = if journal::is_running(&it.path) { "[running] " } else { "" };
            let time = updated(it).to_zoned_datetime(zone.clone());
            [
                text::one_line(&it.header.session),
                time.strftime("%Y-%m-%d %H:%M").to_string(),
                size(it.bytes),
                format!("{state}{kind}{}", it.title.as_deref().unwrap_or_default()),
            ]
        });
        let heads = ["ID", "UPDATED", "SIZE", "FIRST PROMPT"].map(String::from);
        screen.table([heads].into_iter().chain(rows).collect());
        let total = amount(&stored);
        screen.note(
            Tone::Dim,
            &format!("In all {total}. `gitagent sessions delete` removes old ones."),
        );
    }
    Ok(())
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} KB", bytes.div_ceil(1_000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// Such as "3 sessions, 12 KB".
fn amount(sessions: &[Summary]) -> String {
    let plural = if sessions.len() == 1 { "" } else { "s" };
    format!(
        "{} session{plural}, {}",
        sessions.len(),
        size(sessions.iter().map(|it| it.bytes).sum())
    )
}

fn updated(summary: &Summary) -> Timestamp {
    Timestamp::try_from(summary.updated).unwrap_or_default()
}

fn describe(summary: &Summary) -> Value {
    json!({
        "id": summary.header.session,
        "agent": summary.header.agent,
        "kind": summary.header.kind,
        "title": summary.title,
        "startedAt": summary.started,
        "updatedAt": format!("{:.3}", updated(summary)),
        "bytes": summary.bytes,
        "running": journal::is_running(&summary.path),
        "forkedFrom": summary.header.forked_from.last(),
        "file": summary.path.to_string_lossy(),
    })
}

fn describe_line(line: &Line) -> Value {
    let mut object = json!(line);
    if let Entry::Prompt(prompt) | Entry::Steer(prompt) = &line.entry
        && let Cow::Owned(typed) = prompt.as_typed()
    {
        object["typed"] = typed.into();
    }
    object
}

fn show(dir: &Path, id: &str, json: bool, screen: &Screen) -> Result<(), String> {
    let found = Shelf::of(dir).find(id)?;
    let log = Log::read(&found.path)?;
    log.damage().iter().for_each(|damage| screen.warn(damage));
    let (turns, costs) = (log.replies().count(), log.costs());
    let cost = costs.total_cost_usd;
    // Older journals have no flag, and hold 0 both for a free model and for one with no known price.
    let is_unpriced = |used: &ModelUsage| used.usage.cost_usd == 0.0 && used.usage.total_tokens > 0;
    let is_unknown = costs.cost_unknown || costs.model_usage.values().any(is_unpriced);
    if json {
        let mut object = describe(&found);
        object["turns"] = turns.into();
        object["costUsd"] = cost.into();
        if is_unknown {
            object["costUnknown"] = true.into();
        }
        object["entries"] = log.current().map(describe_line).collect();
        screen.out(&format!("{object:#}\n"));
        return Ok(());
    }
    let Summary { header, started, .. } = &found;
    let cost = spending::price(cost, is_unknown);
    let mut page = format!(
        "Session: {}\nAgent: {}\nStarted: {started}\nTurns: {turns}\nCost: {cost}\n",
        header.session, header.agent
    );
    page.extend(header.forked_from.last().map(|id| format!("Forked from: {id}\n")));
    let indented = |text: &str| text.trim().replace('\n', "\n    ");
    let brief = |text: &str| text::one_line(text::head(text, CALL_CHARS));
    let mut number = 0;
    for line in log.current() {
        match &line.entry {
            Entry::Prompt(prompt) => {
                number += 1;
                let images = " [image]".repeat(prompt.images.len());
                page += &format!("\n[{number}] {}{images}\n", indented(&prompt.as_typed()));
            }
            Entry::Steer(prompt) => page += &format!("  + {}\n", indented(&prompt.as_typed())),
            Entry::Reply(reply) => {
                let text = Some(indented(&reply.text())).filter(|text| !text.is_empty());
                page.extend(text.map(|text| format!("    {text}\n")));
                page.extend(reply.calls().map(|call| {
                    format!("  > {} {}\n", call.name, brief(&json!(call.args).to_string()))
                }));
            }
            Entry::Result(result) if result.is_error => {
                page += &format!("  ! {}: {}\n", result.name, brief(&result.content));
            }
            Entry::Error { message } => page += &format!("  ! {}\n", indented(message)),
            Entry::Reminder(prompt) => page += &format!("  * {}\n", indented(&prompt.content)),
            Entry::Compaction(it) if it.is_clearing() => page += "    (cleared)\n",
            Entry::Compaction(it) => {
                page += &format!("    (compacted) {}\n", indented(&it.head.content))
            }
            _ => {}
        }
    }
    if log.current().count() < log.lines().len() {
        page += &format!(
            "\nWhat was rewound is not shown, but a push carries it: see {}\n",
            found.path.display()
        );
    }
    screen.out(&page);
    Ok(())
}
