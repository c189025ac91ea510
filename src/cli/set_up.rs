//! Asks about trust at the start of a command whose sessions begin later, when nobody may be there.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::unless_signalled;
use super::{Stop, questions};
use crate::protocol::Message;
use crate::session::{self, Event, Options, Ready};

/// Runs [`session::set_up`] with its question on the terminal.
pub(super) async fn run(
    options: Options,
    scaffold_provider: Option<&'static str>,
    warn: impl Fn(&str) + Send + Sync + 'static,
    Context { screen, services, signals }: &mut Context<'_>,
) -> Result<Ready, Stop> {
    let sink = Arc::new(move |event| {
        if let Event::Message(Message::System { content, .. }) = event {
            warn(&content);
        }
    });
    let (services, questions) = questions::intercept(services.clone());
    let cancel = CancellationToken::new();
    let setting_up = session::set_up(options, scaffold_provider, services, sink, cancel.clone());

    let ready =
        unless_signalled(signals, questions::attend(setting_up, questions, screen, false)).await;
    ready.inspect_err(|_| cancel.cancel())?.map_err(Stop::from)
}
