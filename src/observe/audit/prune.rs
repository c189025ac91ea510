//! Drops expired records, and writes a header from which the chain continues.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::chain::{ChainLink, ChainReader, Digest, Fields, Kind, MAX_LINE_BYTES, seal};
use super::log::Log;
use crate::files::ReverseLines;

/// Pruning copies the log, so it waits until the oldest record is overdue by this much.
const MIN_OVERDUE: SignedDuration = SignedDuration::from_hours(24);
/// A record's time is trusted for expiring others only once it is this old.
const CLOCK_TRUST_AGE: SignedDuration = SignedDuration::from_hours(24);

struct Cut {
    offset: u64,
    /// The link that the first hashed record after the cut follows.
    link: ChainLink,
    unhashed: Digest,
}

pub(super) fn prune(mut log: Log, retention: SignedDuration) -> io::Result<()> {
    let now = Timestamp::now();
    let Ok(earliest) = now.checked_sub(retention) else { return Ok(()) };
    if !may_be_due(&log.file, earliest)? {
        return Ok(());
    }
    let cutoff = reference_time(&log.file, now)?.and_then(|time| time.checked_sub(retention).ok());
    let Some(cutoff) = cutoff else { return Ok(()) };
    log.file.rewind()?;
    let Some(Cut { offset, link, unhashed }) = find_cut(&log.file, cutoff)? else { return Ok(()) };
    let event =
        json!({ "event": "pruned", "before": format!("{cutoff:.3}"), "unhashed": unhashed.hex() });
    let (header, _) = seal(log.session_id, &event.to_string(), link.seq, &link.hash);

    let path = log.path.canonicalize()?;
    // A fixed name is safe under the lock, and overwrites what a killed run left.
    let staged = tempfile::TempPath::try_from_path(path.with_extension("pruning"))?;
    let mut rest = File::create(&staged)?;
    rest.set_permissions(log.file.metadata()?.permissions())?;
    rest.write_all(header.as_bytes())?;
    log.file.seek(SeekFrom::Start(offset))?;
    io::copy(&mut log.file, &mut rest)?;
    rest.sync_data()?;
    fs::rename(&staged, path)?;
    log.file = rest;
    log.write_anchor()
}

/// Looks at the oldest record alone, which is all that most sessions need to read.
fn may_be_due(mut file: &File, cutoff: Timestamp) -> io::Result<bool> {
    file.rewind()?;
    let mut reader = ChainReader::new(file);
    while let Some((kind, fields)) = reader.step()? {
        if let Some(time) = fields.time().filter(|_| kind != Kind::Header) {
            return Ok(cutoff.duration_since(time) >= MIN_OVERDUE);
        }
    }
    Ok(false)
}

/// The time to measure ages from: that of the last record that is at least a day old. If the clock
/// has jumped ahead, that record is from before the jump, so nothing is dropped early.
fn reference_time(file: &File, now: Timestamp) -> io::Result<Option<Timestamp>> {
    let mut lines = ReverseLines::new(file.try_clone()?, MAX_LINE_BYTES)?;
    while let Some(line) = lines.next_line()? {
        let time = serde_json::from_slice::<Fields>(&line).unwrap_or_default().time();
        if time.is_some_and(|time| now.duration_since(time) >= CLOCK_TRUST_AGE) {
            return Ok(time);
        }
    }
    Ok(None)
}

/// `None` if nothing has expired, or if the expired part is damaged and must stay as evidence.
fn find_cut(file: &File, cutoff: Timestamp) -> io::Result<Option<Cut>> {
    let mut reader = ChainReader::new(file);
    let mut cut: Option<Cut> = None;
    let mut is_past_cut = false;
    while let Some((kind, fields)) = reader.step()?
        && reader.fault.is_none()
    {
        if kind == Kind::Header {
            continue;
        }
        let overdue = fields.time().map(|time| cutoff.duration_since(time));
        if cut.is_none() && overdue.is_some_and(|overdue| overdue < MIN_OVERDUE) {
            return Ok(None);
        }
        is_past_cut |= overdue.is_some_and(|overdue| !overdue.is_positive());
        if overdue.is_some() && !is_past_cut {
            cut = Some(Cut {
                offset: reader.offset,
                link: reader.last(),
                unhashed: Digest::default(),
            });
        } else if kind == Kind::Record {
            break;
        } else if let Some(cut) = &mut cut {
            cut.unhashed.add_line(&reader.line);
            cut.link = reader.last();
        }
    }
    Ok(cut.filter(|_| reader.fault.is_none()))
}
