//! A project's slash commands: the prompts in `.claude/commands/`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Findings;
use super::root::Root;
use crate::files::text;
use crate::files::yaml::{Loose, frontmatter::Markdown};
use crate::protocol::{MAX_MESSAGE_BYTES, Result, bail};
use crate::source::path::{file_name, stem};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:ARGUMENTS\[([0-9]+)\]|ARGUMENTS|([0-9]+))").expect("the pattern is fixed")
});
static ARGUMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""([^"]*)"|'([^']*)'|(\S+)"#).expect("the pattern is fixed"));

#[derive(Debug, Clone)]
pub struct ProjectCommand {
    /// Without the slash.
    pub name: String,
    pub description: String,
    pub file: String,
    template: String,
}

pub(super) fn read(root: &Root, path: &str, findings: &mut Findings) -> Option<ProjectCommand> {
    let name = stem(file_name(path), &["md"])?.to_lowercase();
    let (_, text) = root.text(path, findings).filter(|_| name != "readme")?;
    let markdown = Markdown::split(&text);
    // A hint such as `argument-hint: [file] [line]` is common and is not YAML. Only the description
    // is taken from there, so the command works without it.
    let description = markdown.fields().unwrap_or_default().field(&["description"]).text();
    let description = description.or_else(|| markdown.first_prose()).unwrap_or_default();
    Some(ProjectCommand {
        name,
        description: text::one_line(&description),
        file: root.show(path),
        template: markdown.body.trim().to_owned(),
    })
}

impl ProjectCommand {
    /// What follows the command, if `line` starts with it.
    pub fn arguments_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let line = line.trim().strip_prefix('/')?;
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        (name.to_lowercase() == self.name).then(|| rest.trim())
    }

    /// The prompt for these arguments. Claude Code counts them from 0, and used to count from 1. A
    /// placeholder with no argument stays, so the arguments are also added whole unless all were used.
    pub fn expand(&self, arguments: &str) -> Result<String> {
        if PLACEHOLDER.find_iter(&self.template).count() * arguments.len() > MAX_MESSAGE_BYTES {
            bail!(Usage, "/{} would be past the size limit of a prompt", self.name);
        }
        let words = ARGUMENT.captures_iter(arguments);
        let words: Vec<_> = words.filter_map(|it| it.iter().skip(1).flatten().next()).collect();
        let first = usize::from(!self.template.contains("$0"));
        let mut used = vec![false; words.len()];
        let prompt = PLACEHOLDER.replace_all(&self.template, |found: &Captures| {
            let index = match (found.get(1), found.get(2)) {
                (Some(index), _) => index.as_str().parse::<usize>().ok(),
                (_, Some(short)) => {
                    short.as_str().parse::<usize>().ok().and_then(|it| it.checked_sub(first))
                }
                _ => {
                    used.fill(true);
                    return arguments.to_owned();
                }
            };
            let Some(index) = index.filter(|it| *it < words.len()) else { return found[0].into() };
            used[index] = true;
            words[index].as_str().to_owned()
        });
        let rest = used.contains(&false).then(|| format!("\n\nArguments: {arguments}"));
        Ok(prompt.into_owned() + &rest.unwrap_or_default())
    }
}
