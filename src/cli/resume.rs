//! `/resume`: lets the user pick a stored session of this workspace, and goes on with it.

use std::sync::Arc;

use jiff::Timestamp;

use super::client::Client;
use super::screen::Tone;
use super::{Signal, Stop, unless_signalled};
use crate::files::{off_thread, text};
use crate::protocol::{Result, bail};
use crate::service::{Service, SessionInfo, Subject};

const MAX_LISTED: usize = 20;

/// `wanted` is the start of an id, or words of a first prompt. The result is what is left to show.
pub(super) async fn run(client: &mut Client, wanted: &str) -> Result<Result<String>, Stop> {
    let (sessions, rows) = match candidates(client, wanted).await {
        Ok(found) => found,
        Err(error) => return Ok(Err(error)),
    };
    let chosen = match &sessions[..] {
        [] if wanted.is_empty() => return Ok(Ok("This workspace has no other session.".into())),
        [] => return Ok(Err(format!("No other session here matches \"{wanted}\".").into())),
        [only] if !wanted.is_empty() => only,
        _ => {
            client.screen.note(Tone::Cyan, &rows);
            if !client.screen.can_ask() {
                return Ok(Err("Nobody can be asked, so give /resume the start of an id.".into()));
            }
            let asked = client.screen.ask("Resume which? A number, or Enter for none:");
            let answer = match unless_signalled(&mut client.signals, asked).await {
                Err(Stop::Signalled(Signal::Interrupt)) => None,
                answer => answer?,
            };
            let number = answer.and_then(|answer| answer.trim().parse::<usize>().ok());
            let index = number.filter(|it| (1..=MAX_LISTED).contains(it)).map(|it| it - 1);
            let Some(chosen) = index.and_then(|index| sessions.get(index)) else {
                return Ok(Ok("This session goes on.".into()));
            };
            chosen
        }
    };
    if chosen.running {
        return Ok(Err("That session is running in another process.".into()));
    }
    client.resume(&chosen.id).await?;
    Ok(Ok(String::new()))
}

/// The sessions that match, newest first, and a numbered list of them.
async fn candidates(client: &mut Client, wanted: &str) -> Result<(Vec<SessionInfo>, String)> {
    let options = &client.options;
    if options.repo.is_some() {
        bail!("A session in a clone is tied to its branch. Start again with --session.");
    }
    let (trust, caller, env) = (options.trust, options.caller, client.env.clone());
    let subject = Subject { location: options.location(), env: None, trust, caller };
    // The session has given the warnings about this agent already.
    let service = Service::open(subject, env, Arc::new(|_| {}))?;
    let zone = service.time_zone();
    let mut sessions = off_thread(move || service.sessions(false)).await?;
    let (current, wanted) =
        (client.loaded.as_ref().map(|it| &it.session_id), wanted.to_lowercase());
    sessions.retain(|it| {
        let title = it.title.as_deref().unwrap_or_default().to_lowercase();
        let matches = wanted.split_whitespace().all(|word| title.contains(word));
        Some(&it.id) != current && (matches || it.id.to_lowercase().starts_with(&wanted))
    });
    let rows = (1..=MAX_LISTED).zip(&sessions).map(|(number, it)| {
        let time = it.updated_at.parse::<Timestamp>().unwrap_or_default();
        let time = time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M").to_string();
        let (id, title) = (text::one_line(&it.id), it.title.as_deref().unwrap_or_default());
        format!(
            "{number:>3}  {time}  {id:.8}  {}{title}",
            if it.running { "[running] " } else { "" }
        )
    });
    let older = sessions.len().saturating_sub(MAX_LISTED);
    let more = (older > 0).then(|| format!("     and {older} older; add words to find one"));
    let rows = rows.chain(more).collect::<Vec<_>>().join("\n");
    Ok((sessions, rows))
}
