//! Copies a plugin's folder into an agent.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::env::is_dotenv;
use crate::files;
use crate::files::os::symlink;

/// Leaves out `.git`, which would hide the copy from the agent's repository, and `.env` files. A
/// plugin may hold the agent that it is tried in, which is left out too.
pub(super) fn plugin(from: &Path, to: &Path, agent_dir: &Path) -> io::Result<()> {
    let root = from.canonicalize()?;
    let left_out = [agent_dir.canonicalize()?, to.parent().unwrap_or(to).canonicalize()?];
    let mut pending = vec![PathBuf::new()];
    while let Some(path) = pending.pop() {
        let (old, new) = (root.join(&path), to.join(&path));
        let copied = old.symlink_metadata().and_then(|kind| {
            if kind.is_dir() {
                fs::create_dir(&new)?;
                for entry in fs::read_dir(&old)? {
                    let name = entry?.file_name();
                    if name != ".git" && !is_dotenv(&name) && !left_out.contains(&old.join(&name)) {
                        pending.push(path.join(name));
                    }
                }
            } else if kind.is_symlink() {
                symlink(link_target(&root, &path)?, &new)?;
            } else if kind.is_file() {
                fs::copy(&old, &new)?;
            }
            Ok(())
        });
        copied.map_err(|error| io::Error::other(format!("copying {}: {error}", old.display())))?;
    }
    Ok(())
}

/// A relative link that leaves the plugin would point elsewhere from the copy.
fn link_target(root: &Path, link: &Path) -> io::Result<PathBuf> {
    let written = fs::read_link(root.join(link))?;
    let target = link.with_file_name(&written);
    let stays_inside = files::contained(&target.join("x").to_string_lossy()).is_some();
    Ok(if stays_inside { written } else { root.join(target) })
}
