//! Opens, reads, appends to and locks files. Reads have a size limit and refuse pipes and devices.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

/// Opens a regular file. A pipe or device could block for ever, or never end.
pub fn open(path: &Path) -> io::Result<File> {
    let kind = path.metadata()?.file_type();
    if kind.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    if !kind.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(path)
}

/// Like [`open`], for writing. `options` may create the file.
pub fn open_with(options: &OpenOptions, path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir()) {
        return Err(io::Error::other("not a regular file"));
    }
    options.open(path)
}

/// Reads the next line, including its newline, into `line`. `line` is empty at the end of the
/// input.
pub fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>, limit: u64) -> io::Result<()> {
    line.clear();
    input.take(limit).read_until(b'\n', line)?;
    let goes_on =
        !line.ends_with(b"\n") && line.len() as u64 == limit && !input.fill_buf()?.is_empty();
    check_line(line.len() as u64 + u64::from(goes_on), limit)
}

pub fn check_line(length: u64, limit: u64) -> io::Result<()> {
    check_size(length, limit)
        .map_err(|error| io::Error::new(error.kind(), format!("a line is {error}")))
}

/// The bytes of a file of at most `limit` bytes, or `None` if there is no such file.
pub fn read(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let Some(file) = if_present(open(path))? else { return Ok(None) };
    let size = file.metadata()?.len();
    check_size(size, limit)?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, limit)?;
    Ok(Some(bytes))
}

/// For a file whose loss only repeats some work. Empty if it cannot be read.
pub fn read_or_empty(path: &Path, limit: u64) -> Vec<u8> {
    read(path, limit).ok().flatten().unwrap_or_default()
}

/// `None` if the file is absent, unreadable or damaged.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path, limit: u64) -> Option<T> {
    serde_json::from_slice(&read_or_empty(path, limit)).ok()
}

pub fn check_size(size: u64, limit: u64) -> io::Result<()> {
    if size > limit {
        let message = format!("larger than the limit of {} MB", limit >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, message));
    }
    Ok(())
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Turns a "not found" error into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absent(&error) => Ok(None),
        other => other.map(Some),
    }
}

/// Appends a line to a log. If a crash left the last line unfinished, that line is ended first.
pub fn append_line(path: &Path, line: &str) -> io::Result<()> {
    let mut file = open_with(File::options().create(true).read(true).append(true), path)?;
    let mut last = *b"\n";
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    let gap = if last == *b"\n" { "" } else { "\n" };
    file.write_all(format!("{gap}{line}\n").as_bytes())
}

/// Waits for an exclusive lock, which lasts until the file is dropped or the process dies.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = open_lock(path)?;
    file.lock()?;
    Ok(file)
}

/// Opens a lock file. It is also opened for reading, since Windows cannot lock an append-only
/// handle.
pub fn open_lock(path: &Path) -> io::Result<File> {
    open_with(File::options().create(true).read(true).append(true), path)
}

/// Takes a path, since Windows cannot truncate through a handle that was opened for appending.
pub fn truncate(path: &Path, length: u64) -> io::Result<()> {
    File::options().write(true).open(path)?.set_len(length)
}
