//! The command line's grammar.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::commands::Command;
use super::flags::{Limits, ModelFlags, Permissions, Place};
use crate::protocol::{Result, bail};
use crate::remote;
use crate::sandbox;
use crate::session::Options;

pub(super) enum Parsed {
    Run(Box<Args>),
    Command(Box<Command>),
    /// Help, or the version.
    Print(String),
}

/// An AI agent that is a git repository. With a prompt it answers once; without, it opens a REPL.
#[derive(Parser)]
#[command(name = "gitagent", version, args_override_self = true, disable_version_flag = true)]
#[command(override_usage = "gitagent [OPTIONS] [PROMPT]...\n       gitagent <COMMAND>")]
pub(super) struct Args {
    /// The prompt. Piped input is added to it, and `-` waits for that input
    #[arg(value_name = "PROMPT")]
    words: Vec<String>,
    /// The prompt, for one that starts with a dash or a command's name
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    model: ModelFlags,
    /// Run the agent as this commit, branch or tag has it, without a checkout
    #[arg(long = "ref", value_name = "REF", value_parser = NonEmptyStringValueParser::new())]
    reference: Option<String>,
    /// Show the model this image with the prompt; may be repeated
    #[arg(long = "image", value_name = "PATH")]
    pub images: Vec<PathBuf>,
    /// Go on with the last session
    #[arg(long, group = "earlier")]
    r#continue: bool,
    /// Go on with this session; the start of its id is enough
    #[arg(long, value_name = "ID", group = "earlier")]
    resume: Option<String>,
    /// With --continue or --resume, go on in a copy
    #[arg(long, requires = "earlier")]
    fork: bool,
    /// Print each SDK message as one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Answer with JSON that fits the JSON Schema in this file
    #[arg(long, value_name = "FILE")]
    pub output_schema: Option<PathBuf>,
    /// Add this to the system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_system_prompt: Option<String>,
    #[command(flatten)]
    limits: Limits,
    /// Offer only these tools, comma-separated
    #[arg(long, value_name = "NAMES")]
    allowed_tools: Option<String>,
    /// Never offer these tools
    #[arg(long, value_name = "NAMES")]
    disallowed_tools: Vec<String>,
    #[command(flatten)]
    pub permissions: Permissions,
    /// Clone this repository, work on a session branch, and push that at the end
    #[arg(short, long, value_name = "URL", conflicts_with = "sandbox", value_parser = NonEmptyStringValueParser::new())]
    pub repo: Option<String>,
    /// The git token for it [default: GITHUB_TOKEN on GitHub, then GIT_TOKEN]
    #[arg(long, value_name = "TOKEN", requires = "repo")]
    pat: Option<String>,
    /// Resume this branch of it
    #[arg(long, value_name = "BRANCH", requires = "repo")]
    session: Option<String>,
    /// Confine the tools: in an e2b VM if E2B_API_KEY is set, else on this machine
    #[arg(short, long)]
    sandbox: bool,
    /// Let the local sandbox use the network
    #[arg(long, requires = "sandbox")]
    sandbox_network: bool,
    /// The repository that the e2b sandbox clones [default: the folder's origin]
    #[arg(long, value_name = "URL", requires = "sandbox")]
    sandbox_repo: Option<String>,
    /// The git token for that repository [default: GITHUB_TOKEN, then GIT_TOKEN]
    #[arg(long, value_name = "TOKEN", requires = "sandbox")]
    sandbox_token: Option<String>,
    /// Open the web UI, which talks through this service [default: openai]
    #[arg(short, long, value_name = "SERVICE", num_args = 0..=1, default_missing_value = "openai", ignore_case = true)]
    pub voice: Option<Backend>,
    /// The web UI's port [default: PORT, then 3333]
    #[arg(long, value_name = "N", requires = "voice")]
    pub port: Option<u16>,
    /// Show thinking, whole tool results and each reply's usage
    #[arg(long)]
    pub verbose: bool,
    /// Print the version
    #[arg(long, action = ArgAction::Version)]
    version: (),
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Backend {
    Openai,
    Gemini,
}

/// The web UI starts its own sessions, which no other flag would reach.
const WITH_VOICE: [&str; 10] =
    ["voice", "port", "agent", "cwd", "state_dir", "dir", "model", "env", "trust", "no_trust"];

#[derive(Parser)]
#[command(name = "gitagent", args_override_self = true, disable_help_subcommand = true)]
struct Commands {
    #[command(subcommand)]
    command: Command,
}

pub(super) fn parse(mut args: Vec<String>) -> Result<Parsed> {
    let first_word = first_word(&args);
    let word = first_word.map(|at| args[at].clone()).unwrap_or_default();
    let as_prompt =
        format!("To send a prompt that starts with \"{word}\", put it in quotes or use -p.");
    let command_at = first_word.filter(|_| Command::has_subcommand(&word));
    if let Some(at) = command_at {
        // Flags that came before the command are its own.
        args.rotate_left(at);
    }
    let line = std::iter::once("gitagent".to_owned()).chain(args);
    let parsed = match command_at {
        Some(_) => {
            Commands::try_parse_from(line).map(|parsed| Parsed::Command(parsed.command.into()))
        }
        None => parse_run(line).map(|args| Parsed::Run(Box::new(args))),
    };
    let error = match parsed {
        Ok(parsed) => return Ok(parsed),
        Err(error) => error,
    };
    let text = error.render().to_string();
    if error.kind() == ErrorKind::DisplayHelp && command_at.is_none() {
        return Ok(Parsed::Print(text + &list_commands()));
    }
    if error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand || !error.use_stderr() {
        return Ok(Parsed::Print(text));
    }
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let cause = paragraphs.filter(|it| !it.starts_with("Usage:") && !it.starts_with("For more"));
    let cause = cause.map(str::trim_end).collect::<Vec<_>>().join("\n");
    match command_at {
        Some(_) => bail!("{cause}\nSee `gitagent {word} --help`. {as_prompt}"),
        None => bail!("{cause}\nSee `gitagent --help`."),
    }
}

fn parse_run(line: impl Iterator<Item = String>) -> Result<Args, clap::Error> {
    let mut grammar = Args::command();
    let matches = grammar.try_get_matches_from_mut(line)?;
    let is_given = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let stray = grammar.get_arguments().find(|flag| {
        let id = flag.get_id().as_str();
        is_given("voice") && !WITH_VOICE.contains(&id) && is_given(id)
    });
    let Some(stray) = stray else { return Args::from_arg_matches(&matches) };
    let stray = stray.get_long().map_or("A prompt".into(), |name| format!("--{name}"));
    let cause = "cannot be used with --voice, which takes --port, --agent, --cwd, --state-dir, --dir, --model, --env, --trust and --no-trust";
    Err(clap::Error::raw(ErrorKind::ArgumentConflict, format!("{stray} {cause}")))
}

/// Where the first argument that is neither a flag nor a flag's value is, if it may be a command.
fn first_word(args: &[String]) -> Option<usize> {
    let grammar = Args::command();
    let mut at = 0;
    loop {
        let arg = args.get(at)?;
        let Some(name) = arg.strip_prefix('-') else { return Some(at) };
        if matches!(name, "" | "-") || name.starts_with('p') || name.starts_with("-prompt") {
            return None;
        }
        let is_named = |flag: &&clap::Arg| match name.strip_prefix('-') {
            Some(long) => flag.get_long() == Some(long),
            None => flag.get_short().is_some_and(|short| name == short.to_string()),
        };
        let flag = grammar.get_arguments().find(is_named);
        let takes_value = flag.is_some_and(|flag| flag.get_action().takes_values());
        // The value of --voice may be left out.
        let has_value = takes_value && !args.get(at + 1)?.starts_with('-');
        at += 1 + usize::from(has_value);
    }
}

/// The flags and the commands as one, for shell completions. A prompt would take a command's place.
pub(super) fn grammar() -> clap::Command {
    let (run, commands) = (Args::command(), Commands::command());
    let flags = run.get_arguments().filter(|arg| !arg.is_positional());
    commands.version(env!("CARGO_PKG_VERSION")).disable_version_flag(true).args(flags)
}

fn list_commands() -> String {
    let grammar = Commands::command();
    let rows = grammar.get_subcommands().map(|command| {
        format!("  {:<10} {}\n", command.get_name(), command.get_about().unwrap_or_default())
    });
    format!("\nCommands:\n{}", rows.collect::<String>())
}

impl Args {
    pub fn has_prompt(&self) -> bool {
        self.prompt.is_some() || !self.words.is_empty() || !self.images.is_empty()
    }

