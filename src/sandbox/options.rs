//! The sandbox's options.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

/// The `sandbox` option of `query()`.
#[derive(Debug, Default, Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SandboxOptions", optional_fields))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Options {
    /// Default: `"e2b"` if `E2B_API_KEY` is set, else `"local"`.
    pub provider: Option<Provider>,
    /// Variables for the commands inside, which get none of the host's keys.
    #[cfg_attr(test, ts(type = "Record<string, string>", optional))]
    pub envs: BTreeMap<String, String>,
    /// Default: `false` in the local sandbox, `true` on e2b.
    pub network: Option<bool>,
    /// e2b: the VM's image.
    pub template: Option<String>,
    /// e2b: the VM's lifetime in seconds. Default: 3600.
    pub timeout: Option<NonZeroU32>,
    /// e2b: what to clone. Default: the workspace's `origin`.
    pub repository: Option<String>,
    /// e2b: the git token. Default: `GITHUB_TOKEN` for GitHub, then `GIT_TOKEN`.
    pub token: Option<String>,
    /// e2b: the branch to work on. Default: a new `gitagent/session-<id>`.
    pub session: Option<String>,
    /// e2b: commit all changes before the push at the end. Default: `true`.
    pub auto_commit: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SandboxProvider"))]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    E2b,
    Local,
}

impl Options {
    /// The names and values that may need masking.
    pub fn secrets(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let token = self.token.clone().map(|token| ("SANDBOX_TOKEN".to_owned(), token));
        self.envs.clone().into_iter().chain(token)
    }

    pub(super) fn e2b_only(&self) -> Option<&'static str> {
        let given = [
            ("template", self.template.is_some()),
            ("timeout", self.timeout.is_some()),
            ("repository", self.repository.is_some()),
            ("token", self.token.is_some()),
            ("session", self.session.is_some()),
            ("autoCommit", self.auto_commit.is_some()),
        ];
        given.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }
}
