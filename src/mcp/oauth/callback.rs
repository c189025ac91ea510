//! The address on this machine to which the authorization server sends the browser back.

use std::net::Ipv4Addr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use url::Url;

use crate::protocol::Result;

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: usize = 32;

pub(super) struct Callback {
    listener: TcpListener,
    pub address: Url,
}

/// A browser that waits for its page.
pub(super) struct Visit {
    pub url: Url,
    stream: TcpStream,
}

impl Callback {
    /// Port 0 is any free one.
    pub async fn listen(port: u16) -> Result<Self> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = bound.map_err(|error| format!("port {port} cannot be opened: {error}"))?;
        let address = Url::parse(&format!("http://{}/callback", listener.local_addr()?));
        Ok(Self { listener, address: address.map_err(|error| error.to_string())? })
    }

    /// The first visit that has this `state`. Any page or program can make others, which are turned
    /// away. Browsers also open connections that they never use.
    pub async fn visit(&self, state: &str) -> Result<Visit> {
        let mut reading = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if reading.len() < MAX_CONNECTIONS => {
                    reading.push(timeout(REQUEST_TIMEOUT, self.read(accepted?.0)));
                }
                Some(read) = reading.next() => match read.ok().flatten() {
                    Some(visit) if parameter(&visit.url, "state").as_deref() == Some(state) => {
                        return Ok(visit);
                    }
                    Some(other) => {
                        other.answer("404 Not Found", "Gitagent waits for another sign-in.").await;
                    }
                    None => {}
                },
            }
        }
    }

    /// Reads the headers too, since closing a connection with unread input resets it.
    async fn read(&self, mut stream: TcpStream) -> Option<Visit> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = self.address.join(first.strip_prefix("GET ")?.split(' ').next()?).ok()?;
        Some(Visit { url, stream })
    }
}

impl Visit {
    /// As plain text, since it may quote the server.
    pub async fn answer(mut self, status: &str, text: &str) {
        let page = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain; charset=utf-8\r\n\
             x-content-type-options: nosniff\r\ncache-control: no-store\r\nconnection: close\r\n\
             content-length: {}\r\n\r\n{text}",
            text.len()
        );
        // The browser may have been closed.
        self.stream.write_all(page.as_bytes()).await.ok();
    }
}

pub(super) fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}
