//! `gitagent sessions`: lists, shows and deletes the stored sessions, and carries them through a
//! remote.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde_json::json;

use super::common::{self, Common, print_json};
use crate::cli::screen::{Screen, Tone};
use crate::cli::{Stop, spending};
use crate::env::Env;
use crate::files::text;
use crate::journal::{Entry, Kind};
use crate::protocol::bail;
use crate::remote::sessions::Transfer;
use crate::service::{Service, SessionDetails, SessionInfo, Which};

const CALL_CHARS: usize = 100;

#[derive(clap::Args)]
#[command(disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// List those of other workspaces, sub-agents, workflows and schedules too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a session's conversation, with its prompts numbered
    Show {
        /// The session's id, or the start of it
        id: String,
    },
    /// Copy a session to the git remote, for anyone who can read it
    Push(TransferArgs),
    /// Copy a session from the git remote, to resume it here
    Pull(TransferArgs),
    /// Delete a session, or all that are older than some age
    Delete(Deletion),
}

#[derive(clap::Args)]
struct TransferArgs {
    /// The session's id, or the start of it
    id: String,
    /// The git remote
    #[arg(long, value_name = "NAME", default_value = "origin")]
    remote: String,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
struct Deletion {
    /// The session's id, or the start of it
    #[arg(group = "which")]
    id: Option<String>,
    /// Every session that has not been used for this long, such as 90d or 12w
    #[arg(long, value_name = "AGE", group = "which", value_parser = age)]
    older_than: Option<SignedDuration>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

/// Minutes are refused, since `6m` is more likely to mean months.
fn age(text: &str) -> Result<SignedDuration, &'static str> {
    let span = text.trim().to_lowercase().parse::<Span>().ok().filter(|it| it.get_minutes() == 0);
    let age = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    age.filter(SignedDuration::is_positive)
        .ok_or("expected hours, days or weeks, such as 90d or 12w")
}

pub(super) async fn run(args: Args, screen: &Screen, env: Env) -> Result<(), Stop> {
    let (service, json) =
        (common::open(args.common.place.subject(), screen, env)?, args.common.json);
    let masked =
        |error: crate::protocol::Error| error.reword(|it| service.env.secrets().mask(it).into());
    match &args.action {
        None => list(&service, args.all, json, screen)?,
        Some(_) if args.all => return Err(Stop::Usage("--all is for the list only".into())),
        Some(Action::Show { id }) if json => print_json(screen, &service.session(id)?),
        Some(Action::Show { id }) => screen.out(&page(&service.session(id)?)),
        Some(Action::Delete(wanted)) => delete(&service, wanted, json, screen).await?,
        Some(action @ (Action::Push(args) | Action::Pull(args))) => {
            let (TransferArgs { id, remote }, is_push) = (args, matches!(action, Action::Push(_)));
            let other = service.session_remote(remote).await.map_err(masked)?;
            let done = if is_push { other.push(id).await } else { other.pull(id).await };
            let Transfer { session, was_copied } = done.map_err(masked)?;
            let object = json!({ "id": session, "remote": remote, "copied": was_copied });
            screen.out(&match (is_push, was_copied) {
                _ if json => format!("{object:#}\n"),
                (true, true) => format!("Pushed {session} to {remote}.\n"),
                (true, false) => format!("{remote} has all of {session} already.\n"),
                (false, true) => format!("Pulled {session}. Go on with it by --resume.\n"),
                (false, false) => format!("All of {session} is here already.\n"),
            });
        }
    }
    Ok(())
}

fn list(service: &Service, all: bool, json: bool, screen: &Screen) -> Result<(), Stop> {
    let found = service.sessions(all)?;
    let here = service.folders.workspace.to_string_lossy();
    if json {
        print_json(screen, &found);
        return Ok(());
    }
    if found.is_empty() {
        screen.hint(&format!("There are no sessions in {here}."));
        return Ok(());
    }
    let zone = service.time_zone();
    let rows = found.iter().map(|it| {
        let kind = match it.kind {
            Kind::User if it.forked_from.is_some() => "[fork] ",
            Kind::User => "",
            Kind::SubAgent => "[sub-agent] ",
            Kind::Workflow => "[workflow] ",
            Kind::Schedule => "[schedule] ",
        };
        let state = if it.running { "[running] " } else { "" };
        let is_elsewhere = all && it.workspace != here;
        let place = if is_elsewhere { format!("[{}] ", it.workspace) } else { String::new() };
        let time =
            it.updated_at.parse::<Timestamp>().unwrap_or_default().to_zoned_datetime(zone.clone());
        [
            text::one_line(&it.id),
            time.strftime("%Y-%m-%d %H:%M").to_string(),
            size(it.bytes),
            format!("{state}{kind}{place}{}", it.title.as_deref().unwrap_or_default()),
        ]
    });
    let heads = ["ID", "UPDATED", "SIZE", "FIRST PROMPT"].map(String::from);
    screen.table([heads].into_iter().chain(rows).collect());
    screen
        .hint(&format!("In all {}. `gitagent sessions delete` removes old ones.", amount(&found)));
    Ok(())
}

async fn delete(
    service: &Service,
    args: &Deletion,
    json: bool,
    screen: &Screen,
) -> Result<(), Stop> {
    let named = || Which::Named(args.id.clone().unwrap_or_default());
    let which = args.older_than.map_or_else(named, Which::OlderThan);
    let chosen = service.find_to_delete(&which)?;
    if !chosen.is_empty() && !args.yes {
        let what = amount(&chosen);
        if !screen.can_ask() {
            bail!("Nothing was deleted. To delete {what}, add --yes.");
        }
        if !screen.confirm(&format!("Delete {what}? They cannot be resumed or rewound then.")).await
        {
            bail!("Nothing was deleted.");
        }
    }
    let deleted = service.delete_sessions(chosen);
    for session in &deleted.spared {
        let id = text::one_line(&session.id);
        screen.note(Tone::Yellow, &format!("{id} has just been used, so it stays."));
    }
    match json {
        true => print_json(screen, &deleted.sessions),
        false => screen.out(&format!("Deleted {}.\n", amount(&deleted.sessions))),
    }
    if !deleted.failures.is_empty() {
        bail!("{}", deleted.failures.join("\n"));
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
fn amount(sessions: &[SessionInfo]) -> String {
    let size = size(sessions.iter().map(|it| it.bytes).sum());
    format!("{}, {size}", text::count(sessions.len(), "session"))
}

fn page(details: &SessionDetails) -> String {
    let SessionDetails { info, turns, entries, .. } = details;
    let SessionInfo { id, agent, started_at, .. } = info;
    let cost = spending::price(details.cost_usd, details.cost_unknown);
    let mut page = format!(
        "Session: {id}\nAgent: {agent}\nStarted: {started_at}\nTurns: {turns}\nCost: {cost}\n"
    );
    page.extend(info.forked_from.iter().map(|id| format!("Forked from: {id}\n")));
    let indented = |text: &str| text.trim().replace('\n', "\n    ");
    let brief = |text: &str| text::one_line(text::head(text, CALL_CHARS));
    let mut number = 0;
    for shown in entries {
        match &shown.line.entry {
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
    if details.has_rewound {
        page +=
            &format!("\nWhat was rewound is not shown, but a push carries it: see {}\n", info.file);
    }
    page
}
