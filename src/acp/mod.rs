//! The agent in an editor, through version 1 of the Agent Client Protocol. This is a client of the
//! engine like the terminal: it turns requests into commands, and events into updates.

mod buffers;
mod calls;
mod content;
mod engine;
mod handshake;
mod kept_mode;
mod questions;
mod requests;
mod session;
mod settings;
mod updates;

use std::io;
use std::sync::Arc;

use agent_client_protocol::v1::schema::{CancelNotification, ClientRequest, Error};
use agent_client_protocol::{self as sdk, Agent};
use futures_util::{StreamExt, sink};
use tokio_util::sync::CancellationToken;

use crate::host::Lines;
use crate::protocol::{self, ErrorKind};
use crate::session::{Options, Services};
use requests::Server;

type Connection = sdk::v1::ConnectionTo<sdk::Client>;

/// Returns when the input has ended or `stop` is cancelled, and all sessions have closed.
pub async fn serve(
    Lines { incoming, send }: Lines,
    options: Options,
    services: Services,
    stop: CancellationToken,
) -> protocol::Result<()> {
    let server = Arc::new(Server::new(options, services));
    let outgoing = sink::unfold(send, async |send, line: String| {
        send(&line);
        io::Result::Ok(send)
    });
    let served = Agent
        .v1()
        .on_receive_request(
            async |request: ClientRequest, responder, connection| {
                server.clone().receive(request, responder, connection);
                Ok(())
            },
            sdk::on_receive_request!(),
        )
        .on_receive_notification(
            async |notification: CancelNotification, _| {
                server.cancel(&notification.session_id);
                Ok(())
            },
            sdk::on_receive_notification!(),
        )
        .connect_with(sdk::Lines::new(outgoing, incoming.map(Ok)), async |connection| {
            stop.run_until_cancelled(connection.incoming_closed()).await;
            server.close().await;
            Ok(())
        })
        .await;
    // The connection may also have failed.
    server.close().await;
    served.map_err(|error| error.to_string().into())
}

/// Editors show the message, and offer their sign-in for the code of a missing key.
fn error_of(error: protocol::Error) -> Error {
    let mut answer = match error.kind {
        ErrorKind::Auth => Error::auth_required(),
        ErrorKind::Usage => Error::invalid_params(),
        ErrorKind::NotFound => Error::resource_not_found(None),
        _ => Error::internal_error(),
    };
    answer.message = error.message;
    answer
}
