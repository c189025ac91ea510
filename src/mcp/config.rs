//! Reads `mcp_servers` and the `mcpServers` option. Nothing is started, and `${VAR}` stays as
//! written, so a [`Server`] shows nothing of the environment.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde_json::Value;

use super::server::{MAX_TIMEOUT, OAuth, Pairs, Server, SignInUse, Transport, parse_url};
use crate::files::yaml::lenient;
use crate::protocol::{Object, Result, bail};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_SERVERS: usize = 100;
const OAUTH_KEYS: [&str; 7] =
    ["clientId", "clientSecret", "clientMetadataUrl", "issuer", "scopes", "callbackPort", "shared"];
const COMMON_KEYS: [&str; 11] = [
    "roots",
    "sandbox",
    "trustHints",
    "name",
    "description",
    "type",
    "transport",
    "enabled",
    "disabled",
    "timeoutMs",
    "callTimeoutMs",
];

#[derive(Debug, Default, PartialEq)]
pub struct Declared {
    pub servers: Vec<Server>,
    pub problems: Vec<EntryProblem>,
    /// The entries that give no server, by name.
    pub unused: Vec<(String, Unused)>,
}

#[derive(Debug, PartialEq)]
pub struct EntryProblem {
    /// Empty if no name tells which entry it is.
    pub name: String,
    /// A whole sentence, which names the entry.
    pub message: String,
    pub fix: &'static str,
}

#[derive(Debug, PartialEq)]
pub enum Unused {
    Disabled,
    Misconfigured(String),
    /// Only a session can tell.
    Untrusted,
}

fn problem(name: &str, message: String, fix: &'static str) -> EntryProblem {
    EntryProblem { name: name.into(), message, fix }
}

/// The servers of a manifest's `mcp_servers` and of the `mcpServers` option, whose entries replace
/// those of the same name. Each is a map, a list or null.
pub fn declared(manifest: &Value, option: &Value) -> Declared {
    let mut problems = Vec::new();
    let mut all = entries(manifest, "mcp_servers", &mut problems);
    let places: HashMap<_, _> = all.iter().zip(0..).map(|((name, _), at)| (*name, at)).collect();
    for (name, entry) in entries(option, "mcpServers", &mut problems) {
        match places.get(name) {
            Some(&place) => all[place] = (name, entry),
            None => all.push((name, entry)),
        }
    }
    let (mut servers, mut unused) = (Vec::new(), Vec::new());
    for (name, entry) in all {
        match Server::read(name, entry, &mut problems) {
            Ok(Some(server)) => servers.push(server),
            Ok(None) => unused.push((name.into(), Unused::Disabled)),
            Err(cause) => {
                let fix = match entry["command"].is_null() && entry["url"].is_null() {
                    true => "Give the server a `command:` with `args:`, or a `url:`.",
                    false => "Correct that field. docs/mcp.md describes each one.",
                };
                problems.push(problem(name, skipped(name, &cause.message), fix));
                unused.push((name.into(), Unused::Misconfigured(cause.message)));
            }
        }
    }
    if let Some(Server { name, .. }) = servers.get(MAX_SERVERS) {
        let message = format!(
            "MCP server {name:?} and those after it are skipped: the limit is {MAX_SERVERS} servers"
        );
        problems.push(problem(name, message, "Remove or disable some servers."));
        servers.truncate(MAX_SERVERS);
    }
    Declared { servers, problems, unused }
}

pub(super) fn skipped(name: &str, cause: &str) -> String {
    format!("MCP server {name:?} is skipped: {cause}")
}

