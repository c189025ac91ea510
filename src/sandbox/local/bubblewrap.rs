//! The jail on Linux. Landlock can only grant, so it cannot keep `.git` read-only inside a writable
//! folder; mounts can. Bubblewrap builds the namespaces once and every command joins them, so
//! that commands share `/tmp`, loopback and background processes.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use serde::Deserialize;
use tempfile::NamedTempFile;

use super::AccessRules;
use super::mounts::{Mount, MountTable};
use super::namespaces::Namespaces;
use crate::env::Env;
use crate::files::off_thread;
use crate::process::{self, Children, Ending, Job};
use crate::protocol::{Result, bail};

const HOME: &str = "/home/sandbox";
const TEMP: &str = "/tmp";
/// An empty file on the jail's read-only root, to mount over `.env` files that appear later.
const BLANK: &str = "/run/blank";
const NEEDS: &str = "It needs bubblewrap 0.8 or later (`apt install bubblewrap`, `dnf install \
    bubblewrap`) and permission to create user namespaces. On Ubuntu 24.04 and later, AppArmor \
    refuses that until bwrap has a profile: add the one under \"Ubuntu\" in Gitagent's \
    docs/sandbox.md to /etc/apparmor.d/bwrap. Containers often refuse it too. Or use e2b, by \
    setting E2B_API_KEY.";

pub(super) struct Jail {
    /// Owns the jail's first process. Killing that kills all the others.
    root_process: Children,
    pid: u32,
    namespaces: Namespaces,
    /// The mounts when the jail started.
    mounts: MountTable,
}

impl Jail {
    /// What [`Self::private_folders`] will give, if that is known before the jail starts.
    pub const FIXED_FOLDERS: Option<[&str; 2]> = Some([HOME, TEMP]);

    pub async fn start(rules: &AccessRules, host_env: &Env) -> Result<Self> {
        #[derive(Deserialize)]
        struct Info {
            #[serde(rename = "child-pid")]
            pid: u32,
        }
        let mut command = process::command("bwrap", Path::new("/"), &Env::default());
        command.envs(host_env.get("PATH").map(|path| ("PATH", path)));
        command.args(["--unshare-user", "--disable-userns", "--unshare-pid", "--unshare-ipc"]);
        command.args((!rules.network).then_some("--unshare-net"));
        command.args(["--cap-drop", "ALL", "--info-fd", "1"]);
        let blank = NamedTempFile::new_in(host_env.temp())
            .map_err(|error| format!("it needs a temporary file: {error}. Set TMPDIR."))?;
        add_mounts(&mut command, rules, blank.path());
        // Bubblewrap returns when the shell exits. The background sleep keeps the jail alive.
        command.args(["/bin/sh", "-c", "sleep 2147483647 >/dev/null 2>&1 &"]);

        let root_process = Children::default();
        let timeout = Duration::from_secs(30);
        let job = Job::new(command, timeout, 4096);
        let finished = process::run(job, &root_process).await;
        // The mounts survive the file's deletion, but are then listed differently. Delete it before
        // reading the mount table.
        drop(blank);
        let finished =
            finished.map_err(|error| format!("bwrap cannot be run: {error}. {NEEDS}"))?;
        if finished.ending != Ending::Exited(0) {
            let cause = String::from_utf8_lossy(&finished.stderr.bytes);
            bail!("{}. {NEEDS}", cause.trim().trim_end_matches('.'));
        }
        let adopt = || {
            let Info { pid } = serde_json::from_slice(&finished.stdout.bytes)?;
            let namespaces = Namespaces::of(pid, rules.network)?;
            io::Result::Ok(Self { root_process, pid, namespaces, mounts: MountTable::of(pid)? })
        };
        adopt().map_err(|error| format!("its namespaces cannot be joined: {error}. {NEEDS}").into())
    }

    /// `HOME` and `TMPDIR` inside.
    pub fn private_folders(&self) -> [&Path; 2] {
        [HOME, TEMP].map(Path::new)
    }

    /// False once a command has killed the jail, a `.env` file has appeared, or the host has
    /// replaced a protected file, as an editor does on saving: the kernel then drops its mount.
    pub fn is_intact(&self, rules: &AccessRules) -> bool {
        self.missing_mounts(rules).is_ok_and(|missing| missing.is_empty())
    }