    /// The prompt's words, and whether a `-` at either end of them asks for stdin.
    pub fn prompt(&self) -> (String, bool) {
        let all: Vec<_> = self.prompt.iter().chain(&self.words).map(String::as_str).collect();
        match all.as_slice() {
            ["-", words @ ..] | [words @ .., "-"] => (words.join(" "), true),
            words => (words.join(" "), false),
        }
    }

    /// The first of the prompt's arguments, if it seems meant for the tool filter before it, as in
    /// `--disallowed-tools Bash Write "Fix the bug"`.
    pub fn stray_tool_name(&self) -> Option<&str> {
        let has_filter = self.allowed_tools.is_some() || !self.disallowed_tools.is_empty();
        let (first, rest) = self.words.split_first()?;
        let is_quoted = |word: &String| word.contains(' ');
        let has_whole_prompt = self.prompt.is_some() || rest.iter().any(is_quoted);
        (has_filter && has_whole_prompt && !is_quoted(first) && first != "-").then_some(first)
    }

    pub fn options(&self, can_ask: bool) -> Options {
        let options = Options {
            reference: self.reference.clone(),
            allowed_tools: self.allowed_tools.clone().map(|list| vec![list]),
            disallowed_tools: self.disallowed_tools.clone(),
            system_prompt_suffix: self.append_system_prompt.clone(),
            resume: self.resume.clone(),
            r#continue: self.r#continue,
            fork_session: self.fork,
            repo: self.repo.clone().map(|url| remote::Options {
                url,
                token: self.pat.clone(),
                session: self.session.clone(),
                ..remote::Options::default()
            }),
            sandbox: self.sandbox.then(|| sandbox::Options {
                network: self.sandbox_network.then_some(true),
                repository: self.sandbox_repo.clone(),
                token: self.sandbox_token.clone(),
                ..sandbox::Options::default()
            }),
            ..self.model.apply(Options::at(self.place.subject().location))
        };
        self.permissions.apply(self.limits.apply(options), can_ask)
    }
}
