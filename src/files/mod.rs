//! Files as people keep them. A write is whole or absent, and text reads the same however an
//! editor saved it.

mod atomic;
mod backwards;
pub mod os;
mod state;
pub mod text;
pub mod yaml;

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

pub use atomic::{
    create, holds, publish, remove_staged, replace, replace_if, replace_unchanged, replace_unsynced,
};
pub use backwards::Backwards;
pub use state::StateDir;

/// No system opens a longer path, so what walks one part by part can stop there.
pub const MAX_PATH_BYTES: usize = 4_096;
pub const MAX_RULES_BYTES: u64 = 16 << 20;

/// Runs blocking work off the engine's thread, which every query shares. A panic comes back as one.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let task = tokio::task::spawn_blocking(work);
    task.await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}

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

/// As [`open`], for a file that is written to, and that `options` may create.
pub fn open_with(options: &OpenOptions, path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir()) {
        return Err(io::Error::other("not a regular file"));
    }
    options.open(path)
}

/// Puts the next line, with its end, in place of `line`. It stays empty at the end of the input.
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

/// A walk from `start` also reads the rules of the folders above it.
pub fn check_rules(start: &Path) -> io::Result<()> {
    let Some(folder) =
        real_path(start).ancestors().find(|it| !has_bounded_rules(it)).map(Path::to_owned)
    else {
        return Ok(());
    };
    Err(io::Error::other(format!(
        "the .gitignore or .ignore in {} is not a regular file within the limit of {} MB",
        folder.display(),
        MAX_RULES_BYTES >> 20
    )))
}

/// Whether a folder's rules of what to ignore can be read to their end. The walker that reads
/// them has no bounds of its own, and a clone may link `.gitignore` to a device.
pub fn has_bounded_rules(folder: &Path) -> bool {
    [".gitignore", ".ignore"].iter().all(|name| {
        let about = folder.join(name).metadata().ok().filter(|about| !about.is_dir());
        about.is_none_or(|about| about.is_file() && about.len() <= MAX_RULES_BYTES)
    })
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

/// `None` where the file or folder that was worked on does not exist.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absent(&error) => Ok(None),
        other => other.map(Some),
    }
}

/// Adds a line to a log. One that a crash cut short does not take the new one with it.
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

/// A file that is there to be locked. Windows locks none that is open for appending alone.
pub fn open_lock(path: &Path) -> io::Result<File> {
    open_with(File::options().create(true).read(true).append(true), path)
}

/// By its path, since Windows cuts no file through a handle that appends.
pub fn truncate(path: &Path, length: u64) -> io::Result<()> {
    File::options().write(true).open(path)?.set_len(length)
}

/// A relative path in its plain `a/b` form, or `None` if it is empty or leaves its folder.
pub fn contained(path: &str) -> Option<String> {
    let path = path.replace('\\', "/");
    let mut parts = Vec::new();
    for part in Path::new(&path).components() {
        match part {
            Component::Normal(name) => parts.push(name.to_str()?),
            Component::CurDir => {}
            Component::ParentDir => drop(parts.pop()?),
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// The file behind any symlinks. One that does not exist has only its folder to resolve.
pub fn real_path(path: &Path) -> PathBuf {
    // A path that is too long only with its `.` parts can still be opened without them.
    let path: PathBuf = path.components().collect();
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return path;
    }
    os::canonicalize(&path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => real_path(folder).join(name),
        _ => path.clone(),
    })
}

/// False if either does not exist.
pub fn is_same_folder(first: &Path, second: &Path) -> bool {
    matches!((first.canonicalize(), second.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

/// An error as Node words it, starting with the errno's name, which models know well.
pub fn describe(error: &io::Error, path: &str) -> String {
    use os::Errno;
    let errno = os::errno(error).or(match error.kind() {
        ErrorKind::NotFound => Some(Errno::ENOENT),
        ErrorKind::IsADirectory => Some(Errno::EISDIR),
        ErrorKind::PermissionDenied => Some(Errno::EACCES),
        _ => None,
    });
    match errno {
        Some(errno) => format!("{errno:?}: {}, '{path}'", errno.desc().to_lowercase()),
        None if error.kind() == ErrorKind::FileTooLarge => format!("EFBIG: {error}, '{path}'"),
        None => format!("EINVAL: {error}, '{path}'"),
    }
}

/// Whether `path` is `folder` or lies in it, behind any links.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    real_path(path).starts_with(real_path(folder))
}

/// Copies a folder's files, and its links as links. The copies can be written to.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        let (kind, from, to) = (entry.file_type()?, entry.path(), to.join(entry.file_name()));
        if kind.is_dir() {
            copy_tree(&from, &to)?;
        } else if kind.is_symlink() {
            os::symlink(std::fs::read_link(from)?, to)?;
        } else if kind.is_file() {
            std::fs::copy(&from, &to)?;
            os::allow_writing(&to)?;
        }
    }
    Ok(())
}
