//! Maps a branch name to a file name. `a/b` and `a__b` both map to `a__b`. The first of them to
//! write claims that name in `.gitagent/chat-names/`, and the other gets a hash as a suffix.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::files::{self, StateDir};

const VERSION: u32 = 1;
const MAX_CLAIM_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Claim {
    version: u32,
    branch: String,
}

pub(super) fn of(state: &StateDir, branch: &str) -> String {
    let name = escaped(branch);
    let claim =
        claim_file(state, &name).and_then(|file| files::read_json::<Claim>(&file, MAX_CLAIM_BYTES));
    if claim.is_some_and(|claim| claim.branch != branch) {
        // Git forbids a tilde in a branch name, so this cannot collide with another branch.
        return format!("{name}~{:08x}", crc32fast::hash(branch.as_bytes()));
    }
    name
}

/// Does nothing if the name is claimed already.
pub(super) fn claim(state: &StateDir, branch: &str) -> io::Result<()> {
    let Some(file) = claim_file(state, &escaped(branch)) else { return Ok(()) };
    state.ensure_folder("chat-names")?;
    let claim = Claim { version: VERSION, branch: branch.to_owned() };
    files::create(&file, &serde_json::to_vec(&claim)?).map(drop)
}

/// Replaces path separators. Callers also add a suffix, so the name cannot escape its folder.
fn escaped(branch: &str) -> String {
    branch.replace(['/', '\\'], "__")
}

/// `None` if only one branch can map to this name.
fn claim_file(state: &StateDir, name: &str) -> Option<PathBuf> {
    name.contains("__").then(|| state.join(format!("chat-names/{name}.json")))
}
