//! Script hooks: `hooks/hooks.yaml` and a plugin's `provides.hooks`.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use strum::VariantArray;

use super::findings::{Findings, Severity};
use super::hook_code::{self, CodeFile};
use super::hook_scope::HookScope;
use super::root::Root;
use super::script::{self, Launch};
use crate::files::yaml::{Loose, is_near_key, is_same_key};
use crate::protocol::{HookKind, Result};
use crate::source::path::parent;

const MAX_HOOKS: usize = 200;
const MISPLACED: [&str; 5] =
    ["hooks/hooks.json", "hooks/hook.yaml", "hooks/hook.yml", "hooks.yaml", "hooks.yml"];

#[derive(Debug, Clone)]
pub struct HookEntry {
    pub kind: HookKind,
    /// As written.
    pub script: String,
    pub description: Option<String>,
    /// An error only for a guard, which is kept when it cannot run so that it blocks its calls.
    pub launch: Result<Launch>,
    /// A plugin's folder; an agent's hooks run in the workspace.
    pub cwd: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub fail_open: bool,
    pub origin: String,
    /// It is spelt as Claude Code spells hooks, so it expects that program's input.
    pub is_claude_code: bool,
    pub scope: HookScope,
    pub code: Vec<CodeFile>,
}

/// A `hooks.yaml` that cannot be read is fatal: it may hold a guard.
pub(super) fn discover(root: &Root, findings: &mut Findings) -> Vec<HookEntry> {
    for path in MISPLACED.iter().filter_map(|path| root.find(path).ok()?) {
        let problem = root.problem(&path, "", "is not read, so its hooks never run");
        findings.warn(problem, "Move its content to hooks/hooks.yaml.");
    }
    if let Ok(Some(path)) = root.find(".claude/settings.json")
        && root.yaml(&path).is_ok_and(|settings| !settings["hooks"].is_null())
    {
        let problem = root.problem(&path, "hooks", "its hooks are for Claude Code, and do not run");
        findings.advise(problem, "To have them too, copy them to hooks/hooks.yaml.");
    }
    let Some((path, file)) =
        findings.or_note(Severity::Fatal, root.yaml_at("hooks/hooks")).flatten()
    else {
        return Vec::new();
    };
    let mut reader = Reader::new(root, &path, [parent(&path), ""], findings);
    match &file {
        Value::Object(keys) => {
            reader.events(file.field(&["hooks"]));
            // Events may also be top-level keys, beside keys such as `version`.
            for (name, entries) in keys.iter().filter(|(name, _)| !is_same_key(name, "hooks")) {
                if HookKind::parse(name).is_some() || entries.is_array() || entries.is_object() {
                    reader.event(name, entries);
                }
            }
        }
        other => reader.events(other),
    }
    reader.hooks
}

pub(super) fn of_plugin(
    root: &Root,
    path: &str,
    events: &Value,
    findings: &mut Findings,
) -> Vec<HookEntry> {
    let mut reader = Reader::new(root, path, ["", "hooks"], findings);
    reader.cwd = Some(root.dir.clone());
    reader.events(events);
    reader.hooks
}

struct Reader<'a> {
    root: &'a Root,
    path: &'a str,
    bases: [&'a str; 2],
    cwd: Option<PathBuf>,
    findings: &'a mut Findings,
    hooks: Vec<HookEntry>,
    /// How many entries have been read, including skipped ones.
    entries: usize,
}

