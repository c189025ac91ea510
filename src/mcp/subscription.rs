//! From 2026-07-28 on, a server announces changes to its lists only to a client that listens.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::SubscriptionFilter;
use rmcp::{Peer, RoleClient};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::link::Link;

/// How long the first listing waits for the server to confirm.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_millis(500);
const PAUSE_AFTER_END: Duration = Duration::from_secs(2);

/// Listens until the guard is dropped. `None` if the server needs no listener.
pub(super) async fn listen(peer: &Peer<RoleClient>, link: &Arc<Link>) -> Option<DropGuard> {
    let info = peer.peer_info().filter(|info| !info.protocol_version.has_initialize())?;
    let offered = &info.capabilities;
    let wanted = |is_offered: Option<bool>| is_offered.filter(|it| *it);
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = wanted(offered.tools.as_ref().and_then(|it| it.list_changed));
    filter.prompts_list_changed = wanted(offered.prompts.as_ref().and_then(|it| it.list_changed));
    filter.resources_list_changed =
        wanted(offered.resources.as_ref().and_then(|it| it.list_changed));
    if filter == SubscriptionFilter::default() {
        return None;
    }
    let (peer, link, stop) = (peer.clone(), link.clone(), CancellationToken::new());
    let (confirm, confirmed) = oneshot::channel();
    let guard = stop.clone().drop_guard();
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        let mut confirm = Some(confirm);
        while let Ok(mut subscription) = peer.listen(filter.clone()).await {
            // Unless the first listing is still to come, a change may have been missed.
            if confirm.take().is_none_or(|confirm| confirm.send(()).is_err()) {
                link.note_change();
            }
            // The transport has counted each of these.
            while let Ok(Some(_)) = subscription.next().await {}
            sleep(PAUSE_AFTER_END).await;
        }
    }));
    timeout(CONFIRMATION_TIMEOUT, confirmed).await.ok();
    Some(guard)
}
