//! `gitagent --voice`: readies the folder, then lets the voice package serve it until a signal.

use super::args::{Args, Backend};
use super::context::Context;
use super::terminal::{TerminalRequest, WebUi};
use super::unless_signalled;
use super::{Signal, Stop, printer, set_up};
use crate::observe::telemetry::is_wanted_by_cli;
use crate::protocol::Error;
use crate::session::Ready;

pub(super) async fn run(
    args: &Args,
    backend: Backend,
    mut context: Context<'_>,
) -> Result<(), Stop> {
    let screen = context.screen;
    let (adapter, provider, key) = match backend {
        Backend::Openai => ("openai-realtime", "openai", "OPENAI_API_KEY"),
        Backend::Gemini => ("gemini-live", "google", "GEMINI_API_KEY"),
    };
    let (options, shell) = (args.options(screen.has_terminal()), context.services.env.clone());
    let warner = screen.clone();
    let warn = move |text: &str| warner.warn(text);
    let Ready { folders, env, scaffolded } =
        set_up::run(options.clone(), Some(provider), warn, &mut context).await?;
    if !scaffolded.is_empty() {
        screen.hint(&printer::created(&scaffolded, &folders));
    }

    let web_ui = WebUi {
        variables: env.changes(&shell).map(|(name, value)| (name.into(), value.into())).collect(),
        has_telemetry: is_wanted_by_cli(&env),
        adapter,
        api_key: env.get(key).unwrap_or_default().into(),
        agent: folders.home.origin.as_ref().map(|origin| match &origin.version {
            Some(version) => format!("{}#{version}", origin.source),
            None => origin.source.clone(),
        }),
        cwd: folders.is_separate().then(|| folders.workspace.clone()),
        state_dir: options.state_dir.as_deref().map(|dir| shell.folder(Some(dir))),
        agent_dir: folders.home.dir,
        model: options.model,
        env: options.env,
        port: args.port,
    };
    let failed = |cause: Error| Stop::Failed(env.secrets().mask(&cause.message).into_owned());
    let signals = &mut context.signals;
    let mut start = screen.terminal.ask(TerminalRequest::StartWebUi { web_ui: &web_ui });
    // The package says that it is ready before it resolves, so a signal may well come in between.
    let (signal, has_started) = tokio::select! {
        started = &mut start => {
            started.map_err(failed)?;
            (signals.recv().await.unwrap_or(Signal::Terminate), true)
        }
        Some(signal) = signals.recv() => (signal, false),
    };
    let stop = async {
        if !has_started {
            start.await?;
        }
        screen.terminal.ask(TerminalRequest::StopWebUi).await.map(drop)
    };
    match unless_signalled(signals, stop).await {
        Ok(stopped) => stopped.map_err(failed)?,
        Err(_) => return Err(Stop::Failed("The web UI was ended before it had stopped.".into())),
    }
    if signal == Signal::Interrupt { Ok(()) } else { Err(Stop::Signalled(signal)) }
}
