//! What a call would do, in the terms of permission rules.

use std::cell::{LazyCell, OnceCell};
use std::path::{Path, PathBuf};

use globset::Glob;
use url::Url;

use super::commands::{
    is_read_only, possible_lines, prints_tracked_files, runs_its_input, searches_folders,
};
use super::protected::{self, Target};
use super::rules::{READING, RuleList, WRITING};
use super::shell::{Command, Script, Word};
use crate::files;
use crate::git;
use crate::protocol::Object;
use crate::workspace::Workspace;

/// How many names are looked at for each part of a pattern in a command.
const MAX_EXPANDED: usize = 10_000;

pub(super) struct Action<'a> {
    tool: &'a str,
    /// The command, the path or the URL.
    subject: Option<&'a str>,
    /// Parsed at first use, since there may be no rule or mode that needs it.
    script: OnceCell<Script>,
    workspace: &'a Workspace,
}

/// Whether a call of `cli` with these arguments is known to change nothing.
pub fn is_read_only_command(args: &Object, workspace: &Workspace) -> bool {
    Action::new("cli", args, workspace).only_reads()
}

impl<'a> Action<'a> {
    pub fn new(tool: &'a str, args: &'a Object, workspace: &'a Workspace) -> Self {
        let key = match tool {
            "cli" => "command",
            "web_fetch" => "url",
            "read" | "write" | "edit" | "grep" | "glob" => "path",
            _ => "",
        };
        let subject = args.get(key).and_then(|value| value.as_str()).filter(|_| !key.is_empty());
        Self { tool, subject, script: OnceCell::new(), workspace }
    }

    fn script(&self) -> Option<&Script> {
        let command = self.subject.filter(|_| self.is_command())?;
        Some(self.script.get_or_init(|| Script::parse(command)))
    }

    /// What "always" allows, written like a rule. It is compared as text, with no wildcards.
    pub fn grant(&self) -> String {
        match (self.subject, self.script()) {
            _ if let Some(url) = self.url() => {
                format!("web_fetch({})", url.origin().ascii_serialization())
            }
            (Some(command), Some(_)) => format!("cli({})", command.trim()),
            (Some(path), None) if WRITING.contains(&self.tool) => {
                format!("write({})", self.workspace.identify(path))
            }
            (Some(path), None) => format!("{}({})", self.tool, self.workspace.identify(path)),
            (None, _) => self.tool.to_owned(),
        }
    }

    pub fn is_fetch(&self) -> bool {
        self.tool == "web_fetch"
    }

    fn url(&self) -> Option<Url> {
        Url::parse(self.subject.filter(|_| self.is_fetch())?.trim()).ok()
    }

    pub fn is_command(&self) -> bool {
        self.tool == "cli" && self.subject.is_some()
    }

    /// A command that is known to change nothing.
    pub fn only_reads(&self) -> bool {
        self.script().is_some_and(|script| {
            script.writes.is_empty() && Self::covers(script, &RuleList::default())
        })
    }

