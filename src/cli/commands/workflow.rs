//! `gitagent workflow list|run`.

use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::{Inspect, Inspected};
use crate::agent::Workflow;
use crate::cli::args::Permissions;
use crate::cli::printer::{Format, Printer};
use crate::cli::screen::{Screen, Tone};
use crate::cli::{Signal, Stop, questions, telemetry};
use crate::files::yaml::frontmatter::Markdown;
use crate::journal::Kind;
use crate::policy::Approver;
use crate::protocol::{Message, Subtype};
use crate::session::{Options, Services};
use crate::source::Source;
use crate::workflow::{Audience, Completed, Definition, Runner, Start};

/// Silence for this long is a refusal.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Action {
    /// List the workflows
    List(Inspect),
    /// Run a workflow, going on from the step at which its last run stopped
    Run(Run),
}

#[derive(clap::Args)]
pub(in crate::cli) struct Run {
    name: String,
    /// A value for one of its inputs; may be repeated
    #[arg(short, long = "input", value_name = "NAME=VALUE", value_parser = pair)]
    inputs: Vec<(String, String)>,
    /// provider:id, or provider:id@base-url
    #[arg(short, long)]
    model: Option<String>,
    /// Start from the first step
    #[arg(long)]
    restart: bool,
    /// Go on from where the last run stopped, even if that is over a day ago
    #[arg(long, conflicts_with = "restart")]
    resume: bool,
    /// For a program that asks the user: questions go to stderr as JSON, answers come from stdin
    #[arg(long)]
    relay: bool,
    #[command(flatten)]
    permissions: Permissions,
    #[command(flatten)]
    agent: Inspect,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected NAME=VALUE")
}

pub(super) async fn run(
    action: Action,
    screen: &Screen,
    services: Services,
    signals: UnboundedReceiver<Signal>,
) -> Result<(), Stop> {
    let (Action::List(agent) | Action::Run(Run { agent, .. })) = &action;
    let mut env = services.env.clone();
    let Inspected { agent: loaded, version, .. } = agent.load(&mut env, screen)?;
    let loaded = loaded.map_err(|problem| Stop::Failed(problem.to_string()))?;
    let warn_of_broken = || {
        let warnings = loaded.findings.warnings().filter(|warning| warning.contains("workflows/"));
        warnings.for_each(|warning| screen.warn(&warning));
    };
    let Action::Run(args) = &action else {
        warn_of_broken();
        list(&loaded.workflows, agent.common.json, screen);
        return Ok(());
    };

    let dir = env.folder(agent.common.dir.as_deref());
    let is_it = |workflow: &&Workflow| {
        workflow.name.eq_ignore_ascii_case(&args.name)
            || Path::new(&workflow.file_path).file_stem().is_some_and(|stem| *stem == *args.name)
    };
    let Some(workflow) = loaded.workflows.iter().find(is_it) else {
        warn_of_broken();
        return Err(Stop::Failed(format!(
            "There is no workflow \"{}\". `gitagent workflow list` lists them, and `gitagent update` fetches inherited ones.",
            args.name
        )));
    };
    let in_file = |cause: String| format!("{}: {cause}", workflow.file_path);
    let definition = define(workflow, &dir).map_err(|cause| Stop::Failed(in_file(cause)))?;
    let inputs = definition.inputs(&args.inputs).map_err(|cause| Stop::Usage(in_file(cause)))?;
    let mut options = Options {
        dir: Some(dir.clone()),
        model: args.model.clone(),
        env: agent.env.clone(),
        kind: Kind::Workflow,
        version: version.as_ref().map(|version| version.commit.clone()),
        ..args.permissions.options(screen.has_terminal(), agent.common.dir.as_deref())
    };
    if args.relay {
        options.approver = Approver::Person;
    }
    let watcher = Watcher {
        screen,
        printer: Mutex::new(Printer::new(screen.clone(), Format::Plain)),
        approves_all: args.permissions.yes,
        relays: args.relay,
    };
    let start = match (args.restart, args.resume) {
        (true, _) => Start::Over,
        (_, true) => Start::Resume,
        _ => Start::ResumeIfFresh,
    };
    let trust = options.trust;
    let work = |services| async {
        let (services, questions) = questions::intercept(services);
        let runner = Runner {
            dir: &dir,
            options,
            services,
            secrets: env.secrets(),
            audience: &watcher,
            cancel: CancellationToken::new(),
        };
        attend(
            runner.run(&workflow.name, &definition, inputs, start),
            &runner.cancel,
            &watcher,
            questions,
            signals,
        )
        .await
    };
    let completed =
        telemetry::around(Some(&dir), trust, agent.common.json, screen, services, work).await?;
    report(&completed.map_err(|cause| Stop::Failed(in_file(cause)))?, agent.common.json, screen);
    Ok(())
}

