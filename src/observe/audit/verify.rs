//! Verifies the chain from its start to its anchor. It only reads, so sessions can keep running.

use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;

use super::anchor::{self, Anchor};
use super::chain::{ChainLink, ChainReader, Damage, Fault, Kind};
use super::log::{ANCHOR_LOST, TORN, must_match_anchor};
use crate::files;

/// The counts cover only the records before the fault.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub records: u64,
    /// Lines from before the chain began.
    pub unhashed: u64,
    /// Hashed records that retention dropped.
    pub pruned: u64,
    /// Records that were only half written.
    pub torn: u64,
    /// How many times a session found the anchor missing.
    pub anchors_lost: u64,
    pub last_hash: Option<String>,
    pub fault: Option<Fault>,
}

/// `None` if `state`, an agent's `.gitagent/`, has never had a log.
pub fn verify(state: &Path) -> io::Result<Option<Report>> {
    let open = |name| files::if_present(files::open(&state.join(name)));
    let lock = open(anchor::FILE)?;
    let anchored = lock.as_ref().map(|file| file.lock_shared().and_then(|()| Anchor::read(file)));
    let anchored = anchored.transpose()?.flatten().map(|anchor| anchor.last);
    let log: Box<dyn Read> = match open(super::FILE)? {
        Some(file) => {
            let size = file.metadata()?.len();
            Box::new(file.take(size))
        }
        None if anchored.is_some() => Box::new(io::empty()),
        None => return Ok(None),
    };
    drop(lock);
    check(log, Some(anchored)).map(Some)
}

/// For a chain in a store, which has no anchor.
pub fn verify_text(text: &str) -> io::Result<Report> {
    check(text.as_bytes(), None)
}

fn check(log: impl Read, anchor: Option<Option<ChainLink>>) -> io::Result<Report> {
    let (mut reader, mut report) = (ChainReader::new(log), Report::default());
    while let Some((kind, fields)) = reader.step()?
        && reader.fault.is_none()
    {
        match kind {
            Kind::Header => report.pruned = reader.last().seq,
            Kind::Unhashed => report.unhashed += 1,
            Kind::Record | Kind::Damaged => {
                report.records += 1;
                report.torn += u64::from(fields.event.as_deref() == Some(TORN));
                report.anchors_lost += u64::from(fields.event.as_deref() == Some(ANCHOR_LOST));
            }
        }
    }
    report.torn += u64::from(reader.is_torn);
    let (found, line) = (reader.last(), reader.line_number);
    match anchor.unwrap_or_else(|| Some(found.clone())) {
        None if found.seq > 0 => reader.report_damage(Damage::Unanchored, found.seq, line),
        Some(anchored)
            if anchored == found || !must_match_anchor(&anchored, &found, reader.is_torn) => {}
        Some(anchored) if anchored.seq == found.seq => {
            reader.report_damage(Damage::Changed, found.seq, line)
        }
        Some(_) => reader.report_damage(Damage::Removed, found.seq + 1, line + 1),
        None => {}
    }
    report.last_hash = (found.seq > 0 && reader.fault.is_none()).then_some(found.hash);
    Ok(Report { fault: reader.fault, ..report })
}
