//! `gitagent update`: fetches a remote agent, parents, dependencies and plugins anew.

use super::common::{Inspect, print_json};
use crate::cli::Stop;
use crate::cli::screen::Screen;
use crate::env::Env;
use crate::service::Updated;

pub(super) async fn run(args: Inspect, screen: &Screen, env: Env) -> Result<(), Stop> {
    let on_start = |source: &str| screen.hint(&format!("Fetching {source}"));
    let on_end = |Updated { role, before, after, error, .. }: &Updated| match (before, after) {
        (_, None) => screen.error(&format!("{role}: {}", error.as_deref().unwrap_or_default())),
        _ if args.common.json => {}
        (Some(before), Some(now)) if now == before => {
            screen.out(&format!("{role}: up to date at {now:.7}\n"))
        }
        (Some(before), Some(now)) => screen.out(&format!("{role}: {before:.7} → {now:.7}\n")),
        (None, Some(now)) => screen.out(&format!("{role}: fetched {now:.7}\n")),
    };
    let all = args.open(screen, env)?.update(&on_start, &on_end).await?;
    if args.common.json {
        print_json(screen, &all);
    } else if all.is_empty() {
        screen.out("This agent names no git source.\n");
    }
    if all.iter().any(|it| it.error.is_some()) { Err(Stop::Reported) } else { Ok(()) }
}
