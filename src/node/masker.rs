//! The native half of `createSecretMasker()`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use gitagent::env::{Env, Precedence, Secrets};
use gitagent::folders::Location;
use gitagent::service::{Service, Subject};
use gitagent::source;
use napi::Result;
use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use serde::Deserialize;

use crate::parse;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Options {
    agent: Option<String>,
    cwd: Option<PathBuf>,
    state_dir: Option<PathBuf>,
    dir: Option<PathBuf>,
    #[serde(default)]
    variables: HashMap<String, String>,
}

#[napi]
pub struct NativeMasker {
    secrets: Secrets,
}

#[napi]
impl NativeMasker {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String, env: String) -> Result<Self> {
        let (options, mut env): (Options, Env) = (parse(&options)?, parse(&env)?);
        let Options { agent, cwd, state_dir, dir, variables } = options;
        env.conceal(variables);
        let location = Location { agent, cwd, state_dir, dir, ..Location::default() };
        // A file that cannot be read cannot be shown either, and a session warns of it.
        let service =
            Service::open(Subject { location, ..Subject::default() }, env, Arc::new(|_| {}));
        let secrets =
            service.map_err(|error| napi::Error::from_reason(error.message))?.env.secrets();
        secrets.refresh();
        Ok(Self { secrets })
    }

    #[napi(catch_unwind)]
    pub fn refresh(&self, env: String) -> Result<()> {
        let mut env: Env = parse(&env)?;
        source::add_dotenv(&mut env, None, Precedence::Host);
        env.add_secrets_to(&self.secrets);
        self.secrets.refresh();
        Ok(())
    }

    /// `None` if there is nothing to mask, which saves a copy.
    #[napi(catch_unwind)]
    pub fn mask(&self, text: String) -> Option<String> {
        match self.secrets.mask(&text) {
            Cow::Owned(masked) => Some(masked),
            Cow::Borrowed(_) => None,
        }
    }

    #[napi(catch_unwind)]
    pub fn holds_secret(&self, content: Buffer) -> bool {
        self.secrets.are_in(&content)
    }
}
