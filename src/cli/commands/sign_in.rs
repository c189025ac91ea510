//! `gitagent acp --login`: saves a provider's key for all of the user's agents.

use crate::cli::Stop;
use crate::cli::screen::Screen;
use crate::cli::terminal::TerminalRequest;
use crate::env::Env;
use crate::model::{self, Listing};
use crate::protocol::bail;
use crate::service::set_home_variable;

pub(super) async fn run(screen: &Screen, env: &Env) -> Result<(), Stop> {
    let mut providers = model::list_models(env);
    // With one of these keys, an agent that names no model can run.
    providers.retain(|it| model::default_of(&it.info.provider) == Some(it.info.label()));
    let names: Vec<_> = providers.iter().map(|it| &*it.info.provider).collect();
    screen.hint(&format!("Providers: {}", names.join(", ")));
    screen.hint("A local model needs no key: add --model ollama:<name> to the editor's command.");

    let name = screen.terminal.read_line("Provider: ").await?.unwrap_or_default();
    let chosen = providers.iter().find(|it| it.info.provider.eq_ignore_ascii_case(name.trim()));
    let Some(Listing { key_variable, .. }) = chosen else {
        bail!("\"{}\" is none of these providers, so nothing was saved.", name.trim());
    };
    let prompt = &format!("{key_variable} (not shown): ");
    let key = screen.terminal.read::<String>(TerminalRequest::ReadSecret { prompt }).await?;
    let key = key.as_deref().unwrap_or_default().trim();
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        bail!("That is empty, or has characters that no key has, so nothing was saved.");
    }
    set_home_variable(key_variable, key, env)?;
    screen.out(&format!("Saved {key_variable} in ~/.gitagent/.env. It has not been tried yet.\n"));
    Ok(())
}
