//! A server as its entry describes it: how to reach it, its limits and its sign-in.

use std::collections::BTreeSet;
use std::time::Duration;

use url::Url;

use crate::env::Env;
use crate::protocol::Result;

/// Effectively unlimited, but small enough that adding it to an `Instant` cannot overflow.
pub(super) const MAX_TIMEOUT: Duration = Duration::from_secs(100_000_000);

#[derive(Debug, Clone, PartialEq)]
pub struct Server {
    pub name: String,
    pub transport: Transport,
    /// For connecting and listing.
    pub timeout: Duration,
    pub call_timeout: Duration,
    /// `sandbox: false`: a sandbox does not confine it.
    pub is_exempt: bool,
    /// `trustHints: true`: a tool that claims to be read-only is believed.
    pub trusts_hints: bool,
    /// `None` leaves them to the default.
    pub roots: Option<Vec<String>>,
    pub oauth: OAuth,
    /// No entry sets this. It follows from where the entry is written.
    pub sign_in: SignInUse,
}

#[derive(Debug, Default, Clone, PartialEq)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<String>,
    pub issuer: Option<String>,
    pub scopes: Vec<String>,
    /// 0 for any free one.
    pub callback_port: u16,
    /// Sessions that have a user get the sign-in too.
    pub is_shared: bool,
}

#[derive(Debug, Default, Clone, PartialEq)]
pub enum SignInUse {
    #[default]
    None,
    /// The sign-in of the agent or project of that name.
    Of(String),
    /// There may be one, but not for this session's user.
    Withheld,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: Pairs, cwd: Option<String> },
    Remote { url: String, headers: Pairs, is_sse: bool },
}

pub type Pairs = Vec<(String, String)>;

impl Server {
    /// Replaces each `${VAR}`, and returns the names of the variables that are not set.
    pub(super) fn fill_variables(&mut self, env: &Env) -> BTreeSet<String> {
        let (texts, pairs) = match &mut self.transport {
            Transport::Stdio { command, args, env, cwd } => {
                (args.iter_mut().chain([command]).chain(cwd).collect(), env)
            }
            Transport::Remote { url, headers, .. } => (vec![url], headers),
        };
        let OAuth { client_id, client_secret, issuer, .. } = &mut self.oauth;
        let others = [client_id, client_secret, issuer].into_iter().flatten();
        let others = others.chain(self.roots.iter_mut().flatten());
        let mut unset = BTreeSet::new();
        for text in texts.into_iter().chain(pairs.iter_mut().map(|(_, it)| it)).chain(others) {
            *text = env.expand_noting(text, &mut unset);
        }
        unset
    }

    /// An `Authorization` header in the entry takes the place of a sign-in.
    pub(super) fn can_sign_in(&self) -> bool {
        let mut names = self.transport.headers().iter().map(|(name, _)| name.trim());
        self.transport.url().is_some() && !names.any(|it| it.eq_ignore_ascii_case("authorization"))
    }

    /// Whose sign-in it uses, if any.
    pub(super) fn owner(&self) -> Option<&str> {
        match &self.sign_in {
            SignInUse::Of(owner) if self.can_sign_in() => Some(owner),
            _ => None,
        }
    }

    /// Safe to paste into a shell, whatever the name.
    pub(super) fn login_command(&self) -> String {
        let name = &self.name;
        let dashes = if name.starts_with('-') { "-- " } else { "" };
        match name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            true => format!("gitagent mcp login {dashes}{name}"),
            false => format!("gitagent mcp login {dashes}'{}'", name.replace('\'', r"'\''")),
        }
    }
}

impl Transport {
    pub(super) fn headers(&self) -> &[(String, String)] {
        match self {
            Self::Stdio { .. } => &[],
            Self::Remote { headers, .. } => headers,
        }
    }

    pub(super) fn url(&self) -> Option<&str> {
        match self {
            Self::Stdio { .. } => None,
            Self::Remote { url, .. } => Some(url),
        }
    }
}

pub(super) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "`url` must be an http:// or https:// address".into())
}
