//! A file of the user's answers in `~/.gitagent`. That is in no repository, so no clone can bring
//! answers of its own.

use std::path::Path;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files::{self, text};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    answers: T,
}

pub(super) fn read<T: DeserializeOwned + Default>(file: &Path) -> io::Result<T> {
    let Some(bytes) = files::read(file, MAX_BYTES)? else { return Ok(T::default()) };
    match serde_json::from_str(&text::decode(&bytes).text)? {
        Versioned { version: ..=VERSION, answers } => Ok(answers),
        _ => Err(io::Error::other("it was written by a newer Gitagent")),
    }
}

pub(super) fn change<T: Serialize + DeserializeOwned + Default>(
    file: &Path,
    change: impl FnOnce(&mut T),
) -> io::Result<()> {
    fs::create_dir_all(file.with_file_name(""))?;
    let _lock = files::lock(&file.with_extension("lock"))?;
    let mut answers = read(file)?;
    change(&mut answers);
    files::replace(file, &serde_json::to_vec_pretty(&Versioned { version: VERSION, answers })?)
}
