//! Decides which credentials are sent to a repository's host.

use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::env::Env;
use crate::git::branch::Branch;
use crate::git::{Login, Network, fetch};
use crate::protocol::{ErrorContext, Result, bail};
use crate::source::repository_name;

/// The user name that goes with a token. GitHub asks for this one, and most other hosts take any.
const TOKEN_USER: &str = "x-access-token";
/// A URL's user name of this length, with no password, is taken for a token.
const MIN_TOKEN_CHARS: usize = 20;
const TIMEOUT: Duration = Duration::from_secs(3_600);

pub struct Access {
    /// Without credentials, so that it may be stored and shown.
    pub url: String,
    login: Option<Login>,
    /// The secrets from the options and the URL, whether or not they are used.
    secrets: Vec<String>,
}

impl Access {
    /// `address` is a URL, or a path from the current folder.
    pub fn new(address: &str, token: Option<&str>, env: &Env) -> Result<Self> {
        let address = address.trim();
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        if token.is_some_and(|token| token.contains(char::is_control)) {
            bail!("The git token has a line break or another control character");
        }
        let mut secrets: Vec<_> = token.map(str::to_owned).into_iter().collect();
        let scheme = address.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            let url = fetch::locate(fetch::without_credentials(address), env.cwd(), env)
                .context("The repository cannot be used")?;
            return Ok(Self { url, login: None, secrets });
        }

        // The address is left out of errors, since it may hold a token.
        let invalid = |cause: &str| format!("The repository is not a valid URL: {cause}");
        let mut url = Url::parse(address).map_err(|error| invalid(&error.to_string()))?;
        let decode = |text: &str| {
            (!text.is_empty()).then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
        };
        let (user, password) = (decode(url.username()), url.password().and_then(decode));
        url.set_username("").and(url.set_password(None)).map_err(|()| invalid("no host"))?;
        let user_is_token =
            password.is_none() && user.as_ref().is_some_and(|user| user.len() >= MIN_TOKEN_CHARS);
        secrets.extend(password.clone().or(user.clone().filter(|_| user_is_token)));

        if url.scheme() == "http" && !is_loopback(&url) {
            if !secrets.is_empty() {
                bail!("A token is not sent to {url}: use https");
            }
            return Ok(Self { url: url.into(), login: None, secrets });
        }
        let of_github = env.get("GITHUB_TOKEN").filter(|_| is_github(&url, env));
        let ambient = of_github.or(env.get("GIT_TOKEN")).filter(|_| !user_is_token);
        let password = token.or(password.as_deref()).or(ambient.map(str::trim)).map(str::to_owned);
        let user = match &password {
            Some(_) => user.filter(|_| !user_is_token).or(Some(TOKEN_USER.into())),
            None => user,
        };
        let origin = url.origin().ascii_serialization();
        let login = user.map(|user| Login { origin, user, password });
        Ok(Self { url: url.into(), login, secrets })
    }

    /// The repository's name, fit for a folder.
    pub fn name(&self) -> String {
        repository_name(&self.url).unwrap_or_else(|| "repository".into())
    }

    /// For [`Env::conceal`].
    pub fn secrets(&self) -> impl Iterator<Item = (String, String)> {
        self.secrets.iter().map(|secret| ("GIT_TOKEN".into(), secret.clone()))
    }

    /// The branch `name` of the clone in `dir`.
    pub(super) fn branch<'a>(&'a self, dir: &'a Path, name: &'a str, env: &'a Env) -> Branch<'a> {
        let network = Network::new(dir, env).timeout(TIMEOUT).login(self.login.as_ref());
        let network = network.config("http.lowSpeedLimit", "1").config("http.lowSpeedTime", "120");
        Branch { network, dir, url: &self.url, name, env }
    }

    /// Whether `address` names this repository, but for credentials and a `.git` at its end.
    pub(super) fn is_at(&self, address: &str, env: &Env) -> bool {
        fn plain(url: &str) -> &str {
            url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/')
        }
        Self::new(&fetch::without_credentials(address), None, env)
            .is_ok_and(|other| plain(&other.url) == plain(&self.url))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn is_github(url: &Url, env: &Env) -> bool {
    let hosts = [Some("github.com"), env.get("GH_HOST"), env.get("GITHUB_SERVER_URL")];
    hosts.into_iter().flatten().any(|written| {
        let host = written.split_once("://").map_or(written, |(_, rest)| rest);
        Url::parse(&format!("{}://{host}", url.scheme()))
            .is_ok_and(|it| it.origin() == url.origin())
    })
}
