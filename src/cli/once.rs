//! `gitagent <prompt>`: one answer, then exit.

use std::path::Path;
use std::time::Duration;

use super::args::Args;
use super::client::Client;
use super::context::Context;
use super::images;
use super::screen::Screen;
use super::terminal::TerminalRequest;
use super::unless_signalled;
use super::{Signal, Stop};
use crate::env::Env;
use crate::protocol::{Image, Prompt};
use crate::session::Outcome;

/// Programs that spawn us often leave stdin open and never write to it.
const STDIN_PATIENCE: Duration = Duration::from_secs(3);

pub(super) async fn run(args: &Args, mut context: Context<'_>) -> Result<(), Stop> {
    let Context { screen, services, signals } = &mut context;
    let images =
        args.images.iter().map(|path| read_image(path, &services.env)).collect::<Result<_, _>>()?;
    let content = unless_signalled(signals, prompt_text(args, screen)).await??;
    let prompt = Prompt { content, images, id: None };
    if prompt.content.trim().is_empty() && prompt.images.is_empty() {
        return Err(Stop::Usage("The prompt is empty".into()));
    }
    if let Some(word) = args.stray_tool_name() {
        screen.warn(&format!(
            "\"{word}\" is taken as part of the prompt. In a tool filter, separate names with commas."
        ));
    }
    let mut client = Client::open(args, context).await?;
    let outcome = client.ask(prompt, false).await;
    let closed = client.close().await;
    match outcome? {
        Outcome::Answered => closed,
        Outcome::Interrupted => Err(Stop::Signalled(Signal::Interrupt)),
        _ => Err(Stop::Reported),
    }
}

async fn prompt_text(args: &Args, screen: &Screen) -> Result<String, Stop> {
    let (words, waits) = args.prompt();
    if screen.ttys.stdin && !waits {
        return Ok(words);
    }
    let patience_ms = (!waits).then_some(STDIN_PATIENCE.as_millis());
    let piped = screen.terminal.read::<String>(TerminalRequest::ReadAll { patience_ms }).await?;
    Ok(match piped.as_deref().map(str::trim_end) {
        None => {
            screen.hint("Nothing came on stdin in 3 s, so it is skipped. Add the argument - to wait for it.");
            words
        }
        Some("") => words,
        Some(piped) if words.is_empty() => piped.to_owned(),
        Some(piped) => format!("{words}\n\n{piped}"),
    })
}

fn read_image(path: &Path, env: &Env) -> Result<Image, Stop> {
    images::read(path, env.cwd(), env)
        .map_err(|cause| Stop::Usage(format!("--image {}: {cause}", path.display())))
}
