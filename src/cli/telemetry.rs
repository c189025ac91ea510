//! Telemetry for the length of one command, if its variables ask for that.

use std::pin::pin;
use std::time::Duration;

use super::context::Context;
use super::screen::{Screen, Tone};
use super::variables;
use crate::observe::telemetry::{Options, Pending, Telemetry, is_wanted_by_cli};
use crate::session;

const PRINT_INTERVAL: Duration = Duration::from_secs(5);

/// Runs `work`, and flushes however it ends. The settings may be in the `.env` of a trusted agent.
pub(super) async fn around<'a, Work: Future>(
    options: &session::Options,
    json: bool,
    mut context: Context<'a>,
    work: impl FnOnce(Context<'a>) -> Work,
) -> Work::Output {
    let Some(telemetry) = start(options, &context) else { return work(context).await };
    context.services.telemetry = Some(telemetry.clone());
    let screen = context.screen;
    let mut work = pin!(work(context));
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

fn start(
    options: &session::Options,
    Context { screen, services, .. }: &Context,
) -> Option<Telemetry> {
    let env = variables::before_session(options, &services.env);
    if !is_wanted_by_cli(&env) {
        return None;
    }
    let warn = |cause: &_| screen.note(Tone::Yellow, &format!("[telemetry] init failed: {cause}"));
    Telemetry::start(&Options::default(), "cli", &env, &services.http).inspect_err(warn).ok()
}

fn print(Pending { spans, warnings }: Pending, json: bool, screen: &Screen) {
    for line in spans.iter().map(|span| serde_json::json!(span).to_string()) {
        if json { screen.hint(&line) } else { screen.out(&(line + "\n")) }
    }
    warnings.iter().for_each(|warning| screen.note(Tone::Yellow, warning));
}
