//! Calls the host's store for one user. Everything here blocks.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::folders::user_key;
use crate::host::{Host, Request};
use crate::protocol::{ErrorKind, Result, bail};

const TIMEOUT: Duration = Duration::from_secs(30);
/// After each failure but the last. They outlast a database's restart of a few seconds.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_secs(1), Duration::from_secs(4)];

#[derive(Clone)]
pub struct Client {
    host: Arc<dyn Host>,
    /// The user's key. Empty for what is no user's.
    owner: String,
}

#[derive(Serialize)]
pub(super) struct Append {
    pub log: String,
    /// The length that the log must have.
    pub at: usize,
    pub records: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listed {
    pub log: String,
    pub first: String,
    pub bytes: u64,
    /// In milliseconds since 1970.
    pub updated_at: f64,
}

/// A name that any store can hold, for an id that may be any text.
pub fn log_name(kind: &str, id: &str) -> String {
    format!("{kind}/{}", user_key(id))
}

impl Client {
    pub fn new(host: Arc<dyn Host>, user: Option<&str>) -> Self {
        Self { host, owner: user.map(user_key).unwrap_or_default() }
    }

    pub(super) fn without_user(&self) -> Self {
        Self::new(self.host.clone(), None)
    }

    /// Every method can safely be called again. Also says whether it was.
    fn call<T: DeserializeOwned>(&self, method: &'static str, arg: Value) -> Result<(T, bool)> {
        let mut pauses = PAUSES.iter();
        loop {
            let request = Request::Store { method, args: json!([self.owner, arg]) };
            let asking = async { tokio::time::timeout(TIMEOUT, self.host.ask_for(request)).await };
            let cause = match Handle::current().block_on(asking) {
                Ok(Ok(answer)) => return Ok((answer, pauses.len() < PAUSES.len())),
                Ok(Err(cause)) => cause.message,
                Err(_) => format!("no answer came in {} s", TIMEOUT.as_secs()),
            };
            match pauses.next() {
                Some(pause) => std::thread::sleep(*pause),
                None => bail!(Storage, "The store's {method} failed: {cause}"),
            }
        }
    }

    /// The records of each log, from that index on.
    pub(super) fn read(&self, wanted: &[(&str, usize)]) -> Result<Vec<Vec<String>>> {
        let asked: Vec<_> =
            wanted.iter().map(|(log, from)| json!({ "log": log, "from": from })).collect();
        let (logs, _): (Vec<_>, _) = self.call("read", asked.into())?;
        if logs.len() != wanted.len() {
            return Err(
                ErrorKind::Storage.error("The store's read must give one list for each log")
            );
        }
        Ok(logs)
    }

    pub fn read_log(&self, log: &str) -> Result<Vec<String>> {
        Ok(self.read(&[(log, 0)])?.remove(0))
    }

    /// All or nothing. False if a log has another length.
    pub(super) fn append(&self, appends: &[Append]) -> Result<bool> {
        let (is_done, was_repeated) = self.call("append", json!(appends))?;
        if is_done || !was_repeated {
            return Ok(is_done);
        }
        // The first try may have succeeded, and only its answer been lost.
        let wanted: Vec<_> = appends.iter().map(|it| (&*it.log, it.at)).collect();
        Ok(self
            .read(&wanted)?
            .iter()
            .zip(appends)
            .all(|(found, it)| found.starts_with(&it.records)))
    }

    pub fn append_one(&self, log: &str, at: usize, record: String) -> Result<bool> {
        self.append(&[Append { log: log.into(), at, records: vec![record] }])
    }

    pub(super) fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        Ok(self.call("list", prefix.into())?.0)
    }

    /// Deletes the logs whose names start with `prefix`.
    pub fn delete(&self, prefix: &str) -> Result<()> {
        self.call::<Value>("delete", prefix.into()).map(drop)
    }
}
