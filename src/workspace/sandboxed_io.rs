//! Reads and writes files by running a script in the sandbox. If the host checked a path and then
//! opened it, a background process could swap in a symlink in between.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::{MAX_FILE_BYTES, Parents, Script, Workspace};
use crate::files;
use crate::files::os::{self, Errno};
use crate::process::Ending;

const TIMEOUT: Duration = Duration::from_secs(120);
/// The errors to recognise in the script's stderr, since a shell reports them only as text.
const ERRORS: [Errno; 11] = [
    Errno::ENOENT,
    Errno::EISDIR,
    Errno::ENOTDIR,
    Errno::EACCES,
    Errno::EPERM,
    Errno::EROFS,
    Errno::EEXIST,
    Errno::ENOSPC,
    Errno::ENAMETOOLONG,
    Errno::EBUSY,
    Errno::EFBIG,
];

impl Workspace {
    /// `None` if there is no such file.
    pub(super) fn read_in_sandbox(&self, file: &Path) -> io::Result<Option<Vec<u8>>> {
        let limit = (MAX_FILE_BYTES + 1).to_string();
        let bytes = files::if_present(self.run_file_script("read", file, &limit, Vec::new()))?;
        files::check_size(bytes.as_ref().map_or(0, Vec::len) as u64, MAX_FILE_BYTES).map(|()| bytes)
    }

    pub(super) fn write_in_sandbox(
        &self,
        file: &Path,
        bytes: &[u8],
        parents: Parents,
    ) -> io::Result<()> {
        let action = if parents == Parents::Create { "create" } else { "write" };
        self.run_file_script(action, file, &bytes.len().to_string(), bytes.to_owned()).map(drop)
    }

    pub(super) fn remove_in_sandbox(&self, file: &Path) -> io::Result<()> {
        self.run_file_script("remove", file, "0", Vec::new()).map(drop)
    }

    fn run_file_script(
        &self,
        action: &str,
        file: &Path,
        size: &str,
        input: Vec<u8>,
    ) -> io::Result<Vec<u8>> {
        let file = os::slashed(file);
        let argv = &["/bin/sh", "-c", include_str!("sandboxed_io.sh"), "sh", action, &file, size];
        let argv = &argv.map(String::from);
        let keep = MAX_FILE_BYTES as usize + 1;
        let script = Script { argv, cwd: Path::new("/"), input, timeout: TIMEOUT, keep };
        let finished = tokio::runtime::Handle::current().block_on(self.run(script))?;
        let stderr = String::from_utf8_lossy(&finished.stderr.bytes);
        let cause = stderr.trim_end().rsplit(": ").next().unwrap_or_default();
        match finished.ending {
            Ending::Exited(0) => Ok(finished.stdout.bytes),
            Ending::TimedOut => Err(Errno::ETIMEDOUT.into()),
            _ => Err(match ERRORS.iter().find(|errno| errno.desc() == cause) {
                Some(errno) => (*errno).into(),
                None => io::Error::other(cause.to_owned()),
            }),
        }
    }
}
