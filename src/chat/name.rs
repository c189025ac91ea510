//! The name of a branch's files. `a/b` and `a__b` both ask for `a__b`, so the first to write claims
//! it, in `.gitagent/chat-names/`, and any other gets a digest after it.

use std::path::PathBuf;
use std::{fs, io};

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
    let name = wanted(branch);
    let claim = claim_file(state, &name).and_then(|file| {
        serde_json::from_slice::<Claim>(&files::read(&file, MAX_CLAIM_BYTES).ok()??).ok()
    });
    if claim.is_some_and(|claim| claim.branch != branch) {
        // No branch has a tilde in its name.
        return format!("{name}~{:08x}", crc32fast::hash(branch.as_bytes()));
    }
    name
}

/// Does nothing if the name is claimed already.
pub(super) fn claim(state: &StateDir, branch: &str) -> io::Result<()> {
    let Some(file) = claim_file(state, &wanted(branch)) else { return Ok(()) };
    fs::create_dir_all(state.ensure()?.join("chat-names"))?;
    let claim = Claim { version: VERSION, branch: branch.to_owned() };
    files::create(&file, &serde_json::to_vec(&claim)?).map(drop)
}

/// With no separator left, and a suffix added, no name can leave its folder.
fn wanted(branch: &str) -> String {
    branch.replace(['/', '\\'], "__")
}

/// `None` for a name that only one branch can want.
fn claim_file(state: &StateDir, name: &str) -> Option<PathBuf> {
    name.contains("__").then(|| state.join(format!("chat-names/{name}.json")))
}
