//! The anchor file records the chain's last link, since the chain alone cannot show that its end
//! was removed. Writers also use this file as their lock.

use std::fs::File;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::chain::{ChainLink, FORMAT};
use crate::files::os::FileExt;

pub(super) const FILE: &str = "audit.anchor";
/// The anchor is padded to this length, so that one write replaces all of it.
const BYTES: usize = 160;

#[derive(Serialize, Deserialize)]
pub(super) struct Anchor {
    v: u32,
    #[serde(flatten)]
    pub last: ChainLink,
    /// The log's size. If it still matches, a writer need not read the log.
    pub size: u64,
}

impl Anchor {
    /// `None` if the file is empty or damaged.
    pub fn read(file: &File) -> io::Result<Option<Self>> {
        let mut bytes = Vec::with_capacity(BYTES);
        file.take(BYTES as u64).read_to_end(&mut bytes)?;
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(anchor) if anchor.v > FORMAT => Err(super::chain::too_new()),
            anchor => Ok(anchor.ok()),
        }
    }

    pub fn write(file: &File, last: ChainLink, size: u64) -> io::Result<()> {
        let anchor = Self { v: FORMAT, last, size };
        let line = format!("{:1$}\n", serde_json::to_string(&anchor)?, BYTES - 1);
        file.write_all_at(line.as_bytes(), 0)
    }
}
