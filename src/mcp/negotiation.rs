//! Finds out whether a server speaks 2026-07-28 or an older version. The two start differently, and
//! many older servers ignore a request that they do not know, or crash on it.

use std::pin::pin;
use std::time::Duration;

use tokio::time::timeout;

use super::connection::{Connection, Refusal, Target};
use super::handler::Era;
use super::server::Transport;
use crate::protocol::Result;

/// How long `server/discover` has over HTTP before the handshake is tried beside it.
const HEAD_START: Duration = Duration::from_secs(1);

pub(super) async fn connect(target: &Target<'_>) -> Result<Connection> {
    let opened = match target.server.transport {
        Transport::Remote { is_sse: false, .. } => newest_first(target).await,
        Transport::Stdio { .. } => handshake_first(target).await,
        Transport::Remote { is_sse: true, .. } => Connection::open(target, Era::Handshake).await,
    };
    let connection = opened.map_err(|refusal| refusal.cause)?;
    connection.listen_for_changes().await;
    Ok(connection)
}

/// A program that is silent may just be slow to start, so no wait would tell an old one from a new
/// one. But a new one always answers the handshake, if only to refuse it.
async fn handshake_first(target: &Target<'_>) -> Result<Connection, Refusal> {
    match Connection::open(target, Era::Handshake).await {
        Err(refusal) if refusal.is_other_era => {
            let second = Connection::open(target, Era::Stateless).await;
            second.map_err(|second| more_telling(refusal, second))
        }
        opened => opened,
    }
}

async fn newest_first(target: &Target<'_>) -> Result<Connection, Refusal> {
    *target.link.challenge.lock() = None;
    let mut newest = Box::pin(Connection::open(target, Era::Stateless));
    let mut older = pin!(Connection::open(target, Era::Handshake));
    let refusal = match timeout(HEAD_START, &mut newest).await {
        Ok(Ok(connection)) => return Ok(connection),
        Ok(Err(refusal)) => refusal,
        Err(_) => tokio::select! {
            biased;
            opened = &mut newest => match opened {
                Ok(connection) => return Ok(connection),
                Err(refusal) => refusal,
            },
            opened = &mut older => return match opened {
                Ok(connection) => Ok(connection),
                Err(refusal) => newest.await.map_err(|newest| more_telling(refusal, newest)),
            },
        },
    };
    // A server that wants a sign-in wants it for either version.
    if target.link.challenge.lock().is_some() {
        return Err(refusal);
    }
    older.await.map_err(|older| more_telling(older, refusal))
}

fn more_telling(of_handshake: Refusal, of_newest: Refusal) -> Refusal {
    if of_handshake.is_other_era && !of_newest.is_other_era {
        let cause = format!("{}; and with MCP 2026-07-28, {}", of_handshake.cause, of_newest.cause);
        return Refusal { cause, ..of_newest };
    }
    of_handshake
}
