//! One sign-in as a private file. It is named after the agent or project that declares the server
//! and the entry's name, and counts only for the URL that it holds.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use rmcp::transport::auth::{AuthorizationMetadata, OAuthTokenResponse};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use url::Url;

use crate::env::{Env, Secrets};
use crate::files::{self, off_thread, os, text};
use crate::protocol::{Result, bail};
use crate::source::{MAX_SIGN_IN_BYTES, secrets_of_sign_in, sign_ins_folder};

const VERSION: u32 = 1;
/// Longer than a refresh may take.
const LOCK_TIMEOUT: Duration = Duration::from_secs(45);
const LOCK_INTERVAL: Duration = Duration::from_millis(20);
/// How long before its end a token is replaced, unless that is more than half of its life.
const EXPIRY_MARGIN_SECS: i64 = 30;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SignIn {
    pub url: String,
    /// What the tokens were requested for, as the server names itself.
    pub resource: String,
    pub authorization_server: AuthorizationMetadata,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// Those requested so far, and those that the server has demanded since. The next sign-in asks
    /// for all of them.
    pub scopes: Vec<String>,
    /// `None` once it is known that only a new sign-in helps.
    pub access_token: Option<String>,
    pub refresh_token: Option<String>,
    /// In seconds since 1970.
    pub refresh_at: Option<i64>,
}

#[derive(Serialize)]
struct Versioned<'a> {
    version: u32,
    #[serde(flatten)]
    sign_in: &'a SignIn,
}

impl SignIn {
    pub fn take_tokens(&mut self, response: &OAuthTokenResponse) {
        let response = json!(response);
        let token = |name: &str| response[name].as_str().map(str::to_owned);
        (self.access_token, self.refresh_token) = (token("access_token"), token("refresh_token"));
        self.refresh_at = response["expires_in"]
            .as_i64()
            .map(|life| now().saturating_add(life - EXPIRY_MARGIN_SECS.min(life / 2)));
    }

    pub fn is_due(&self) -> bool {
        self.refresh_token.is_some() && self.refresh_at.is_some_and(|at| at <= now())
    }

    pub fn add_scopes<'a>(&mut self, scopes: impl IntoIterator<Item = &'a str>) {
        for scope in scopes {
            if !self.scopes.iter().any(|known| known == scope) {
                self.scopes.push(scope.into());
            }
        }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

#[derive(Clone)]
pub(in crate::mcp) struct SignInFile {
    path: PathBuf,
    /// Gets every token that passes through.
    secrets: Secrets,
}

/// The right to change a sign-in. One process or task has it at a time.
pub(super) struct Locked {
    file: SignInFile,
    _lock: File,
}

impl SignInFile {
    pub fn of(owner: &str, name: &str, env: &Env, secrets: &Secrets) -> Self {
        let key = text::digest(&format!("{owner}\0{name}"));
        Self { path: sign_ins_folder(env).join(format!("{key}.json")), secrets: secrets.clone() }
    }

    /// `None` if there is none for this URL. It needs no lock, since a write is a rename.
    pub(super) async fn read(&self, url: &Url) -> Result<Option<SignIn>> {
        let path = self.path.clone();
        let bytes = off_thread(move || files::read(&path, MAX_SIGN_IN_BYTES)).await;
        let Some(bytes) = bytes.map_err(|error| self.describe(&error))? else { return Ok(None) };
        // A damaged file is as good as none, and the next sign-in replaces it.
        let written: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        self.secrets.add(secrets_of_sign_in(&written));
        if written["version"].as_u64() > Some(VERSION.into()) {
            bail!("{} was written by a newer Gitagent", self.path.display());
        }
        Ok(SignIn::deserialize(written).ok().filter(|it| it.url == url.as_str()))
    }

    pub async fn has_token(&self, url: &Url) -> bool {
        matches!(self.read(url).await, Ok(Some(SignIn { access_token: Some(_), .. })))
    }

    /// Says whether there was one. It waits for a refresh, which would bring the file back.
    pub async fn remove(&self) -> Result<bool> {
        if !self.path.exists() {
            return Ok(false);
        }
        let _locked = self.lock().await?;
        let removed = files::if_present(fs::remove_file(&self.path));
        Ok(removed.map_err(|error| self.describe(&error))?.is_some())
    }

    /// It polls, since a thread that waits for a lock cannot be cancelled.
    pub(super) async fn lock(&self) -> Result<Locked> {
        let path = self.path.with_extension("lock");
        let opened = off_thread(move || {
            os::ensure_private_folder(&path.with_file_name(""))?;
            // Some people keep their home folder in git.
            files::create(&path.with_file_name(".gitignore"), b"*\n")?;
            files::open_lock(&path)
        });
        let lock = opened.await.map_err(|error| self.describe(&error))?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Locked { file: self.clone(), _lock: lock }),
                Err(TryLockError::Error(error)) => return Err(self.describe(&error).into()),
                Err(_) if Instant::now() < deadline => sleep(LOCK_INTERVAL).await,
                Err(_) => bail!(Conflict, "another process keeps the sign-in locked"),
            }
        }
    }

    fn describe(&self, error: &io::Error) -> String {
        files::describe(error, &self.path.to_string_lossy())
    }
}

impl Locked {
    pub async fn write(&self, sign_in: &SignIn) -> Result<()> {
        let written = json!(Versioned { version: VERSION, sign_in });
        self.file.secrets.add(secrets_of_sign_in(&written));
        let path = self.file.path.clone();
        let replaced = off_thread(move || {
            // Only its owner can read a temporary file, from its first byte on.
            let mut staged = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
            staged.write_all(format!("{written:#}\n").as_bytes())?;
            staged.as_file().sync_data()?;
            files::publish(staged, &path)
        });
        replaced.await.map_err(|error| self.file.describe(&error).into())
    }
}
