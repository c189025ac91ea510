//! Reads one entry of a case's `assert`. The names are promptfoo's, where it has one.

use fancy_regex::Regex;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::keys::check_keys;
use super::trajectory::Trajectory;
use crate::files::yaml::{Loose, is_near_key};
use crate::files::{self, text};
use crate::protocol::{Result, bail};
use crate::tools::Schema;

/// `not-` may stand before each. Those before `file` also take `file-` or `memory-`.
pub const ASSERTION_TYPES: [&str; 24] = [
    "equals",
    "contains",
    "icontains",
    "contains-all",
    "icontains-all",
    "contains-any",
    "icontains-any",
    "starts-with",
    "regex",
    "is-json",
    "llm-rubric",
    "file",
    "file-exists",
    "memory",
    "command",
    "cost",
    "latency",
    "turns",
    "skill-used",
    "trajectory:tool-used",
    "trajectory:tool-sequence",
    "trajectory:tool-args-match",
    "trajectory:step-count",
    "trajectory:goal-success",
];
const MAX_LABEL_CHARS: usize = 200;

pub struct Assertion {
    /// Its type, path and value, for a report.
    pub label: String,
    pub is_negated: bool,
    pub check: Check,
}

pub enum Check {
    Text(Target, TextTest),
    /// A judge reads the text.
    Rubric(Target, String),
    /// A judge reads the whole run.
    Goal(String),
    Command(String),
    AtMost(Measure, f64),
    SkillUsed(Vec<String>),
    Trajectory(Trajectory),
}

pub enum Target {
    /// The last one, in a conversation.
    Answer,
    File(String),
    Memory,
}

pub enum TextTest {
    Exists,
    Equals(Value),
    Contains { parts: Vec<String>, needs_all: bool, ignores_case: bool },
    StartsWith(String),
    Matches(Box<Regex>),
    IsJson(Option<Schema>),
}

#[derive(Clone, Copy)]
pub enum Measure {
    Cost,
    Latency,
    Turns,
}

impl<'de> Deserialize<'de> for Assertion {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::parse(&Value::deserialize(input)?).map_err(de::Error::custom)
    }
}

