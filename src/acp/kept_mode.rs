//! Keeps a mode that restricts a session, so that it holds when an editor opens the session again.
//! One that lets changes through unasked is not kept.

use std::fs;
use std::path::PathBuf;

use crate::files::{self, text};
use crate::policy::PermissionMode;
use crate::protocol::{ErrorContext, Result};
use crate::session::Loaded;

/// In the state folder: a file for each session, which holds the mode's name.
const FOLDER: &str = "editor-modes/v1";
const MAX_BYTES: u64 = 100;

pub(super) fn read(loaded: &Loaded) -> Option<PermissionMode> {
    let bytes = files::read(&path(loaded), MAX_BYTES).ok()??;
    PermissionMode::parse(&text::decode(&bytes).text).ok().filter(|mode| !mode.allows())
}

pub(super) fn write(loaded: &Loaded, mode: PermissionMode) -> Result<()> {
    let written = match mode.allows() {
        true => files::if_present(fs::remove_file(path(loaded))).map(drop),
        false => (loaded.folders.home.state.ensure())
            .and_then(|state| fs::create_dir_all(state.join(FOLDER)))
            .and_then(|()| files::replace(&path(loaded), mode.name().as_bytes())),
    };
    written.context("The mode holds only until the session is closed, since it cannot be saved")
}

fn path(loaded: &Loaded) -> PathBuf {
    loaded.folders.home.state.join(FOLDER).join(text::digest(&loaded.session_id))
}
