//! Script hooks: `hooks/hooks.yaml` and a plugin's `provides.hooks`.

use std::path::PathBuf;
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::findings::{Findings, Severity};
use super::root::Root;
use super::script::{self, Launch};
use crate::files::yaml::{Loose, is_near_key, is_same_key};
use crate::protocol::{HookKind, covers_tool, tool_spellings};

const MAX_HOOKS: usize = 200;
const MAX_MATCHER_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct HookEntry {
    pub kind: HookKind,
    /// As written.
    pub script: String,
    pub description: Option<String>,
    /// Only a guard is kept when it cannot run, so that it can block.
    pub launch: Result<Launch, String>,
    /// A plugin's folder; an agent's hooks run in the workspace.
    pub cwd: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub fail_open: bool,
    pub origin: String,
    applies_to: Vec<String>,
    matcher: Option<Regex>,
}

impl HookEntry {
    pub fn applies_to(&self, tool: &str) -> bool {
        let matches = |matcher: &Regex| tool_spellings(tool).any(|name| matcher.is_match(name));
        let is_listed = self.applies_to.iter().any(|name| name == "*" || covers_tool(name, tool));
        (self.applies_to.is_empty() || is_listed) && self.matcher.as_ref().is_none_or(matches)
    }
}

/// A `hooks.yaml` that cannot be read is fatal: it may hold a guard.
pub(super) fn discover(root: &Root, findings: &mut Findings) -> Vec<HookEntry> {
    let Some((path, file)) =
        findings.or_note(Severity::Fatal, root.yaml_at("hooks/hooks")).flatten()
    else {
        return Vec::new();
    };
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let mut reader = Reader {
        root,
        path: &path,
        bases: [folder, ""],
        cwd: None,
        findings,
        hooks: Vec::new(),
        entries: 0,
    };
    match &file {
        Value::Object(keys) => {
            reader.events(file.field(&["hooks"]));
            // Events also stand at the top, among keys such as `version`.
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
    let mut reader = Reader {
        root,
        path,
        bases: ["", "hooks"],
        cwd: Some(root.dir.clone()),
        findings,
        hooks: Vec::new(),
        entries: 0,
    };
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
    /// With those that were skipped.
    entries: usize,
}

impl Reader<'_> {
    fn note(&mut self, severity: Severity, needle: &str, cause: String, fix: impl Into<String>) {
        self.findings.add(severity, self.root.problem(self.path, needle, cause), fix);
    }

    fn events(&mut self, events: &Value) {
        if let Some(events) = events.as_object() {
            return events.iter().for_each(|(name, entries)| self.event(name, entries));
        }
        for entry in events.items() {
            match entry.field(&["event"]).text() {
                Some(name) => self.event(&name, entry),
                None => {
                    let cause = "`hooks` is not a map of events".into();
                    return self.note(Severity::Fatal, "hooks", cause, "Write `pre_tool_use:` under `hooks:`, and `- script: guard.sh` under that.");
                }
            }
        }
    }

    fn event(&mut self, name: &str, entries: &Value) {
        let Some(kind) = HookKind::parse(name) else {
            let known = HookKind::ALL.map(HookKind::name).join(", ");
            let may_guard = is_near_key(name, "pre_tool_use") || is_near_key(name, "hooks");
            return self.note(
                if may_guard { Severity::Fatal } else { Severity::Error },
                name,
                format!("there is no event `{name}`, so its hooks never run"),
                format!("Use one of {known}."),
            );
        };
        for entry in entries.items().iter().filter(|entry| !entry.is_null()) {
            match entry.field(&["hooks"]) {
                Value::Null => self.entry(kind, entry, entry),
                nested => nested.items().iter().for_each(|inner| self.entry(kind, inner, entry)),
            }
        }
    }

    /// `scope` is where the entry's choice of tools is written.
    fn entry(&mut self, kind: HookKind, entry: &Value, scope: &Value) {
        self.entries += 1;
        if self.entries > MAX_HOOKS {
            // One of the rest may be a guard.
            if self.entries == MAX_HOOKS + 1 {
                self.note(
                    Severity::Fatal,
                    "",
                    format!("there are more hooks than the limit of {MAX_HOOKS}"),
                    "Let one script do the work of several.",
                );
            }
            return;
        }
        let written = entry.field(&["script", "path"]).text().or(entry.text());
        let command = entry.field(&["command"]).text();
        let from_file = |written: &str| {
            Launch::script(self.root, &self.bases, written, entry.field(&["runtime"]).text())
        };
        let mut cwd = self.cwd.clone();
        let launch = match (&written, &command) {
            (Some(written), _) => from_file(written),
            (None, Some(line)) if line.contains(' ') => {
                // The line names files from the folder that defines it.
                cwd = (!self.root.is_own() || self.root.is_commit()).then(|| self.root.dir.clone());
                Ok(Launch::program(vec!["sh".into(), "-c".into(), line.clone()]))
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
            self.note(
                Severity::Error,
                needle,
                format!("{cause}, so {effect}"),
                "Name a script that exists, from the hooks folder.",
            );
            if !is_guard {
                return;
            }
        }
        let matcher =
            scope.field(&["matcher"]).text().filter(|pattern| pattern != "*").and_then(|pattern| {
                let built = RegexBuilder::new(&format!("^(?:{pattern})$"))
                    .case_insensitive(true)
                    .size_limit(MAX_MATCHER_BYTES)
                    .build();
                let cause =
                    "the matcher is not a regular expression, so the hook runs for every tool";
                built
                    .map_err(|_| {
                        self.note(
                            Severity::Warning,
                            &pattern,
                            cause.into(),
                            "Write names apart by `|`.",
                        )
                    })
                    .ok()
            });
        let applies_to = scope.field(&["applies_to"]).texts();
        self.hooks.push(HookEntry {
            kind,
            script,
            description: entry.field(&["description"]).text(),
            launch,
            cwd,
            timeout: script::timeout(entry),
            fail_open,
            origin: self.root.origin.clone(),
            applies_to: applies_to
                .iter()
                .flat_map(|names| names.split([',', ' ']))
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
            matcher,
        });
    }
}
