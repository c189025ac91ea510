//! `gitagent eval [name…]`, and `eval diff|bisect|add|improve`.

mod print;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use parking_lot::Mutex;

use super::common::{self, Common};
use crate::cli::context::Context;
use crate::cli::flags::{TrustFlags, dollars};
use crate::cli::screen::{Screen, Tone};
use crate::cli::{Stop, View, questions, telemetry};
use crate::eval::{Observer, Progress, Settings};
use crate::files::text;
use crate::protocol::Result;
use crate::service::{EvalRun, Service, Subject};
use crate::session::Options;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The cases to run; * stands for any text [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Run the cases on the agent as this commit, branch or tag has it
    #[arg(long = "ref", value_name = "REF", value_parser = NonEmptyStringValueParser::new())]
    reference: Option<String>,
    #[command(flatten)]
    runs: Runs,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Compare two versions or two models on today's cases
    Diff {
        /// A commit, branch or tag, or a model as provider:id
        #[arg(value_name = "A")]
        before: String,
        /// The same [default: the working tree]
        #[arg(value_name = "B")]
        after: Option<String>,
        /// Take only Markdown instructions from B, for one whose code is not trusted
        #[arg(long)]
        instructions_only: bool,
        #[command(flatten)]
        compared: Compared,
        #[command(flatten)]
        files: Files,
    },
    /// Find the commit that broke a case
    Bisect {
        /// A commit at which the case works
        good: String,
        /// A later one at which it does not [default: HEAD]
        bad: Option<String>,
        #[command(flatten)]
        compared: Compared,
    },
    /// Make a case from a stored session
    Add {
        /// Its id, or the start of it
        session: String,
        /// The case's name [default: from its first prompt]
        #[arg(long)]
        name: Option<String>,
    },
    /// Have the model propose changes to rules and skills, and keep those that help on a new branch
    Improve {
        /// The most proposals [default: 3]
        #[arg(long, value_name = "N")]
        rounds: Option<NonZeroU32>,
        #[command(flatten)]
        compared: Compared,
    },
}

// Clap would show a doc comment here as the help of each command that has these.
#[derive(clap::Args, Default, PartialEq)]
struct Runs {
    /// provider:id, or provider:id@base-url [default: the agent's]
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// The model that judges rubrics and goals [default: the agent's]
    #[arg(long, value_name = "MODEL", value_parser = NonEmptyStringValueParser::new())]
    judge: Option<String>,
    /// Lay config/<NAME>.yaml over config/default.yaml
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
    /// Runs of each case, in place of its own `repeat`; in a comparison, the least on each side
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroU32>,
    /// How many runs go side by side [default: 4, or 1 on Ollama]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// Make no further request once all the runs have cost this much
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_budget_usd: Option<f64>,
    /// The same in tokens, for a model with no price
    #[arg(long, value_name = "N")]
    max_budget_tokens: Option<u64>,
    /// Run tools and commands on this machine, unconfined
    #[arg(long)]
    no_sandbox: bool,
    /// Use no stored result
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    trust: TrustFlags,
}

#[derive(clap::Args)]
struct Compared {
    /// Only this case; may be repeated
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
    /// The most runs of a case on each side [default: 40]
    #[arg(long, value_name = "N")]
    max_runs: Option<NonZeroU32>,
    #[command(flatten)]
    runs: Runs,
}