fn entries<'v>(
    all: &'v Value,
    key: &str,
    problems: &mut Vec<EntryProblem>,
) -> Vec<(&'v str, &'v Value)> {
    let written: Vec<_> = match all {
        Value::Null => return Vec::new(),
        Value::Object(map) => map.iter().map(|(name, entry)| (name.as_str(), entry)).collect(),
        Value::Array(list) => {
            list.iter().map(|entry| (entry["name"].as_str().unwrap_or(""), entry)).collect()
        }
        _ => {
            let message = format!("{key} is skipped: it must be a map of names to servers");
            problems.push(problem("", message, "Put each server under a name of its own."));
            return Vec::new();
        }
    };
    let mut seen = HashSet::new();
    let mut named = Vec::new();
    for ((name, entry), number) in written.into_iter().zip(1..) {
        if name.trim().is_empty() {
            let message = format!("Entry {number} of {key} is skipped: it needs a name");
            problems.push(problem("", message, "Give it a name."));
        } else if seen.insert(name) {
            named.push((name, entry));
        } else {
            let message = format!(
                "Entry {number} of {key} is skipped: an earlier one is also named {name:?}"
            );
            problems.push(problem(name, message, "Rename one of them."));
        }
    }
    named
}

impl Server {
    /// `None` for one that is switched off.
    fn read(name: &str, entry: &Value, problems: &mut Vec<EntryProblem>) -> Result<Option<Self>> {
        let fields = Fields(entry.as_object().ok_or("it must be a map with `command` or `url`")?);
        if fields.flag("disabled", false)? || !fields.flag("enabled", true)? {
            return Ok(None);
        }
        let server = Self {
            name: name.to_owned(),
            transport: fields.transport()?,
            timeout: fields.milliseconds("timeoutMs", DEFAULT_TIMEOUT)?,
            call_timeout: fields.milliseconds("callTimeoutMs", DEFAULT_CALL_TIMEOUT)?,
            is_exempt: !fields.flag("sandbox", true)?,
            trusts_hints: fields.flag("trustHints", false)?,
            roots: fields.get("roots").map(|_| fields.words("roots")).transpose()?,
            oauth: fields.oauth()?,
            sign_in: SignInUse::None,
        };
        let (kind, own_keys): (_, &[&str]) = match server.transport {
            Transport::Stdio { .. } => ("stdio", &["command", "args", "env", "cwd"]),
            Transport::Remote { is_sse: false, .. } => ("http", &["url", "headers", "oauth"]),
            Transport::Remote { is_sse: true, .. } => ("sse", &["url", "headers", "oauth"]),
        };
        let is_known = |key: &&String| COMMON_KEYS.iter().chain(own_keys).any(|known| known == key);
        for key in fields.0.keys().filter(|key| !is_known(key) && fields.get(key).is_some()) {
            let message =
                format!("MCP server {name:?} has `{key}`, which means nothing for {kind}");
            problems.push(problem(name, message, "Remove that field, or correct its name."));
        }
        if server.transport.url().is_some()
            && !server.can_sign_in()
            && fields.get("oauth").is_some()
        {
            let message = format!(
                "MCP server {name:?} has an Authorization header, so its `oauth` is not used"
            );
            problems.push(problem(name, message, "Remove the header or `oauth`."));
        }
        Ok(Some(server))
    }
}

/// No message quotes a value, which may be a key.
struct Fields<'v>(&'v Object);

