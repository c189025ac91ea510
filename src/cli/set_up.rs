//! Asks about trust at the start of a command whose sessions begin later, when nobody may be there.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::screen::Screen;
use super::unless_signalled;
use super::{Signal, Stop, questions};
use crate::protocol::Message;
use crate::session::{self, Event, Options, Ready, Services};

/// Runs [`session::set_up`] with its question on the terminal.
pub(super) async fn run(
    options: Options,
    scaffold_provider: Option<&'static str>,
    warn: impl Fn(&str) + Send + Sync + 'static,
    screen: &Screen,
    services: Services,
    signals: &mut UnboundedReceiver<Signal>,
) -> Result<Ready, Stop> {
    let sink = Arc::new(move |event| {
        if let Event::Message(Message::System { content, .. }) = event {
            warn(&content);
        }
    });
    let (services, mut questions) = questions::intercept(services);
    let cancel = CancellationToken::new();
    let setting_up = session::set_up(options, scaffold_provider, services, sink, cancel.clone());
    let asking = async {
        while let Some(question) = questions.recv().await {
            question.put(screen.clone()).await;
        }
        std::future::pending().await
    };
    let ready = unless_signalled(signals, async {
        tokio::select! {
            ready = setting_up => ready,
            never = asking => never,
        }
    })
    .await;
    ready.inspect_err(|_| cancel.cancel())?.map_err(Stop::from)
}
