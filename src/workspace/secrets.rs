//! Keeps a workspace's secrets up to date while its files change.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Script, Workspace};
use crate::env::secret_rules;
use crate::files::{self, text};

/// Prints the name and the content of each `.env*` file, each followed by a NUL.
const PRINT_ENV_FILES: &str = r#"find . \( -name .git -o -name node_modules -o -name .venv -o -name venv \) \
    -prune -o -iname '.env*' -type f -size -2049 -exec sh -c \
    'for file; do printf "%s\0" "$file"; tr -d "\000" <"$file"; printf "\0"; done' sh {} +"#;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 4 << 20;

impl Workspace {
    /// Adds the secrets that have appeared since the last call.
    pub async fn refresh_secrets(&self) {
        if !self.secrets.is_fresh() {
            let secrets = self.secrets.clone();
            files::off_thread(move || secrets.refresh()).await;
        }
        if !self.has_searched_remote.load(Ordering::Relaxed) {
            self.find_remote_secrets().await;
        }
    }

    /// Searches a remote sandbox's `.env*` files. It runs at the start and after each command,
    /// since only commands create content that the model has not seen.
    pub(super) async fn find_remote_secrets(&self) {
        if !self.is_remote() {
            return;
        }
        let argv = &["/bin/sh", "-c", PRINT_ENV_FILES].map(String::from);
        let (cwd, input) = (self.working_dir(), Vec::new());
        let script = Script { argv, cwd, input, timeout: TIMEOUT, keep: MAX_BYTES };
        // If the VM is unreachable, the next call fails too and reports it.
        let Ok(finished) = self.run(script).await else { return };
        let output = finished.stdout;
        let bytes = if output.truncated { output.head } else { output.bytes };
        let mut fields = bytes.split(|byte| *byte == 0).map(|field| text::decode(field).text);
        while let (Some(path), Some(content)) = (fields.next(), fields.next()) {
            self.secrets.add(secret_rules::in_dotenv(Path::new(&path), &content));
        }
        self.has_searched_remote.store(true, Ordering::Relaxed);
    }
}