fn list(workflows: &[Workflow], as_json: bool, screen: &Screen) {
    match workflows {
        _ if as_json => screen.out(&format!("{:#}\n", json!(workflows))),
        [] => screen.note(Tone::Dim, "This agent has no workflows."),
        _ => screen.table(
            workflows
                .iter()
                .map(|it| [it.name.clone(), it.file_path.clone(), it.description.clone()])
                .collect(),
        ),
    }
}

fn define(workflow: &Workflow, dir: &Path) -> Result<Definition, String> {
    if !workflow.definition.is_null() {
        return Definition::parse(&workflow.definition);
    }
    let read = Source::Folder(dir.into())
        .text(&workflow.file_path, 4 << 20)
        .map_err(|problem| problem.cause)?;
    Definition::of_prose(Markdown::split(&read.ok_or("is gone")?.1.text).body.trim())
}

/// Puts the sessions' questions, and on a signal lets the step in hand wind down.
async fn attend<T>(
    work: impl Future<Output = T>,
    cancel: &CancellationToken,
    watcher: &Watcher<'_>,
    mut questions: UnboundedReceiver<questions::Question>,
    mut signals: UnboundedReceiver<Signal>,
) -> Result<T, Stop> {
    let mut work = pin!(work);
    let asking = async {
        while let Some(question) = questions.recv().await {
            match watcher.relays {
                true => question.relay(watcher.screen).await,
                false => question.put(watcher.screen.clone()).await,
            }
        }
        std::future::pending().await
    };
    let signal = tokio::select! {
        biased;
        done = &mut work => return Ok(done),
        Some(signal) = signals.recv() => signal,
        signal = asking => signal,
    };
    cancel.cancel();
    crate::cli::client::unless_signalled(&mut signals, work).await?;
    Err(Stop::Signalled(signal))
}

/// The answer is the declared outputs, or else the last step's.
fn report(completed: &Completed, as_json: bool, screen: &Screen) {
    if as_json {
        let steps = completed.steps.iter().map(|step| json!({ "id": step.id, "status": step.status, "output": step.output, "outputs": step.outputs }));
        screen.out(&format!(
            "{:#}\n",
            json!({ "steps": steps.collect::<Vec<_>>(), "outputs": completed.outputs })
        ));
    } else if completed.outputs != json!({}) {
        screen.out(&format!("{:#}\n", completed.outputs));
    } else if let Some(last) = completed.steps.iter().rfind(|step| !step.output.is_empty()) {
        screen.out(&format!("{}\n", last.output));
    }
}

struct Watcher<'a> {
    screen: &'a Screen,
    printer: Mutex<Printer>,
    approves_all: bool,
    relays: bool,
}

#[async_trait]
impl Audience for Watcher<'_> {
    fn hear(&self, message: &Message) {
        // The run's answer and its failure are printed at its end.
        if !matches!(
            message,
            Message::Delta { .. }
                | Message::Assistant(_)
                | Message::System { subtype: Subtype::Error | Subtype::HookBlocked, .. }
        ) {
            self.printer.lock().message(message);
        }
    }

    fn note(&self, text: &str) {
        self.screen.note(Tone::Cyan, text);
    }

    async fn approve(&self, details: &str) -> Result<(), String> {
        self.screen.note(Tone::Yellow, details);
        if self.approves_all {
            return Ok(());
        }
        if !self.relays && !self.screen.has_terminal() {
            return Err("it needs approval and there is nobody to ask. Run it in a terminal, or pass --yes.".into());
        }
        let asked = async {
            match self.relays {
                true => self.screen.relay(json!({ "type": "question", "text": details })).await,
                false => self.screen.confirm("Approve?").await,
            }
        };
        match tokio::time::timeout(PATIENCE, asked).await {
            Ok(true) => Ok(()),
            Ok(false) => Err("it was not approved.".into()),
            Err(_) => Err("nobody approved it in 5 minutes.".into()),
        }
    }
}
