//! Which sessions have changed a file.

use std::path::Path;

use super::{Git, GitError};
use crate::env::Env;

/// What one commit added to a file.
pub struct Edit {
    pub session: Option<String>,
    pub added: Vec<String>,
}

/// The last 1,000 commits that changed `path`, newest first.
pub fn edits(dir: &Path, path: &str, env: &Env) -> Result<Vec<Edit>, GitError> {
    if super::head(dir, env).is_none() {
        return Ok(Vec::new());
    }
    let format = "--format=%x00%(trailers:key=Gitagent-Session,valueonly,separator=%x20)";
    let plain = ["--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature"];
    let args = ["log", "-1000", "--root", "--unified=0", format].into_iter().chain(plain);
    let log = Git::new(dir, env).run(args.chain(["HEAD", "--", path]))?;
    let edits = log.split('\0').skip(1).map(|commit| {
        let mut lines = commit.lines();
        let session = lines.next().filter(|id| !id.is_empty()).map(str::to_owned);
        let hunks = lines.skip_while(|line| !line.starts_with("@@"));
        let added = hunks.filter_map(|line| line.strip_prefix('+')).map(str::to_owned).collect();
        Edit { session, added }
    });
    Ok(edits.collect())
}
