//! `gitagent --voice`: readies the folder, then lets the voice package serve it until a signal.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::args::{Args, Backend};
use super::client::unless_signalled;
use super::screen::{Screen, Tone};
use super::{Signal, Stop, questions};
use crate::observe::telemetry::is_wanted_by_cli;
use crate::protocol::Message;
use crate::session::{self, Event, Services, Settled};

/// What Node needs to start the voice package.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WebUi {
    /// For `process.env`, where the package reads them.
    variables: BTreeMap<String, String>,
    has_telemetry: bool,
    adapter: &'static str,
    api_key: String,
    agent_dir: PathBuf,
    model: Option<String>,
    env: Option<String>,
    port: Option<u16>,
}

pub(super) async fn run(
    args: &Args,
    backend: Backend,
    screen: &Screen,
    services: Services,
    mut signals: UnboundedReceiver<Signal>,
) -> Result<(), Stop> {
    let (adapter, provider, key) = match backend {
        Backend::Openai => ("openai-realtime", "openai", "OPENAI_API_KEY"),
        Backend::Gemini => ("gemini-live", "google", "GEMINI_API_KEY"),
    };
    let (options, shell) = (args.options(screen.can_ask()), services.env.clone());
    let warner = screen.clone();
    let sink = Arc::new(move |event| {
        if let Event::Message(Message::System { content, .. }) = event {
            warner.warn(&content);
        }
    });
    let (services, mut questions) = questions::intercept(services);
    let cancel = CancellationToken::new();
    let settling = session::settle(options.clone(), provider, services, sink, cancel.clone());
    let asking = async {
        while let Some(question) = questions.recv().await {
            question.put(screen.clone()).await;
        }
        std::future::pending().await
    };
    let settled = unless_signalled(&mut signals, async {
        tokio::select! {
            settled = settling => settled,
            never = asking => never,
        }
    })
    .await;
    let settled = settled.inspect_err(|_| cancel.cancel())?;
    let Settled { dir, env, scaffolded } = settled.map_err(Stop::Failed)?;
    if !scaffolded.is_empty() {
        screen.note(Tone::Dim, &format!("Created {}", scaffolded.join(", ")));
    }

    let web_ui = WebUi {
        variables: env.changes(&shell).map(|(name, value)| (name.into(), value.into())).collect(),
        has_telemetry: is_wanted_by_cli(&env),
        adapter,
        api_key: env.get(key).unwrap_or_default().into(),
        agent_dir: dir,
        model: options.model,
        env: options.env,
        port: args.port,
    };
    let failed = |cause: String| Stop::Failed(env.secrets().mask(&cause).into_owned());
    let mut start = screen.terminal.start_web_ui(&web_ui);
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
        screen.terminal.stop_web_ui().await
    };
    match unless_signalled(&mut signals, stop).await {
        Ok(stopped) => stopped.map_err(failed)?,
        Err(_) => return Err(Stop::Failed("The web UI was ended before it had stopped.".into())),
    }
    if signal == Signal::Interrupt { Ok(()) } else { Err(Stop::Signalled(signal)) }
}
