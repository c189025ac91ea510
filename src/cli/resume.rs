//! `/resume`: lets the user pick a stored session of this workspace, and goes on with it.

use jiff::Timestamp;

use super::Stop;
use super::client::Client;
use super::screen::Tone;
use super::stop::unless_interrupted;
use crate::files::{off_thread, text};
use crate::protocol::{Result, bail};
use crate::service::Service;
use crate::service::SessionInfo;

const MAX_LISTED: usize = 20;

/// `wanted` is the start of an id, or words of a first prompt. The result is what is left to show.
pub(super) async fn run(client: &mut Client, wanted: &str) -> Result<String, Stop> {
    let (sessions, rows) =
        candidates(client, wanted).await.map_err(|it| Stop::Failed(it.message))?;
    let chosen = match &sessions[..] {
        [] if wanted.is_empty() => return Ok("This workspace has no other session.".into()),
        [] => bail!("No other session here matches \"{wanted}\"."),
        [only] if !wanted.is_empty() => only,
        _ => {
            client.screen.note(Tone::Cyan, &rows);
            if !client.screen.can_ask() {
                bail!("Nobody can be asked, so give /resume the start of an id.");
            }
            let asked = client.screen.ask("Resume which? A number, or Enter for none:");
            let answer = unless_interrupted(&mut client.signals, asked).await?.flatten();
            let number = answer.and_then(|answer| answer.trim().parse::<usize>().ok());
            let index = number.filter(|it| (1..=MAX_LISTED).contains(it)).map(|it| it - 1);
            let Some(chosen) = index.and_then(|index| sessions.get(index)) else {
                return Ok("This session goes on.".into());
            };
            chosen
        }
    };
    if chosen.running {
        bail!("That session is running in another process.");
    }
    client.resume(&chosen.id).await?;
    Ok(String::new())
}

/// The sessions that match, newest first, and a numbered list of them.
async fn candidates(client: &mut Client, wanted: &str) -> Result<(Vec<SessionInfo>, String)> {
    let options = &client.options;
    if options.repo.is_some() {
        bail!("A session in a clone is tied to its branch. Start again with --session.");
    }

    let service = Service::of_session(options, &client.services.env)?;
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
        let state = if it.running { "[running] " } else { "" };
        format!("{number:>3}  {time}  {id:.8}  {state}{title}")
    });
    let older = sessions.len().saturating_sub(MAX_LISTED);
    let more = (older > 0).then(|| format!("     and {older} older; add words to find one"));
    let rows = rows.chain(more).collect::<Vec<_>>().join("\n");
    Ok((sessions, rows))
}
