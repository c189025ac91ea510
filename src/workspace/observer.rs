//! Lets a session record each file that a tool changes by name.

use std::path::Path;
use std::sync::Weak;

use super::Workspace;

pub trait FileObserver: Send + Sync {
    /// Calls `change` once, which says whether it succeeded. `bytes` is what it writes to `place`,
    /// or `None` if it removes that file or folder.
    fn observe(&self, place: &Path, bytes: Option<&[u8]>, change: &mut dyn FnMut() -> bool);
}

impl Workspace {
    /// The first observer stays. It is held weakly, since it may itself hold the workspace.
    pub fn observe_files(&self, observer: Weak<dyn FileObserver>) {
        self.observer.get_or_init(|| observer);
    }

    /// Runs `change`, which writes `bytes` to `place` or, with `None`, removes it. An error must
    /// mean that nothing was changed.
    pub fn changing<E>(
        &self,
        place: &Path,
        bytes: Option<&[u8]>,
        mut change: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let observer = self.observer.get().and_then(Weak::upgrade);
        let Some(observer) = observer.filter(|_| !self.is_remote()) else { return change() };
        let mut result = Ok(());
        observer.observe(place, bytes, &mut || {
            result = change();
            result.is_ok()
        });
        result
    }
}