impl Fields<'_> {
    /// A key with no value counts as absent.
    fn get(&self, key: &str) -> Option<&Value> {
        let is_blank = |value: &Value| value.as_str().is_some_and(|text| text.trim().is_empty());
        self.0.get(key).filter(|value| !value.is_null() && !is_blank(value))
    }

    fn transport(&self) -> Result<Transport> {
        let written = self.text("type")?.or(self.text("transport")?);
        let kind = match (&written, self.get("command"), self.get("url")) {
            (Some(kind), ..) => kind.to_ascii_lowercase().replace(['-', '_'], ""),
            (None, Some(_), _) => "stdio".into(),
            (None, None, Some(_)) => "http".into(),
            (None, None, None) => bail!("it needs `command` or `url`"),
        };
        match kind.as_str() {
            "stdio" => {
                let mut words = self.words("command")?.into_iter();
                Ok(Transport::Stdio {
                    command: words.next().ok_or("it needs `command`")?.trim().to_owned(),
                    args: words.chain(self.words("args")?).collect(),
                    env: self.pairs("env")?,
                    cwd: self.text("cwd")?,
                })
            }
            "http" | "streamablehttp" | "sse" => {
                let (url, headers) = (self.url()?, self.pairs("headers")?);
                Ok(Transport::Remote { url, headers, is_sse: kind == "sse" })
            }
            _ => Err("`type` must be stdio, http or sse".into()),
        }
    }

    fn oauth(&self) -> Result<OAuth> {
        let Some(written) = self.get("oauth") else { return Ok(OAuth::default()) };
        let fields = Fields(written.as_object().ok_or("`oauth` must be a map")?);
        if let Some(key) = fields.0.keys().find(|key| !OAUTH_KEYS.contains(&key.as_str())) {
            bail!("`oauth` has `{key}`, and its keys are {}", OAUTH_KEYS.join(", "));
        }
        let port = fields.text("callbackPort")?.map_or(Ok(0), |port| port.parse());
        let scopes = fields.words("scopes")?;
        let oauth = OAuth {
            client_id: fields.text("clientId")?,
            client_secret: fields.text("clientSecret")?,
            client_metadata_url: fields.text("clientMetadataUrl")?,
            issuer: fields.text("issuer")?,
            scopes: scopes.iter().flat_map(|it| it.split_whitespace()).map(Into::into).collect(),
            callback_port: port.map_err(|_| "`callbackPort` must be a port's number")?,
            is_shared: fields.flag("shared", false)?,
        };
        if oauth.client_secret.is_some() && oauth.client_id.is_none() {
            bail!("`clientSecret` needs `clientId`");
        }
        if oauth.client_metadata_url.as_ref().is_some_and(|url| !url.starts_with("https://")) {
            bail!("`clientMetadataUrl` must be an https:// address");
        }
        Ok(oauth)
    }

    fn url(&self) -> Result<String> {
        let url = self.text("url")?.ok_or("it needs `url`")?;
        if !url.contains("${") {
            parse_url(&url)?;
        }
        Ok(url)
    }

    fn text(&self, key: &str) -> Result<Option<String>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        Ok(Some(scalar(value).ok_or(format!("`{key}` must be text"))?.trim().to_owned()))
    }

    fn flag(&self, key: &str, default: bool) -> Result<bool> {
        let flag = self.text(key)?.map_or(Some(default), |text| lenient::truth(&text));
        flag.ok_or(format!("`{key}` must be true or false").into())
    }

    fn milliseconds(&self, key: &str, default: Duration) -> Result<Duration> {
        let Some(value) = self.get(key) else { return Ok(default) };
        let number = scalar(value).and_then(|text| text.trim().parse::<f64>().ok());
        let expected = format!("`{key}` must be a number of milliseconds above 0");
        let number = number.filter(|number| *number > 0.0).ok_or(expected)?;
        Ok(Duration::from_millis(number.ceil() as u64).min(MAX_TIMEOUT))
    }

    /// A lone value is a list of one.
    fn words(&self, key: &str) -> Result<Vec<String>> {
        let words = match self.get(key) {
            None => Some(Vec::new()),
            Some(Value::Array(items)) => items.iter().map(scalar).collect(),
            Some(value) => scalar(value).map(|word| vec![word]),
        };
        words.ok_or(format!("`{key}` must be text or a list of texts").into())
    }

    fn pairs(&self, key: &str) -> Result<Pairs> {
        let Some(value) = self.get(key) else { return Ok(Vec::new()) };
        let map = value.as_object().ok_or(format!("`{key}` must be a map of names to values"))?;
        let pair = |(name, value): (&String, &Value)| {
            let text = scalar(value).ok_or(format!("{name:?} in `{key}` must be text"))?;
            Ok((name.clone(), text))
        };
        map.iter().filter(|(_, value)| !value.is_null()).map(pair).collect()
    }
}

/// Also accepts numbers and booleans, since YAML parses an unquoted `8080` or `true` as those.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