impl Assertion {
    pub(super) fn parse(written: &Value) -> Result<Self> {
        check_keys(written, &["type", "value", "path", "threshold"])?;
        let name =
            written.field(&["type"]).text().ok_or("expected a map with `type` and `value`")?;
        let name = name.to_lowercase().replace('_', "-");
        let kind = name.strip_prefix("not-").unwrap_or(&name);
        let (value, threshold) = (written.field(&["value"]), written.field(&["threshold"]));
        let path = written.field(&["path"]).text();
        let is_limit = matches!(kind, "cost" | "latency" | "turns");
        if !threshold.is_null() && (!is_limit || !value.is_null()) {
            bail!("`threshold` is the limit of cost, latency or turns, and has no use here");
        }
        let value = if value.is_null() { threshold } else { value };
        if value.items().iter().filter_map(Value::as_str).any(|it| it.starts_with("file://")) {
            bail!("`value` is not loaded from a file, so write the text itself, or use a regex");
        }
        let limit = |measure| {
            let limit = value.number().filter(|limit| *limit >= 0.0);
            limit
                .map(|it| Check::AtMost(measure, it))
                .ok_or(format!("{kind} needs a number as its `threshold`"))
        };
        let check = match kind {
            "cost" => limit(Measure::Cost)?,
            "latency" => limit(Measure::Latency)?,
            "turns" => limit(Measure::Turns)?,
            "command" => Check::Command(one_text(kind, value)?),
            "skill-used" => Check::SkillUsed(texts(kind, inner(value, &["name", "pattern"])?)?),
            "trajectory:goal-success" => Check::Goal(one_text(kind, inner(value, &["goal"])?)?),
            _ => match Trajectory::parse(kind, value)? {
                Some(trajectory) => Check::Trajectory(trajectory),
                None => about_text(kind, value, path.as_deref())?,
            },
        };
        let is_about_file =
            matches!(check, Check::Text(Target::File(_), _) | Check::Rubric(Target::File(_), _));
        if path.is_some() && !is_about_file {
            bail!("`path` has no use with {kind}");
        }
        let parts = [Some(name.clone()), path, (!value.is_null()).then(|| value.to_string())];
        let label = shorten(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "));
        Ok(Self { label, is_negated: kind != name, check })
    }

    /// The texts that a run must produce to pass.
    pub fn expected_texts(&self) -> Vec<String> {
        let Check::Text(_, test) = &self.check else { return Vec::new() };
        match test {
            _ if self.is_negated => Vec::new(),
            TextTest::Equals(value) => vec![value.text().unwrap_or_else(|| value.to_string())],
            TextTest::Contains { parts, .. } => parts.clone(),
            TextTest::StartsWith(text) => vec![text.clone()],
            TextTest::Matches(regex) => {
                let literals = regex.as_str().split(|c| r"\^$.|?*+()[]{}".contains(c));
                literals.map(str::to_owned).collect()
            }
            TextTest::Exists | TextTest::IsJson(_) => Vec::new(),
        }
    }
}

fn about_text(kind: &str, value: &Value, path: Option<&str>) -> Result<Check> {
    let file = |path: Option<&str>| {
        let path = path.ok_or(format!("{kind} needs a `path`"))?;
        let inside = files::contained(path).map(Target::File);
        inside.ok_or(format!("\"{path}\" is not a path inside the workspace"))
    };
    let (target, test) = match kind {
        "file" | "file-exists" if path.is_none() || value.is_null() => {
            return Ok(Check::Text(file(path.or(value.as_str()))?, TextTest::Exists));
        }
        "file-exists" => {
            bail!("file-exists takes a `path` alone; to test the text, use file-contains")
        }
        "file" => (file(path)?, "contains"),
        "memory" => (Target::Memory, "contains"),
        _ if let Some(test) = kind.strip_prefix("file-") => (file(path)?, test),
        _ if let Some(test) = kind.strip_prefix("memory-") => (Target::Memory, test),
        _ if path.is_some() => (file(path)?, kind),
        _ => (Target::Answer, kind),
    };
    let contains = |parts, needs_all| TextTest::Contains {
        parts,
        needs_all,
        ignores_case: test.starts_with('i'),
    };
    let test = match test {
        "llm-rubric" => return Ok(Check::Rubric(target, one_text(kind, value)?)),
        "equals" if value.is_null() => TextTest::Equals("".into()),
        "equals" => TextTest::Equals(value.clone()),
        "contains" | "icontains" => contains(vec![one_text(kind, value)?], true),
        "contains-all" | "icontains-all" => contains(parts(kind, value)?, true),
        "contains-any" | "icontains-any" => contains(parts(kind, value)?, false),
        "starts-with" => TextTest::StartsWith(one_text(kind, value)?),
        "regex" => {
            let regex = Regex::new(&with_inline_flags(one_text(kind, value)?));
            TextTest::Matches(
                regex.map_err(|error| format!("the regex is not valid: {error}"))?.into(),
            )
        }
        "is-json" if value.is_null() => TextTest::IsJson(None),
        "is-json" => {
            let schema =
                Schema::new(value).map_err(|error| format!("the schema is not valid: {error}"))?;
            TextTest::IsJson(Some(schema))
        }
        _ => return Err(unknown(kind).into()),
    };
    Ok(Check::Text(target, test))
}

fn unknown(kind: &str) -> String {
    let is_meant = |known: &String| {
        is_near_key(kind, known) || known.strip_prefix("trajectory:") == Some(kind)
    };
    let prefix = ["file-", "memory-"].into_iter().find(|prefix| kind.starts_with(prefix));
    let of_text = ASSERTION_TYPES.into_iter().take_while(|test| *test != "file");
    let prefixed = of_text.filter_map(|test| Some([prefix?, test].concat()));
    let near = ASSERTION_TYPES.map(String::from).into_iter().chain(prefixed).filter(is_meant);
    match near.min_by_key(|known| strsim::osa_distance(kind, known)) {
        Some(meant) => format!("there is no type \"{kind}\"; did you mean {meant}?"),
        None => format!(
            "there is no type \"{kind}\". The types are: {}. Any can follow not-, and those that \
             check text can follow file- or memory-",
            ASSERTION_TYPES.join(", ")
        ),
    }
}

/// The value itself, or what a map has under one of `keys`.
fn inner<'v>(value: &'v Value, keys: &[&str]) -> Result<&'v Value> {
    check_keys(value, keys).map(|()| if value.is_object() { value.field(keys) } else { value })
}

/// Spaces at its ends count, but not the newline that ends a YAML block.
fn one_text(kind: &str, value: &Value) -> Result<String> {
    let text =
        value.as_str().map(|it| it.trim_end_matches('\n').to_owned()).or_else(|| value.text());
    text.filter(|it| !it.is_empty())
        .ok_or_else(|| format!("{kind} needs a text as its `value`").into())
}

fn texts(kind: &str, value: &Value) -> Result<Vec<String>> {
    if value.items().is_empty() {
        bail!("{kind} needs a `value`");
    }
    value.items().iter().map(|item| one_text(kind, item)).collect()
}

/// As in promptfoo, one text stands for those between its commas.
fn parts(kind: &str, value: &Value) -> Result<Vec<String>> {
    match value.as_str().filter(|text| text.contains(',')) {
        Some(text) => {
            texts(kind, &text.split(',').map(str::trim).filter(|it| !it.is_empty()).collect())
        }
        None => texts(kind, value),
    }
}

/// JavaScript's `/text/i` as `(?i)text`. Without flags, the slashes may be those of a path.
fn with_inline_flags(regex: String) -> String {
    let literal = regex.strip_prefix('/').and_then(|rest| rest.rsplit_once('/'));
    match literal {
        Some((body, flags)) if !flags.is_empty() && flags.chars().all(|c| "gimsu".contains(c)) => {
            format!("(?u{}){body}", flags.replace(['g', 'u'], ""))
        }
        _ => regex,
    }
}

/// On one line, and cut to a length that fits a report.
pub fn shorten(whole: &str) -> String {
    let line = text::one_line(text::head(whole, MAX_LABEL_CHARS * 4));
    let head = text::head(&line, MAX_LABEL_CHARS);
    if head.len() < line.len() { format!("{head}…") } else { line }
}
