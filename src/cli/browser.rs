//! Takes the user to a sign-in: prints its address, and opens it if there is a desktop.

use std::process::Stdio;

use async_trait::async_trait;

use super::screen::{Screen, Tone};
use crate::env::Env;
use crate::mcp::Browser;
use crate::process;
use crate::protocol::Result;

pub(super) struct Desktop<'a> {
    pub screen: &'a Screen,
    /// The shell's variables. No agent's `.env` chooses the program.
    pub env: &'a Env,
}

impl Desktop<'_> {
    /// A program and its first arguments.
    fn opener(&self) -> Vec<&str> {
        let has = |name| self.env.get(name).is_some();
        match (self.env.get("BROWSER"), std::env::consts::OS) {
            (Some(program), _) if program.eq_ignore_ascii_case("none") => vec![],
            (Some(program), _) => vec![program],
            (_, "windows") => vec!["rundll32", "url.dll,FileProtocolHandler"],
            (_, "macos") if !has("SSH_CONNECTION") => vec!["open"],
            _ if has("DISPLAY") || has("WAYLAND_DISPLAY") => vec!["xdg-open"],
            _ => vec![],
        }
    }

    fn show(&self, url: &str) {
        let Self { screen, env } = self;
        screen.note(Tone::Cyan, &format!("To sign in, open this address:\n{url}"));
        if let [program, args @ ..] = &self.opener()[..] {
            let mut command = process::command(program, env.home(), env);
            command.args(args).arg(url);
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            // It may be the user's browser itself, which has to outlive this command.
            process::shield_from_signals(&mut command);
            match command.spawn() {
                Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
                Err(error) => screen.warn(&format!("{program} could not be started: {error}")),
            }
        }
    }
}

#[async_trait]
impl Browser for Desktop<'_> {
    async fn open(&self, url: &str, problem: Option<&str>) -> Result<Option<String>> {
        let screen = self.screen;
        match problem {
            Some(problem) => screen.warn(problem),
            None => self.show(url),
        }
        if !screen.ttys.stdin {
            return Ok(None);
        }
        screen.hint("If the browser is on another machine, paste the address that it ends at.");
        loop {
            match screen.terminal.read_line("").await? {
                Some(line) if line.trim().is_empty() => {}
                line => return Ok(line),
            }
        }
    }
}