    /// A command that some of `rules` are about, and that they cannot judge.
    pub fn is_beyond<'r>(&self, rules: &'r RuleList) -> Option<&'r str> {
        let script = (!rules.is_empty()).then(|| self.script())??;
        let mut programs = script.commands.iter().map(Command::program);
        let has_unknown_program = programs.any(|program| program.contains(['$', '`']));
        let lines = LazyCell::new(|| possible_lines(script));
        let of_commands = rules
            .about(&["cli"])
            .filter(|_| script.is_unparsed || has_unknown_program || runs_its_input(&lines));
        let of_files = rules.about(&READING);
        of_commands.or_else(|| of_files.filter(|_| searches_folders(&lines))).or_else(|| {
            of_files.filter(|_| prints_tracked_files(&lines))?;
            let tracked = git::tracked_files(&files::real_path(&self.workspace.dir));
            tracked.iter().find_map(|path| rules.for_path(&READING, path))
        })
    }

    /// The first of `rules` that matches any part of the call.
    pub fn first_match<'r>(&self, rules: &'r RuleList) -> Option<&'r str> {
        if rules.is_empty() {
            return None;
        }
        let for_path = |tools: &[&str], path: &Path| {
            self.spellings(path).iter().find_map(|it| rules.for_path(tools, it))
        };
        rules.for_tool(self.tool).or_else(|| {
            if self.is_fetch() {
                return rules.for_url(&self.url()?, true);
            }
            let Some(script) = self.script() else {
                let tools: &[_] = match self.tool {
                    "write" => &WRITING,
                    // Whether an edit succeeds tells what the file holds.
                    "edit" => &["write", "edit", "read"],
                    _ => &READING,
                };
                return for_path(tools, self.subject?.as_ref());
            };
            // A relative path may count from the workspace, or from where a `cd` leads.
            let moves = script.commands.iter().filter(|it| it.program() == "cd");
            let mut folders = vec![PathBuf::new()];
            for word in moves.filter_map(|it| it.words.get(1)).take(16) {
                folders.push(folders[folders.len() - 1].join(&word.text));
            }
            let in_words = |tools: &[&str], words: &mut dyn Iterator<Item = &Word>| {
                rules.about(tools)?;
                // The part after a colon is a path in `git show HEAD:file`.
                let texts = words.flat_map(|Word { text, .. }| {
                    std::iter::once(&**text).chain(text.split_once(':').map(|it| it.1))
                });
                let paths = texts.flat_map(|text| folders.iter().map(move |it| it.join(text)));
                paths.flat_map(|path| self.expand(path)).find_map(|path| for_path(tools, &path))
            };
            let arguments = script.commands.iter().flat_map(|it| it.words.iter().skip(1));
            (possible_lines(script).iter().find_map(|line| rules.for_command(line)))
                .or_else(|| in_words(&WRITING, &mut script.writes.iter()))
                .or_else(|| in_words(&READING, &mut script.reads.iter().chain(arguments)))
        })
    }

    /// Whether `rules` allow every part of the call.
    pub fn is_allowed_by(&self, rules: &RuleList, is_agent: bool) -> bool {
        let may_write =
            |path: &str| rules.for_path(&WRITING, &self.spellings(path.as_ref())[1]).is_some();
        if rules.is_empty() {
            return false;
        }
        match (self.script(), self.subject) {
            _ if rules.for_tool(self.tool).is_some() => true,
            _ if let Some(url) = self.url() => rules.for_url(&url, false).is_some(),
            (Some(script), _) => {
                let is_allowed = |word: &Word| {
                    word.is_literal
                        && !Self::has_moved(script)
                        && (rules.for_tool("write").is_some() || may_write(&word.text))
                        && protected::classify(&word.text, self.workspace, is_agent)
                            != Target::Protected
                };
                Self::covers(script, rules) && script.writes.iter().all(is_allowed)
            }
            (None, Some(path)) => WRITING.contains(&self.tool) && may_write(path),
            (None, None) => false,
        }
    }

    /// Whether each program in the script only reads, or is allowed by a rule.
    fn covers(script: &Script, rules: &RuleList) -> bool {
        let has_moved = Self::has_moved(script);
        let is_covered =
            |it: &Command| is_read_only(it, has_moved) || rules.for_command(&it.line()).is_some();
        !script.is_unparsed && !script.does_more && script.commands.iter().all(is_covered)
    }

    fn has_moved(script: &Script) -> bool {
        script.commands.iter().any(|it| matches!(it.program(), "cd" | "pushd" | "popd"))
    }

    /// `path`, and the files that the shell would put in its place.
    fn expand(&self, path: PathBuf) -> Vec<PathBuf> {
        let is_pattern = |text: &str| text.contains(['*', '?', '[', '{']);
        if !is_pattern(&path.to_string_lossy()) {
            return vec![path];
        }
        let whole = self.workspace.env.resolve(&self.workspace.dir, &path);
        let found = whole.iter().fold(vec![PathBuf::new()], |folders, part| {
            let text = part.to_string_lossy();
            let Some(glob) = Glob::new(&text).ok().filter(|_| is_pattern(&text)) else {
                return folders.into_iter().map(|folder| folder.join(part)).collect();
            };
            let (glob, takes_hidden) = (glob.compile_matcher(), text.starts_with('.'));
            let entries =
                folders.iter().flat_map(|it| it.read_dir().into_iter().flatten().flatten());
            let entries = entries.take(MAX_EXPANDED).filter(|entry| {
                let name = entry.file_name();
                glob.is_match(&name) && (takes_hidden || !name.to_string_lossy().starts_with('.'))
            });
            entries.map(|entry| entry.path()).collect()
        });
        [found, vec![path]].concat()
    }

    /// The whole path as it was written, and with its links resolved.
    fn spellings(&self, path: &Path) -> [PathBuf; 2] {
        let Workspace { dir, env, .. } = self.workspace;
        let path = path.strip_prefix(self.workspace.working_dir()).unwrap_or(path);
        let written = env.resolve(&files::real_path(dir), path);
        [env.folder(Some(&written)), protected::resolve(&written, env)]
    }
}
