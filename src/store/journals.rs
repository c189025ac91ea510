//! Journals in a store. A record is one or more whole lines, and the first reaches to the first
//! prompt, which is all that a list of sessions needs.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::client::log_name;
use super::replica::{Replica, SESSIONS};
use crate::env::Secrets;
use crate::folders::Folders;
use crate::journal::{Entry, Header, JournalSink, JournalStore, Line, Log, Match, Summary};
use crate::protocol::{CallId, ErrorKind, Result, bail, now};

/// A new writer adds this blank line. The log is then longer than the old writer expects.
const TAKE_OVER: &str = "\n";
/// Each lost race means that the old writer has just saved.
const MAX_RACES: usize = 20;

fn parse(text: &str, name: &Path) -> Result<Log> {
    Log::parse(text.as_bytes(), &name.to_string_lossy())
}

impl JournalStore for Replica {
    fn find(&self, _: Match, id: &str) -> Result<Summary> {
        let name = log_name(SESSIONS, id);
        let text = self.known_log(&name)?.concat();
        let log = parse(&text, name.as_ref())?;
        let updated = log.lines().last().and_then(|it| it.time.parse::<jiff::Timestamp>().ok());
        let updated = updated.and_then(|it| it.try_into().ok()).unwrap_or(SystemTime::UNIX_EPOCH);
        let found = Summary::read(text.as_bytes(), name.into(), updated, text.len() as u64)?;
        found.ok_or_else(|| {
            ErrorKind::NotFound.error(format!("There is no session \"{id}\" in the store."))
        })
    }

    fn latest(&self, _: &Folders) -> Result<Option<Summary>> {
        let is_wanted =
            |found: &Result<Summary>| found.as_ref().map_or(true, Summary::is_conversation);
        self.summaries()?.into_iter().find(is_wanted).transpose()
    }

    fn is_taken(&self, id: &str) -> bool {
        self.find(Match::Whole, id).is_ok()
    }

    fn summaries(&self) -> Result<Vec<Result<Summary>>> {
        let mut listed = self.client().list(&format!("{SESSIONS}/"))?;
        listed.sort_by(|a, b| b.updated_at.total_cmp(&a.updated_at));
        let summaries = listed.into_iter().filter_map(|it| {
            let updated = SystemTime::UNIX_EPOCH + Duration::from_millis(it.updated_at as u64);
            Summary::read(it.first.as_bytes(), it.log.into(), updated, it.bytes).transpose()
        });
        Ok(summaries.collect())
    }

    fn read(&self, found: &Summary) -> Result<Log> {
        parse(&self.known_log(&found.path.to_string_lossy())?.concat(), &found.path)
    }

    fn delete(&self, path: &Path) -> Result<()> {
        self.client().delete(&path.to_string_lossy())
    }

    fn reopen(&self, found: &Summary, secrets: Secrets) -> Result<(Box<dyn JournalSink>, Log)> {
        let name = found.path.to_string_lossy().into_owned();
        let mut records = self.known_log(&name)?;
        for _ in 0..MAX_RACES {
            let text = records.concat();
            let log = parse(&text, &found.path)?;
            log.header()?;
            // Taking over would lose the result of the call that the first click has started.
            if let Some(call) = self.answered().iter().find(|call| is_running(&log, call)) {
                bail!(
                    Conflict,
                    "The call {call} has started already. If its run has died, resume the session without that approval."
                );
            }
            if self.client().append_one(&name, records.len(), TAKE_OVER.into())? {
                self.own(&name, records.len() + 1);
                let (replica, last, held) = (self.clone(), Some(log.tip()), None);
                return Ok((Box::new(Sink { replica, name, text, held, last, secrets }), log));
            }
            records = self.client().read_log(&name)?;
        }
        bail!(Conflict, "The session is running elsewhere, and could not be taken over.")
    }

    fn create(
        &self,
        header: Header,
        source: Option<&Log>,
        secrets: Secrets,
    ) -> io::Result<Box<dyn JournalSink>> {
        let (name, held) = (log_name(SESSIONS, &header.session), Some(String::new()));
        let mut sink =
            Sink { replica: self.clone(), name, text: String::new(), held, last: None, secrets };
        sink.add(&Line { id: 0, parent: None, time: now(), entry: &Entry::Session(header) }, true)?;
        for line in source.iter().flat_map(|log| &log.lines()[1..]) {
            sink.add(line, is_preamble(&line.entry))?;
        }
        Ok(Box::new(sink))
    }
}

/// As far as the journal can tell.
fn is_running(log: &Log, call: &CallId) -> bool {
    let last = log.current().filter_map(|line| match &line.entry {
        Entry::Started { call_id, .. } if call_id == call => Some(true),
        Entry::Result(result) if result.call_id == *call => Some(false),
        Entry::Prompt(_) | Entry::Reply(_) => Some(false),
        _ => None,
    });
    last.last() == Some(true)
}

fn is_preamble(entry: &Entry) -> bool {
    matches!(entry, Entry::Agent { .. } | Entry::Error { .. })
}

struct Sink {
    replica: Replica,
    name: String,
    /// The whole journal.
    text: String,
    /// The lines of the first record, until that is complete.
    held: Option<String>,
    last: Option<u64>,
    secrets: Secrets,
}

impl Sink {
    fn add(&mut self, line: &Line<impl Serialize>, may_wait: bool) -> io::Result<()> {
        let mut json = serde_json::to_string(line)?;
        self.secrets.mask_json(&mut json);
        json.push('\n');
        self.text += &json;
        self.last = Some(line.id);
        match self.held.take() {
            Some(held) if may_wait => self.held = Some(held + &json),
            held => self.replica.add(&self.name, held.unwrap_or_default() + &json),
        }
        Ok(())
    }
}

impl JournalSink for Sink {
    fn append(&mut self, parent: Option<u64>, entry: &Entry) -> Result<()> {
        // It tells a reader nothing, and would cost a request.
        if matches!(entry, Entry::End) {
            return Ok(());
        }
        let id = self.last.map_or(0, |last| last + 1);
        let line = Line { id, parent: parent.or(self.last), time: now(), entry };
        Ok(self.add(&line, is_preamble(entry))?)
    }

    fn read(&mut self) -> Result<Log> {
        parse(&self.text, self.name.as_ref())
    }
}
