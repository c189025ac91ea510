//! An HTTP/1.1 server that gives scripted answers in order, and can split, stall and drop them.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

#[derive(Clone)]
pub struct Answer {
    status: u16,
    headers: Vec<(&'static str, String)>,
    chunks: Vec<Vec<u8>>,
    ending: Ending,
}

#[derive(Clone)]
pub enum Ending {
    Clean,
    /// Closes the socket in the middle of the body.
    Drop,
    /// Closes the socket without a word.
    HangUp,
    Stall,
    Repeat(Vec<u8>),
}

impl Answer {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let headers = vec![("content-type", content_type.into())];
        Self { status, headers, chunks: vec![body.into()], ending: Ending::Clean }
    }

    pub fn stream(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, "text/event-stream", body)
    }

    pub fn events(events: &[Value]) -> Self {
        Self::stream(sse(events))
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    /// The same bytes in pieces of 1 to 40, which the client receives one by one.
    pub fn split(self, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (body, mut chunks) = (self.chunks.concat(), Vec::new());
        let mut rest = &body[..];
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(random.usize(1..=rest.len().min(40)));
            chunks.push(piece.to_vec());
            rest = after;
        }
        Self { chunks, ..self }
    }
}

/// A string stands for itself, such as `[DONE]`.
pub fn sse(events: &[Value]) -> String {
    let data = |event: &Value| event.as_str().map_or_else(|| event.to_string(), Into::into);
    events.iter().map(|event| format!("data: {}\n\n", data(event))).collect()
}

#[derive(Clone)]
pub struct Seen {
    /// Method and target, such as `POST /v1/messages`.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    /// Counts from 0.
    pub connection: usize,
}

impl Seen {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

#[derive(Default)]
struct State {
    answers: VecDeque<Answer>,
    seen: Vec<Seen>,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(answers: impl IntoIterator<Item = Answer>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = State { answers: answers.into_iter().collect(), seen: Vec::new() };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            for number in 0.. {
                let (socket, _) = listener.accept().await.unwrap();
                connections.spawn(serve(socket, number, shared.clone()));
            }
        });
        Self { url, state, task }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state.lock().unwrap().seen.clone()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().expect("a request")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(socket: TcpStream, connection: usize, state: Arc<Mutex<State>>) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let mut socket = BufReader::new(socket);
    loop {
        let seen = read_request(&mut socket, connection).await?;
        let answer = {
            let mut state = state.lock().unwrap();
            state.seen.push(seen);
            state.answers.pop_front()
        };
        let answer = answer.unwrap_or_else(|| Answer::new(418, "text/plain", "unscripted request"));
        let mut bytes = format!("HTTP/1.1 {} X\r\ntransfer-encoding: chunked\r\n", answer.status);
        for (name, value) in &answer.headers {
            bytes += &format!("{name}: {value}\r\n");
        }
        let mut bytes = (bytes + "\r\n").into_bytes();
        let frame = |it: &[u8]| [format!("{:x}\r\n", it.len()).as_bytes(), it, b"\r\n"].concat();
        bytes.extend(answer.chunks.iter().filter(|it| !it.is_empty()).flat_map(|it| frame(it)));
        match answer.ending {
            Ending::HangUp => return None,
            Ending::Clean => bytes.extend(frame(b"")),
            _ => {}
        }
        socket.write_all(&bytes).await.ok()?;
        match answer.ending {
            Ending::Drop => return None,
            Ending::Stall => std::future::pending().await,
            Ending::Repeat(more) => loop {
                socket.write_all(&frame(&more)).await.ok()?;
            },
            _ => {}
        }
    }
}

async fn read_request(socket: &mut BufReader<TcpStream>, connection: usize) -> Option<Seen> {
    let mut line = String::new();
    socket.read_line(&mut line).await.ok()?;
    let line = line.rsplit_once(' ')?.0.to_owned();
    let mut headers = HashMap::new();
    loop {
        let mut header = String::new();
        socket.read_line(&mut header).await.ok()?;
        let Some((name, value)) = header.split_once(':') else { break };
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    socket.read_exact(&mut body).await.ok()?;
    Some(Seen { line, headers, body: String::from_utf8(body).unwrap(), connection })
}
