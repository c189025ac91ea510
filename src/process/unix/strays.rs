//! Finds the processes that have left their command's process group, as under `setsid`. They still
//! inherit a marker variable, which Linux shows in `/proc`. Other systems find none.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Linux gives a program no more than this for its arguments and variables.
const MAX_ENVIRON_BYTES: usize = 6 << 20;
const MAX_SWEEPS: u32 = 10;
/// The pauses double, so all of them take about half a second.
const FIRST_PAUSE: Duration = Duration::from_micros(500);

/// Kills the processes that have `mark` in their environment. Returns true only if there certainly
/// were none. After a kill there may be more, since a process can fork between being found and
/// killed.
pub(super) fn sweep(mark: &str) -> bool {
    let mut buffer = vec![0; MAX_ENVIRON_BYTES];
    let is_clear = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
            return Ok(true);
        };
        Ok(match is_marked(&entry.path(), mark, &mut buffer)? {
            // A kill fails only for a process that is already gone or that we may not touch.
            Some(true) => kill(Pid::from_raw(pid), Signal::SIGKILL).is_err(),
            Some(false) => true,
            None => false,
        })
    };
    match fs::read_dir("/proc") {
        Ok(entries) => {
            let verdicts = entries.map(is_clear).map(|it| it.unwrap_or_else(is_permanent));
            verdicts.filter(|is_clear| !is_clear).count() == 0
        }
        Err(error) => is_permanent(error),
    }
}

/// Sweeps until one finds nothing, and returns false if none did. Blocks.
pub(super) fn sweep_until_clear(mark: &str) -> bool {
    (0..MAX_SWEEPS).any(|round| {
        let is_clear = sweep(mark);
        if !is_clear {
            thread::sleep(FIRST_PAUSE * (1 << round));
        }
        is_clear
    })
}

/// Whether retrying is pointless. It is if the process is gone or belongs to another user, but not
/// if we ran out of descriptors or memory.
fn is_permanent(error: io::Error) -> bool {
    let errno = error.raw_os_error().map(Errno::from_raw);
    !matches!(errno, Some(Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM))
}

/// `None` for a process in the middle of `exec`, which shows no variables for a moment.
fn is_marked(process: &Path, mark: &str, buffer: &mut [u8]) -> io::Result<Option<bool>> {
    // One read gives all the variables. Between two, an `exec` would cut them short.
    let length = File::open(process.join("environ"))?.read(buffer)?;
    if length > 0 {
        return Ok(Some(memchr::memmem::find(&buffer[..length], mark.as_bytes()).is_some()));
    }
    let stat = fs::read(process.join("stat"))?;
    let stat = String::from_utf8_lossy(&stat);
    // The fields are numbered as in proc_pid_stat(5). The second is the name, which may hold spaces.
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    let [memory, code_end, env_start, env_end] =
        [23, 27, 50, 51].map(|number| fields.get(number - 3).copied().unwrap_or("0"));
    let has_none = memory == "0" || (code_end != "0" && env_start == env_end);
    Ok(has_none.then_some(false))
}
