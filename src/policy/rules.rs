//! Permission rules, and whether one matches a tool, a command or a file.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use url::Url;

use crate::env::Env;
use crate::files::{self, os};
use crate::git::config::repository_top;
use crate::protocol::{Permissions, Result, covers_tool, matches_pattern, split_rule};

/// The tools that one rule about files speaks for.
pub(super) const READING: [&str; 1] = ["read"];
pub(super) const WRITING: [&str; 2] = ["write", "edit"];

#[derive(Debug, Default, Clone)]
pub(super) struct Rules {
    pub allow: RuleList,
    pub ask: RuleList,
    pub deny: RuleList,
}

#[derive(Debug, Default, Clone)]
pub(super) struct RuleList(Vec<Rule>);

#[derive(Debug, Clone)]
struct Rule {
    written: String,
    tool: String,
    /// With single spaces.
    argument: Option<String>,
    /// The argument as whole paths.
    paths: GlobSet,
}

impl Rules {
    /// Paths count from `workspace`, and in a limit also from the folders above it in its repository.
    pub fn new(permissions: &Permissions, workspace: &Path, env: &Env) -> Result<Self> {
        let list = |rules: &[String], restricts| {
            let rules = rules.iter().map(|rule| Rule::new(rule, restricts, workspace, env));
            rules.collect::<Result<_, _>>().map(RuleList)
        };
        let Permissions { allow, ask, deny, .. } = permissions;
        Ok(Self { allow: list(allow, false)?, ask: list(ask, true)?, deny: list(deny, true)? })
    }
}

impl Rule {
    /// A rule that `restricts` errs on the side of matching.
    fn new(written: &str, restricts: bool, workspace: &Path, env: &Env) -> Result<Self> {
        let (tool, argument) = split_rule(written)?;
        let mut paths = GlobSetBuilder::new();
        let is_about_files = READING.iter().chain(&WRITING).any(|it| covers_tool(tool, it));
        let of_files = argument.iter().filter(|_| is_about_files);
        for pattern in of_files.flat_map(|it| path_patterns(it, restricts, workspace, env)) {
            let mut glob = GlobBuilder::new(&pattern);
            let glob = glob.literal_separator(true).case_insensitive(restricts).build();
            paths.add(glob.map_err(|error| {
                format!("the rule \"{written}\" has a bad pattern: {}", error.kind())
            })?);
        }
        let paths = paths.build().map_err(|it| format!("the rule \"{written}\": {}", it.kind()))?;
        let argument = argument.map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "));
        Ok(Self { written: written.into(), tool: tool.into(), argument, paths })
    }
}

/// As in `.gitignore`: a name with no slash matches at any depth, and a folder covers all in it.
fn path_patterns(written: &str, restricts: bool, workspace: &Path, env: &Env) -> Vec<String> {
    let written = written.trim_end_matches('/');
    let anywhere = if written.contains('/') || written == "~" { "" } else { "**/" };
    let whole = env.resolve(Path::new(""), format!("{anywhere}{written}"));
    let has_glob = |part: &&std::ffi::OsStr| part.to_string_lossy().contains(['*', '?', '[', '{']);
    let fixed: PathBuf = whole.iter().take_while(|part| !has_glob(part)).collect();
    let rest: Vec<_> =
        whole.iter().skip(fixed.iter().count()).map(|it| it.to_string_lossy()).collect();
    let workspace = files::real_path(workspace);
    // A limit that was written for a repository must hold in each of its folders.
    let top = repository_top(&workspace).filter(|_| restricts).unwrap_or(&workspace);
    let bases = workspace.ancestors().take_while(|base| base.starts_with(top));
    let mut starts: Vec<_> = bases.map(|base| env.folder(Some(&base.join(&fixed)))).collect();
    // An allow rule does not follow a link in the workspace, which a command could have made.
    if restricts || fixed.is_absolute() {
        starts.extend(starts.clone().iter().map(|start| files::real_path(start)));
    }
    let patterns = starts.iter().map(|start| {
        let start = globset::escape(os::slashed(start).trim_end_matches('/'));
        rest.iter().fold(start, |pattern, part| pattern + "/" + part)
    });
    patterns.flat_map(|pattern| [format!("{pattern}/**"), pattern]).collect()
}

impl RuleList {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn written(&self) -> Vec<String> {
        self.0.iter().map(|rule| rule.written.clone()).collect()
    }

    fn find(&self, tools: &[&str], matches: impl Fn(&Rule) -> bool) -> Option<&str> {
        let is_for = |rule: &Rule| tools.iter().any(|tool| covers_tool(&rule.tool, tool));
        self.0.iter().find(|rule| is_for(rule) && matches(rule)).map(|rule| rule.written.as_str())
    }

    /// Any rule that judges the arguments of one of these tools.
    pub fn about(&self, tools: &[&str]) -> Option<&str> {
        self.find(tools, |rule| rule.argument.is_some())
    }

    pub fn for_tool(&self, tool: &str) -> Option<&str> {
        self.find(&[tool], |rule| rule.argument.is_none())
    }

    /// A closing ` *` also matches no arguments. Claude Code writes it as `:*`.
    pub fn for_command(&self, line: &str) -> Option<&str> {
        self.find(&["cli"], |rule| {
            let Some(pattern) = &rule.argument else { return false };
            match pattern.strip_suffix(" *").or(pattern.strip_suffix(":*")) {
                Some(start) => {
                    matches_pattern(start, line) || matches_pattern(&format!("{start} *"), line)
                }
                None => matches_pattern(pattern, line),
            }
        })
    }

    /// A rule names a host, with or without a port. One that `restricts` covers its subdomains too.
    pub fn for_url(&self, url: &Url, restricts: bool) -> Option<&str> {
        let host = url.host_str()?.trim_end_matches('.');
        let with_port = format!("{host}:{}", url.port_or_known_default()?);
        self.find(&["web_fetch"], |rule| {
            let Some(pattern) = rule.argument.as_deref().map(str::to_lowercase) else {
                return false;
            };
            let pattern = pattern.strip_prefix("domain:").unwrap_or(&pattern);
            [host, &with_port].iter().any(|name| {
                matches_pattern(pattern, name)
                    || (restricts && matches_pattern(&format!("*.{pattern}"), name))
            })
        })
    }

    /// `path` is whole.
    pub fn for_path(&self, tools: &[&str], path: &Path) -> Option<&str> {
        self.find(tools, |rule| rule.paths.is_match(path))
    }
}
