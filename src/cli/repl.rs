//! `gitagent` with no prompt: each line is a prompt of one conversation.

use super::args::Args;
use super::client::Client;
use super::context::Context;
use super::history::History;
use super::images;
use super::screen::{Screen, Tone};
use super::unless_signalled;
use super::{Signal, Stop, View, controls, resume, slash};
use crate::protocol::{Prompt, Result};
use crate::session::{Command, Outcome};

pub(super) async fn run(args: &Args, context: Context<'_>) -> Result<(), Stop> {
    let mut client = Client::open(args, context).await?;
    let ended = converse(&mut client, args).await;
    let closed = client.close().await;
    ended.and(closed)
}

async fn converse(client: &mut Client, args: &Args) -> Result<(), Stop> {
    let screen = &client.screen.clone();
    client.send(Command::Start).await?;
    if screen.can_ask() {
        screen.hint("Type a request, /help or /quit.");
        if screen.is_live {
            client.input.edit(History::of(&client.options, &client.services.env));
        }
        client.show_last_exchange();
    }
    let mut last = Outcome::Answered;
    // The output of the user's own commands, which goes with their next prompt.
    let mut unsent = String::new();
    loop {
        client.show_status();
        if let Some(loaded) = client.loaded.as_ref().filter(|_| client.input.is_editing()) {
            let dir = loaded.folders.workspace.to_string_lossy();
            screen.show(View::Words { words: &slash::words(loaded), dir: &dir });
        }
        let line = match unless_signalled(&mut client.signals, client.input.next()).await {
            Err(Stop::Signalled(Signal::Interrupt)) => return Ok(()),
            read => read??,
        };
        match line.as_deref().map(str::trim) {
            // A script that pipes its lines in has only the exit code to go by.
            None if !screen.ttys.stdin && last != Outcome::Answered => return Err(Stop::Reported),
            None | Some("/quit" | "/exit") => return Ok(()),
            Some("") => {}
            Some("/cost") => present(Ok(client.spending()), args, screen),
            Some(text)
                if let Some(shown) =
                    client.loaded.as_ref().and_then(|loaded| slash::show(text, loaded)) =>
            {
                present(shown, args, screen);
            }
            Some("/model") => {
                let model = client.loaded.as_ref().map(|loaded| loaded.model.clone());
                present(Ok(model.unwrap_or_default()), args, screen);
            }
            Some(text) if let Some(report) = control(client, text, args).await => match report {
                Ok(text) => present(Ok(text), args, screen),
                Err(Stop::Failed(cause)) => {
                    screen.error(&cause);
                    last = Outcome::Failed;
                }
                Err(stop) => return Err(stop),
            },
            Some(text)
                if slash::is_command(text) && !slash::is_prompt(text, client.loaded.as_ref()) =>
            {
                screen.error(&slash::refusal(text, client.loaded.as_ref()));
                last = Outcome::Failed;
            }
            // Piped text may be anybody's, so only a typed line runs a command or attaches a file.
            Some(text)
                if screen.ttys.stdin
                    && let Some(command) = text.strip_prefix('!')
                    && !text.starts_with("![") =>
            {
                let output = client.run_command(command.trim()).await?;
                unsent += &format!("My own command `{}` gave:\n{output}\n\n", command.trim());
            }
            Some(text) => {
                let mut prompt = Prompt::text(text);
                if let Some(loaded) = client.loaded.as_ref().filter(|_| screen.ttys.stdin) {
                    for (path, image) in
                        images::named_in(text, &loaded.folders.workspace, &client.services.env)
                    {
                        screen.hint(&format!("  Attached {path}"));
                        prompt.images.push(image);
                    }
                }
                if !unsent.is_empty() {
                    prompt.content += &format!("\n\n{}", std::mem::take(&mut unsent).trim_end());
                }
                screen.blank_line();
                last = client.ask(prompt, true).await?;
                match last {
                    // With piped lines, the rest of the script must not run after Ctrl+C.
                    Outcome::Interrupted if !screen.ttys.stdin => {
                        return Err(Stop::Signalled(Signal::Interrupt));
                    }
                    Outcome::Interrupted => screen.note(Tone::Yellow, "Stopped."),
                    _ => {}
                }
                screen.blank_line();
            }
        }
    }
}

/// The report of a command for the session, or `None` if the line is none.
async fn control(client: &mut Client, line: &str, args: &Args) -> Option<Result<String, Stop>> {
    Some(match slash::split(line) {
        ("/model", spec) => controls::send(client, Command::SwitchModel(spec.into())).await,
        ("/effort", level) => controls::effort(client, level).await,
        ("/plan", "") => controls::toggle_plan(client).await,
        ("/permissions", word) => controls::permissions(client, word).await,
        ("/compact", "") => controls::send(client, Command::Compact).await,
        ("/clear", "") => controls::send(client, Command::Clear).await,
        ("/diff", "") => controls::diff(client).await,
        ("/resume", wanted) => resume::run(client, wanted).await,
        ("/rewind", to) => controls::rewind(client, to, args.permissions.yes).await,
        _ => return None,
    })
}

fn present(shown: Result<String>, args: &Args, screen: &Screen) {
    match shown {
        Err(cause) => screen.error(&cause.message),
        Ok(text) if text.is_empty() => {}
        Ok(text) if args.json => screen.hint(&text),
        Ok(text) => screen.out(&format!("{}\n", text.strip_suffix('\n').unwrap_or(&text))),
    }
}
