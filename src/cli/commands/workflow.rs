//! `gitagent workflow list|run`.

use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;

use super::common::{Inspect, print_json};
use crate::agent::Workflow;
use crate::cli::context::Context;
use crate::cli::flags::Permissions;
use crate::cli::printer::{Format, Printer};
use crate::cli::screen::{Screen, Tone};
use crate::cli::{Stop, questions, telemetry};
use crate::policy::Approver;
use crate::protocol::{Message, Result, bail};
use crate::service::WorkflowRun;
use crate::session::Options;
use crate::workflow::{Completed, Observer, Start};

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
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub(super) async fn run(action: Action, context: Context<'_>) -> Result<(), Stop> {
    let screen = context.screen;
    let (Action::List(agent) | Action::Run(Run { agent, .. })) = &action;
    let (service, json) = (agent.open(screen, context.services.env.clone())?, agent.common.json);
    let Action::Run(args) = &action else {
        list(&service.workflows()?, json, screen);
        return Ok(());
    };
    let options = Options { model: args.model.clone(), ..service.options() };
    let mut options = args.permissions.apply(options, screen.has_terminal());
    if args.relay {
        options.approver = Approver::Person;
    }
    let output = WorkflowPrinter {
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
    let (name, inputs, observer) = (&*args.name, &*args.inputs, &output);
    let run = |services, cancel| {
        let run = WorkflowRun {
            id: None,
            name,
            inputs,
            start,
            options: options.clone(),
            observer,
            cancel,
        };
        service.run_workflow(run, services)
    };
    let work = async |mut context| questions::attended(&mut context, args.relay, run).await;
    report(&telemetry::around(&options, json, context, work).await?, json, screen);
    Ok(())
}

fn list(workflows: &[Workflow], as_json: bool, screen: &Screen) {
    let row = |it: &Workflow| [it.name.clone(), it.file_path.clone(), it.description.clone()];
    match workflows {
        _ if as_json => print_json(screen, &workflows),
        [] => screen.hint("This agent has no workflows."),
        _ => screen.table(workflows.iter().map(row).collect()),
    }
}

/// The answer is the declared outputs, or else the last step's.
fn report(completed: &Completed, as_json: bool, screen: &Screen) {
    if as_json {
        print_json(screen, completed);
    } else if completed.outputs != json!({}) {
        print_json(screen, &completed.outputs);
    } else if let Some(last) = completed.steps.iter().rfind(|step| !step.output.is_empty()) {
        screen.out(&format!("{}\n", last.output));
    }
}

struct WorkflowPrinter<'a> {
    screen: &'a Screen,
    printer: Mutex<Printer>,
    approves_all: bool,
    relays: bool,
}

#[async_trait]
impl Observer for WorkflowPrinter<'_> {
    fn on_message(&self, message: &Message) {
        // The run's answer and its failure are printed at its end.
        match message {
            Message::Delta { .. } | Message::Assistant(_) => {}
            _ if message.failure().is_some() => {}
            _ => self.printer.lock().message(message),
        }
    }

    fn note(&self, text: &str) {
        self.screen.note(Tone::Cyan, text);
    }

    async fn approve(&self, details: &str) -> Result<()> {
        self.screen.note(Tone::Yellow, details);
        if self.approves_all {
            return Ok(());
        }
        if !self.relays && !self.screen.has_terminal() {
            bail!(
                "it needs approval and there is nobody to ask. Run it in a terminal, or pass --yes."
            );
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
