//! Telemetry for the length of one command, if its variables ask for that.

use std::pin::pin;
use std::time::Duration;

use super::screen::{Screen, Tone};
use super::variables;
use crate::observe::telemetry::{Entry, Options, Pending, Telemetry, is_wanted_by_cli};
use crate::session::{self, Services};

const PRINT_INTERVAL: Duration = Duration::from_secs(5);

/// Runs `work`, and flushes however it ends. The settings may be in the `.env` of a trusted agent.
pub(super) async fn around<Work: Future>(
    options: &session::Options,
    json: bool,
    screen: &Screen,
    mut services: Services,
    work: impl FnOnce(Services) -> Work,
) -> Work::Output {
    let Some(telemetry) = start(options, screen, &services) else { return work(services).await };
    services.telemetry = Some(telemetry.clone());
    let mut work = pin!(work(services));
    let ended = loop {
        match tokio::time::timeout(PRINT_INTERVAL, &mut work).await {
            Ok(ended) => break ended,
            Err(_) => print(telemetry.take_pending(), json, screen),
        }
    };
    telemetry.shut_down().await;
    print(telemetry.take_pending(), json, screen);
    ended
}

fn start(options: &session::Options, screen: &Screen, services: &Services) -> Option<Telemetry> {
    let env = variables::before_session(options, &services.env);
    if !is_wanted_by_cli(&env) {
        return None;
    }
    Telemetry::start(&Options::default(), Entry::Cli, &env, &services.http)
        .inspect_err(|cause| {
            screen.note(Tone::Yellow, &format!("[telemetry] init failed: {cause}"))
        })
        .ok()
}

fn print(Pending { spans, warnings }: Pending, json: bool, screen: &Screen) {
    for line in spans.iter().map(|span| serde_json::json!(span).to_string()) {
        if json { screen.hint(&line) } else { screen.out(&(line + "\n")) }
    }
    warnings.iter().for_each(|warning| screen.note(Tone::Yellow, warning));
}