#[derive(clap::Args, Default, PartialEq)]
struct Files {
    /// Also write the report to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the report to this file as Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

pub(super) async fn run(args: Args, context: Context<'_>) -> Result<(), Stop> {
    let Args { action, names, reference, runs, files, common } = args;
    let (screen, json) = (context.screen, common.json);
    let is_plain = names.is_empty()
        && reference.is_none()
        && runs == Runs::default()
        && files == Files::default();
    if action.is_some() && !is_plain {
        return Err(Stop::Usage(
            "Put the flags after diff, bisect, add or improve. See `gitagent eval --help`.".into(),
        ));
    }
    let mut subject = common.place.subject();
    subject.location.reference = reference;
    let with_files =
        |Files { junit, markdown }| Settings { junit, markdown, ..Settings::default() };
    let is_ok = match action {
        None => {
            let settings = Settings { cases: names, ..with_files(files) };
            let work = async |service: Service, run| service.run_evals(run).await;
            let report = drive(subject, runs, settings, json, context, work).await?;
            common::show(screen, json, &report, print::eval);
            report.ok
        }
        Some(Action::Diff { before, after, instructions_only, compared, files }) => {
            let (runs, settings) =
                compared.over(Settings { instructions_only, ..with_files(files) });
            let work = async |service: Service, run| {
                service.diff_evals(run, &before, after.as_deref()).await
            };
            let report = drive(subject, runs, settings, json, context, work).await?;
            common::show(screen, json, &report, print::diff);
            report.ok
        }
        Some(Action::Bisect { good, bad, compared }) => {
            let (runs, settings) = compared.over(Settings::default());
            let work = async |service: Service, run| {
                service.bisect_evals(run, &good, bad.as_deref()).await
            };
            let report = drive(subject, runs, settings, json, context, work).await?;
            common::show(screen, json, &report, print::bisection);
            report.commit.is_some()
        }
        Some(Action::Improve { rounds, compared }) => {
            let (runs, settings) = compared.over(Settings { rounds, ..Settings::default() });
            let work = async |service: Service, run| service.improve(run).await;
            let report = drive(subject, runs, settings, json, context, work).await?;
            common::show(screen, json, &report, print::improvement);
            report.branch.is_some() || (report.shown.is_empty() && !report.spent.is_out_of_budget)
        }
        Some(Action::Add { session, name }) => {
            let service = common::open(subject, screen, context.services.env)?;
            let added = service.add_eval(&session, name.as_deref())?;
            common::show(screen, json, &added, |screen, it| {
                print::added(screen, it, &service.folders)
            });
            true
        }
    };
    if is_ok { Ok(()) } else { Err(Stop::Reported) }
}

impl Compared {
    fn over(self, settings: Settings) -> (Runs, Settings) {
        (self.runs, Settings { cases: self.cases, max_runs: self.max_runs, ..settings })
    }
}

/// Runs `work` with its progress and its questions on the terminal.
async fn drive<Report, Work: Future<Output = Result<Report>>>(
    subject: Subject,
    runs: Runs,
    settings: Settings,
    json: bool,
    context: Context<'_>,
    work: impl FnOnce(Service, EvalRun) -> Work,
) -> Result<Report, Stop> {
    let (screen, sandbox) = (context.screen, Some(!runs.no_sandbox));
    let service =
        common::open(Subject { env: runs.env, ..subject }, screen, context.services.env.clone())?;
    let options = Options {
        model: runs.model,
        trust: runs.trust.resolve(screen.has_terminal()),
        ..service.options()
    };
    let settings = Settings {
        judge: runs.judge,
        repeat: runs.repeat,
        jobs: runs.jobs,
        max_budget_usd: runs.max_budget_usd,
        max_budget_tokens: runs.max_budget_tokens,
        sandbox,
        fresh: runs.fresh,
        ..settings
    };
    let display = Arc::new(ProgressLine { screen: screen.clone(), last: Mutex::default() });
    let (observer, for_telemetry) = (display.clone(), options.clone());
    let run =
        |services, cancel| work(service, EvalRun { settings, options, services, observer, cancel });
    let running = async |mut context| questions::attended(&mut context, false, run).await;
    let ended = Box::pin(telemetry::around(&for_telemetry, json, context, running)).await;
    screen.show(View::Busy { text: "" });
    let Progress { passed, failed, .. } = *display.last.lock();
    if matches!(ended, Err(Stop::Signalled(_))) && passed + failed > 0 {
        screen.hint("Stopped. The finished runs are kept, so the same command goes on from here.");
    }
    ended
}

struct ProgressLine {
    screen: Screen,
    last: Mutex<Progress>,
}

impl Observer for ProgressLine {
    fn progress(&self, progress: &Progress) {
        let Progress { activity, planned, passed, failed, errors } = progress;
        let earlier = std::mem::replace(&mut *self.last.lock(), progress.clone());
        let done = passed + failed + errors;
        if self.screen.is_live {
            let errors =
                if *errors > 0 { format!(", {errors} with errors") } else { String::new() };
            let line = format!("{activity}: {done} of {planned} runs, {failed} failed{errors}");
            self.screen.show(View::Busy { text: &self.screen.paint(Tone::Dim, &line) });
        } else if (&earlier.activity, earlier.planned) != (activity, *planned) {
            self.screen.hint(&format!("{activity}: {}", text::count(planned - done, "run")));
        }
    }

    fn warn(&self, text: &str) {
        self.screen.warn(text);
    }
}
