//! Stands in for `local/` on Windows, which has nothing like bubblewrap or Seatbelt.

use std::path::PathBuf;
use std::sync::Arc;

use super::{ActiveSandbox, Options};
use crate::host::Host;
use crate::protocol::Result;
use crate::workspace::Workspace;

pub(super) async fn open(
    _: &mut Workspace,
    _: &crate::folders::Folders,
    _: &Options,
    _: Vec<PathBuf>,
    _: &Arc<dyn Host>,
) -> Result<ActiveSandbox> {
    Err("There is no local sandbox on Windows. Use e2b by setting E2B_API_KEY, or run Gitagent in WSL 2.".into())
}
