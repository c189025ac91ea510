//! Asks about trust at the start of a command whose sessions begin later, when nobody may be there.

use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::unless_signalled;
use super::{Stop, questions};
use crate::session::{Opener, Options, Ready};

/// Runs [`Opener::set_up`] with its question on the terminal.
pub(super) async fn run(
    options: Options,
    scaffold_provider: Option<&'static str>,
    warn: impl Fn(&str) + Send + Sync + 'static,
    Context { screen, services, signals }: &mut Context<'_>,
) -> Result<Ready, Stop> {
    let (services, questions) = questions::intercept(services.clone());
    let cancel = CancellationToken::new();
    let steps = move |opener: &Opener| opener.set_up(scaffold_provider);
    let setting_up = Opener::without_session(options, services, warn, cancel.clone(), steps);

    let ready =
        unless_signalled(signals, questions::attend(setting_up, questions, screen, false)).await;
    ready.inspect_err(|_| cancel.cancel())?.map_err(Stop::from)
}
