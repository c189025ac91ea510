//! Which values are secrets. Each function gives them with the names that their masks show.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use percent_encoding::percent_decode_str;

use super::dotenv;

/// Shorter values would match ordinary text.
const MIN_CHARS: usize = 8;
/// From this length on, a plain word or number counts too.
const MIN_PLAIN_CHARS: usize = 12;
/// A user name in a URL that is this long, and has a digit, is taken for a token.
const MIN_TOKEN_USER_CHARS: usize = 20;
const SECRET_WORDS: [&str; 8] =
    ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS"];
/// These count only as whole words: `BYPASS`, `COMPAT` and `TASK` name no secret.
const SHORT_SECRET_WORDS: [&str; 6] = ["PASS", "PWD", "PAT", "SK", "AUTH", "DSN"];
/// `SSH_KEY_PATH` and `AUTH_MODE` describe a secret, and are none themselves.
const DESCRIBING_WORDS: [&str; 15] = [
    "PATH", "FILE", "DIR", "URL", "URI", "NAME", "SOCK", "DOMAIN", "ENDPOINT", "HOST", "MODE",
    "TYPE", "METHOD", "PROVIDER", "REGION",
];

type Found = Vec<(String, String)>;

pub(super) fn in_variable(name: &str, value: &str) -> Found {
    let value = value.trim();
    if is_reference(value) {
        return Vec::new();
    }
    let mut found = Vec::new();
    let password = login(value).and_then(|login| login.password);
    if password.is_some() || (is_distinctive(value) && has_secret_name(name, value)) {
        found.push((name.to_owned(), value.to_owned()));
    }
    // A driver's error may quote the password of a URL by itself.
    let passwords = password.into_iter().flat_map(spellings).filter(|it| is_distinctive(it));
    found.extend(passwords.map(|password| (format!("{name}_PASSWORD"), password)));
    if name.ends_with("_CUSTOM_HEADERS") {
        // One `Name: value` a line. A `.env` file keeps `\n` as it is written.
        let headers = value.lines().flat_map(|line| line.split("\\n"));
        found.extend(headers.flat_map(in_header).map(|value| (name.to_owned(), value)));
    }
    found
}

/// A header or a variable that is written in the settings of a tool or a server.
pub fn in_setting(name: &str, value: &str) -> Found {
    let name = name.to_ascii_uppercase().replace('-', "_");
    if !name.ends_with("AUTHORIZATION") || value.contains('$') {
        return in_variable(&name, value);
    }
    in_model_header(&name, value)
}

/// A header for a model's provider. Gateways give their keys any name, so the value alone decides.
pub fn in_model_header(name: &str, value: &str) -> Found {
    let name = name.to_ascii_uppercase().replace('-', "_");
    in_header(&format!(":{value}")).into_iter().map(|value| (name.clone(), value)).collect()
}

/// `path` tells whether the file is a template.
pub fn in_dotenv(path: &Path, text: &str) -> Found {
    let mut entries = dotenv::parse(text);
    if dotenv::is_template(path) {
        entries.retain(|(_, value)| !is_placeholder(value));
    }
    entries.iter().flat_map(|(name, value)| in_variable(name, value)).collect()
}

/// The logins in one of git's settings. A URL can be in the key, as in `url.<base>.insteadOf`.
pub fn in_git_setting(key: &str, value: &str) -> Found {
    let mut values: Vec<_> = [key, value].into_iter().flat_map(in_remote_url).collect();
    if key.to_ascii_lowercase().ends_with(".extraheader") {
        values.extend(in_header(value));
    }
    values.into_iter().map(|value| ("GIT_LOGIN".to_owned(), value)).collect()
}

fn in_remote_url(url: &str) -> Vec<String> {
    let Some(Login { user, password, authority }) = login(url) else { return Vec::new() };
    let is_token = user.len() >= MIN_TOKEN_USER_CHARS
        && user.contains(|c: char| c.is_ascii_digit())
        && !user.contains(['@', '%']);
    match password {
        Some(password) if is_distinctive(password) => {
            spellings(password).into_iter().chain(is_token.then(|| user.to_owned())).collect()
        }
        _ if is_token => vec![user.to_owned()],
        // A short password is recognised only with its user and host.
        Some(_) => vec![authority.to_owned()],
        None => Vec::new(),
    }
}

fn in_header(header: &str) -> Vec<String> {
    let value = header.split_once(':').map_or("", |(_, value)| value.trim());
    let credentials = match value.split_once(' ') {
        Some((scheme, rest)) if scheme.chars().all(|c| c.is_ascii_alphabetic()) => rest.trim(),
        _ => value,
    };
    // Basic authentication sends `user:password` in base64.
    let decoded = BASE64.decode(credentials).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let password = decoded.and_then(|text| Some(text.split_once(':')?.1.to_owned()));
    [credentials.to_owned()].into_iter().chain(password).filter(|it| is_distinctive(it)).collect()
}

/// Of a URL such as `postgres://user:password@host/db`.
struct Login<'a> {
    user: &'a str,
    password: Option<&'a str>,
    /// `user:password@host`
    authority: &'a str,
}

fn login(url: &str) -> Option<Login<'_>> {
    let authority = url.split_once("://")?.1.split('/').next()?;
    let (login, _) = authority.rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let password = Some(password).filter(|it| !it.is_empty() && !is_reference(it));
    Some(Login { user, password, authority })
}

/// As a URL has it, and decoded.
fn spellings(password: &str) -> [String; 2] {
    [password.to_owned(), percent_decode_str(password).decode_utf8_lossy().into_owned()]
}

/// Whether masking the value leaves ordinary text alone.
fn is_distinctive(value: &str) -> bool {
    let is_word = value.chars().all(char::is_alphabetic)
        && (value.chars().skip(1).all(char::is_lowercase) || value.chars().all(char::is_uppercase));
    let is_number = value.chars().all(|c| c.is_ascii_digit() || c == '.');
    value.chars().count() >= if is_word || is_number { MIN_PLAIN_CHARS } else { MIN_CHARS }
}

/// `${OTHER}` and `$(command)` say where a value comes from, and source code has the same text.
fn is_reference(value: &str) -> bool {
    let Some(rest) = value.strip_prefix('$') else { return false };
    let name = rest.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(rest);
    (rest.starts_with('(') && rest.ends_with(')') && rest.contains(' '))
        || name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}

/// A real key that was left in a template has digits, and `your-key-here` has none.
fn is_placeholder(value: &str) -> bool {
    let secret = login(value).and_then(|login| login.password).unwrap_or(value);
    !secret.contains(|c: char| c.is_ascii_digit())
}

fn has_secret_name(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    if name.starts_with("OTEL_") && name.ends_with("_HEADERS") {
        return true;
    }
    let words: Vec<_> = name.split(['_', '-', '.']).collect();
    let is_secret_word = |word: &&str| {
        SHORT_SECRET_WORDS.contains(word) || SECRET_WORDS.iter().any(|end| word.ends_with(end))
    };
    let only_describes = match words.last() {
        Some(&"CREDENTIALS") => Path::new(value).is_absolute() || value.ends_with(".json"),
        last => last.is_some_and(|word| DESCRIBING_WORDS.contains(word)),
    };
    words.iter().any(is_secret_word) && !only_describes && !name.starts_with("GIT_CONFIG_KEY_")
}
