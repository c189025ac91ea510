//! `gitagent sessions delete`. Nothing else ever deletes a journal.

use std::collections::HashSet;
use std::path::Path;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde_json::Value;

use super::{amount, describe, updated};
use crate::cli::screen::{Screen, Tone};
use crate::files::text;
use crate::journal::{self, Shelf, Summary};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub(super) struct Args {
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

pub(super) async fn run(
    args: &Args,
    dir: &Path,
    json: bool,
    screen: &Screen,
) -> Result<(), String> {
    let chosen = choose(args, &Shelf::of(dir), screen)?;
    if !chosen.is_empty() && !args.yes {
        let what = amount(&chosen);
        if !screen.can_ask() {
            return Err(format!("Nothing was deleted. To delete {what}, add --yes."));
        }
        if !screen.confirm(&format!("Delete {what}? They cannot be resumed or rewound then.")).await
        {
            return Err("Nothing was deleted.".into());
        }
    }
    let (mut deleted, mut failures) = (Vec::new(), Vec::new());
    for session in chosen {
        // It may have gone on while the question was open.
        if session.path.metadata().is_ok_and(|about| about.len() != session.bytes) {
            let id = text::one_line(&session.header.session);
            screen.note(Tone::Yellow, &format!("{id} has just been used, so it stays."));
            continue;
        }
        match journal::delete(&session.path) {
            Ok(()) => deleted.push(session),
            Err(cause) => failures.push(cause),
        }
    }
    screen.out(&match json {
        true => format!("{:#}\n", deleted.iter().map(describe).collect::<Value>()),
        false => format!("Deleted {}.\n", amount(&deleted)),
    });
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }
}

/// The sessions that were asked for, and those of their sub-agents.
fn choose(args: &Args, shelf: &Shelf, screen: &Screen) -> Result<Vec<Summary>, String> {
    let named = args.id.as_deref().map(|id| shelf.find(id)).transpose()?;
    if let Some(running) = named.as_ref().filter(|it| journal::is_running(&it.path)) {
        let id = text::one_line(&running.header.session);
        return Err(format!("The session {id} is running, so it was not deleted."));
    }
    let now = Timestamp::now();
    let is_wanted = |it: &Summary| match (&named, args.older_than) {
        (Some(named), _) => it.path == named.path,
        (None, age) => age.is_some_and(|age| now.duration_since(updated(it)) > age),
    };
    let readable = shelf.list()?.filter_map(|it| it.map_err(|cause| screen.warn(&cause)).ok());
    let (mut chosen, others): (Vec<_>, Vec<_>) =
        readable.partition(|it| is_wanted(it) && !journal::is_running(&it.path));
    // An id can be used twice, and then a sub-agent may belong to the session that stays.
    let mut roots: HashSet<_> = chosen.iter().map(|it| it.header.session.clone()).collect();
    for other in &others {
        roots.remove(&other.header.session);
    }
    let is_helper = |it: &Summary| it.header.root.as_ref().is_some_and(|root| roots.contains(root));
    chosen.extend(others.into_iter().filter(is_helper));
    Ok(chosen)
}