impl<'a> Reader<'a> {
    fn new(root: &'a Root, path: &'a str, bases: [&'a str; 2], findings: &'a mut Findings) -> Self {
        Self { root, path, bases, cwd: None, findings, hooks: Vec::new(), entries: 0 }
    }

    fn note(&mut self, severity: Severity, needle: &str, cause: String, fix: impl Into<String>) {
        self.findings.add(severity, self.root.problem(self.path, needle, cause), fix);
    }

    fn events(&mut self, events: &Value) {
        if let Some(events) = events.as_object() {
            return events.iter().for_each(|(name, entries)| self.event(name, entries));
        }
        for entry in events.items() {
            let Some(name) = entry.field(&["event"]).text() else {
                let fix =
                    "Write `pre_tool_use:` under `hooks:`, and `- script: guard.sh` under that.";
                let cause = "`hooks` is not a map of events".into();
                return self.note(Severity::Fatal, "hooks", cause, fix);
            };
            self.event(&name, entry);
        }
    }

    fn event(&mut self, name: &str, entries: &Value) {
        let Some(kind) = HookKind::parse(name) else {
            let known = Vec::from_iter(HookKind::VARIANTS.iter().map(|it| it.name())).join(", ");
            let may_guard = is_near_key(name, "pre_tool_use") || is_near_key(name, "hooks");
            let severity = if may_guard { Severity::Fatal } else { Severity::Error };
            let cause = format!("there is no event `{name}`, so its hooks never run");
            return self.note(severity, name, cause, format!("Use one of {known}."));
        };
        let is_claude_code = kind.claude_code_name() == Some(name);
        for entry in entries.items().iter().filter(|entry| !entry.is_null()) {
            match entry.field(&["hooks"]) {
                Value::Null => self.entry(kind, entry, entry, is_claude_code),
                nested => {
                    let is_claude_code = kind.claude_code_name().is_some();
                    for inner in nested.items() {
                        self.entry(kind, inner, entry, is_claude_code);
                    }
                }
            }
        }
    }

    /// `group` is the map that has the entry's `matcher` and `applies_to`.
    fn entry(&mut self, kind: HookKind, entry: &Value, group: &Value, is_claude_code: bool) {
        self.entries += 1;
        if self.entries > MAX_HOOKS {
            // One of the rest may be a guard.
            if self.entries == MAX_HOOKS + 1 {
                let cause = format!("there are more hooks than the limit of {MAX_HOOKS}");
                self.note(Severity::Fatal, "", cause, "Let one script do the work of several.");
            }
            return;
        }
        let written = entry.field(&["script", "path"]).text().or(entry.text());
        let command = entry.field(&["command"]).text().map(|command| {
            // With `args`, no shell is meant to split the words.
            let args = entry.field(&["args"]).texts();
            let quoted =
                |word: &String| format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""));
            let words: Vec<_> = std::iter::once(&command).chain(&args).map(quoted).collect();
            if args.is_empty() { command } else { words.join(" ") }
        });
        let from_file = |written: &str| {
            Launch::script(self.root, &self.bases, written, entry.field(&["runtime"]).text())
        };
        // A plain word that names no file is a command for the shell, such as `true`.
        let is_for_shell = |line: &str| {
            line.contains([' ', '$', '"'])
                || (!line.contains(['/', '\\', '.']) && from_file(line).is_err())
        };
        let mut cwd = self.cwd.clone();
        let launch = match (&written, &command) {
            (Some(written), _) => from_file(written),
            // Paths in the command are relative to the folder that defines the hook.
            (None, Some(line)) if is_for_shell(line) => {
                let mut line = line.clone();
                match self.root.is_own() {
                    true => line = hook_code::with_absolute_paths(self.root, &line),
                    false => cwd = Some(self.root.dir.clone()),
                }
                Ok(Launch::program(vec!["sh".into(), "-c".into(), line]))
            }
            (None, Some(written)) => from_file(written),
            (None, None) => Err("a hook names no `script`".into()),
        };
        let script = written.or(command).unwrap_or_default();
        let fail_open = entry.field(&["fail_open"]).flag().unwrap_or(false);
        if let Err(cause) = &launch {
            let is_guard = kind == HookKind::PreToolUse && !fail_open;
            let effect =
                if is_guard { "it blocks the calls that it guards" } else { "it is skipped" };
            let needle = if script.is_empty() { kind.name() } else { &script };
            let fix = "Name a script that exists, from the hooks folder.";
            self.note(Severity::Error, needle, format!("{cause}, so {effect}"), fix);
            if !is_guard {
                return;
            }
        }
        let locate = |needle: &str| self.root.problem(self.path, needle, "");
        let scope = HookScope::read(group, !is_claude_code, locate, self.findings);
        let code = match &launch {
            Ok(Launch { argv, script: Some(_) }) => {
                argv.last().map(|file| hook_code::of_script(self.root, file)).unwrap_or_default()
            }
            Ok(_) => hook_code::of_line(self.root, &script),
            Err(_) => Vec::new(),
        };
        let hook = HookEntry {
            kind,
            script,
            description: entry.field(&["description"]).text(),
            launch,
            cwd,
            timeout: script::timeout(entry),
            fail_open,
            origin: self.root.origin.clone(),
            is_claude_code,
            scope: if kind.is_about_a_call() { scope } else { scope.unchecked() },
            code,
        };
        self.check_spelling(&hook, entry);
        self.hooks.push(hook);
    }

    /// Warns where a hook that was written for Claude Code will not get what it expects.
    fn check_spelling(&mut self, hook: &HookEntry, entry: &Value) {
        if !entry.field(&["if"]).is_null() {
            let cause = "`if` has no effect, so the hook runs for every call that it matches";
            self.note(Severity::Warning, "if", cause.into(), "Test the condition in the script.");
        }
        let scripts = hook.code.iter().map(|file| String::from_utf8_lossy(&file.bytes));
        let mut texts = scripts.chain([hook.script.as_str().into()]);
        if let Some(name) = hook.kind.claude_code_name().filter(|_| !hook.is_claude_code)
            && texts.any(|text| text.contains("tool_input"))
        {
            let (script, own_name) = (&hook.script, hook.kind.name());
            let cause = format!(
                "{script} reads `tool_input`, which is only sent if the event is spelt `{name}`"
            );
            self.note(Severity::Warning, script, cause, format!("Write `{own_name}` as `{name}`."));
        }
    }
}