    /// Fails if only a new jail can help.
    pub async fn repair(&mut self, rules: &AccessRules) -> io::Result<()> {
        let mut command = process::command("/bin/sh", Path::new("/"), &Env::default());
        command.args(["-c", ":"]);
        self.namespaces.mount_on_spawn(&mut command, self.missing_mounts(rules)?);
        off_thread(move || process::output(command, b"")).await?;
        if self.is_intact(rules) { Ok(()) } else { Err(io::Error::other("a mount is missing")) }
    }

    /// Files are listed before their folders, so that a process already inside a folder sees their
    /// mounts too.
    fn missing_mounts(&self, rules: &AccessRules) -> io::Result<Vec<Mount>> {
        let now = MountTable::of(self.pid)?;
        if !now.keeps(&self.mounts, &rules.dir) {
            return Err(io::Error::other("the jail has changed outside the working folder"));
        }
        let (targets, hidden, pinned) = (now.targets(), rules.hidden(), rules.pinned());
        let blanked =
            hidden.iter().filter(|it| it.is_file()).map(|it| (Path::new(BLANK), it, false));
        let read_only = rules.read_only.iter().map(|path| (path.as_path(), path, true));
        let in_place = pinned.iter().rev().map(|folder| (folder.as_path(), folder, false));
        let wanted = blanked.chain(read_only).chain(in_place);
        let missing = wanted.filter(|(_, target, _)| !targets.contains(*target));
        missing.map(|(source, target, read_only)| Mount::new(source, target, read_only)).collect()
    }

    pub fn command(&self, argv: &[String], cwd: &Path, env: &Env) -> io::Result<Command> {
        // Joining a PID namespace only affects children, so run the program in a subshell.
        let mut command = process::command("/bin/sh", Path::new("/"), env);
        command.args(["-c", r#"(exec "$@"); exit $?"#, "sh"]).args(argv);
        self.namespaces.join_on_spawn(&mut command, cwd)?;
        Ok(command)
    }

    /// Kills the jail and waits for its first process, which becomes a zombie only after all the
    /// others have died.
    pub async fn stop(&mut self) {
        self.root_process.kill_all();
        for _ in 0..500 {
            match fs::read_to_string(format!("/proc/{}/stat", self.pid)) {
                Ok(stat) if !stat.contains(") Z ") => {
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
                _ => return,
            }
        }
    }
}

/// Adds bubblewrap's mount arguments. Later mounts cover earlier ones.
fn add_mounts(command: &mut Command, rules: &AccessRules, blank: &Path) {
    let mut add = |flag: &str, paths: &[&Path]| {
        command.arg(flag).args(paths.iter().map(OsStr::new));
    };
    for folder in &rules.system {
        add("--ro-bind", &[folder, folder]);
    }
    add("--proc", &["/proc".as_ref()]);
    add("--dev", &["/dev".as_ref()]);
    add("--tmpfs", &[TEMP.as_ref()]);
    add("--tmpfs", &[HOME.as_ref()]);
    // `--file 0` copies bubblewrap's stdin, which is empty.
    add("--file", &["0".as_ref(), BLANK.as_ref()]);

    // A write beside a workspace that is under /tmp must fail, and not seem to work.
    let top = rules.dir.ancestors().skip(1).find(|path| path.parent() == Some(TEMP.as_ref()));
    let covers: Vec<_> = top.into_iter().chain(rules.covered.iter().map(AsRef::as_ref)).collect();
    for folder in &covers {
        add("--tmpfs", &[folder]);
    }
    for path in &rules.readable_extras {
        add("--ro-bind", &[path, path]);
    }
    add("--bind", &[&rules.dir, &rules.dir]);
    if !rules.shows(&rules.given_dir) {
        add("--symlink", &[&rules.dir, &rules.given_dir]);
    }
    for folder in &rules.pinned() {
        add("--bind", &[folder, folder]);
    }
    for path in &rules.read_only {
        add("--ro-bind", &[path, path]);
    }
    // Hidden files read as empty, so that programs which load them still start.
    for file in rules.hidden().iter().filter(|path| path.is_file()) {
        add("--ro-bind", &[blank, file]);
    }
    for folder in covers.into_iter().chain([Path::new("/")]) {
        add("--remount-ro", &[folder]);
    }
}
