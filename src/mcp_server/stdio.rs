//! The server on stdin and stdout.

use futures_util::StreamExt;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, duplex};

use super::Server;
use crate::host::Lines;
use crate::protocol::Result;

const PIPE_BYTES: usize = 64 << 10;

impl Server {
    /// Returns when the input has ended or the server is stopped, and its sessions have closed.
    pub async fn serve_lines(self, Lines { mut incoming, send }: Lines) -> Result<()> {
        let ((mut input, read), (write, output)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
        let stop = self.stop.clone();
        let feed = async move {
            while let Some(Some(line)) = stop.run_until_cancelled(incoming.next()).await
                && input.write_all(format!("{line}\n").as_bytes()).await.is_ok()
            {}
            stop.cancel();
        };
        let drain = async move {
            let mut lines = BufReader::new(output).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                send(&line);
            }
        };
        let serve = async {
            let served = match self.clone().serve((read, write)).await {
                Ok(running) => running.waiting().await.map(drop).map_err(|it| it.to_string()),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(format!("The client's handshake failed: {error}")),
            };
            self.close().await;
            served
        };
        let ((), (), served) = tokio::join!(feed, drain, serve);
        Ok(served?)
    }
}
