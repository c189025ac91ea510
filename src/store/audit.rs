//! Audit records in a store. Each session has a chain of its own, so that machines do not wait for
//! each other. Everything here blocks.

use std::sync::Arc;

use parking_lot::Mutex;

use super::client::log_name;
use super::replica::Replica;
use crate::env::Secrets;
use crate::observe::audit::{self, Audit, Report};
use crate::protocol::{Result, SessionId};

const AUDIT: &str = "audit";

impl Replica {
    pub fn audit(&self, session: &SessionId, secrets: Secrets) -> Result<Audit> {
        let name = log_name(AUDIT, session);
        let records = self.client().read_log(&name)?;
        self.own(&name, records.len());
        let replica = self.clone();
        let add = move |line| replica.add(&name, line);
        Ok(Audit::in_store(records.last().map(String::as_str), session, secrets, add)?)
    }

    /// In a chain that is no user's. There is one for each day, so that none grows long.
    pub fn record_deletion(&self, key: &str, by: &SessionId) -> Result<()> {
        let client = self.client().without_user();
        let name = format!("{AUDIT}/deletions-{}", jiff::Timestamp::now().strftime("%Y-%m-%d"));
        loop {
            let (records, line) = (client.read_log(&name)?, Arc::new(Mutex::new(String::new())));
            let (last, sealed) = (records.last().map(String::as_str), line.clone());
            let audit =
                Audit::in_store(last, by, Secrets::default(), move |it| *sealed.lock() = it)?;
            audit.record_deletion(key)?;
            let line = line.lock().clone();
            if client.append_one(&name, records.len(), line)? {
                return Ok(());
            }
        }
    }

    /// Each chain of this user, by its log's name.
    pub fn verify_audit(&self) -> Result<Vec<(String, Report)>> {
        let check = |log: String| {
            let report = audit::verify_text(&self.client().read_log(&log)?.concat())?;
            Ok((log, report))
        };
        self.client().list(&format!("{AUDIT}/"))?.into_iter().map(|it| check(it.log)).collect()
    }
}
