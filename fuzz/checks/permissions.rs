//! Shell commands and the rules that judge them. No command is ever run.

use std::path::Path;

use gitagent::env::Env;
use gitagent::policy::{Approver, Attempt, Decision, PermissionMode, Policy};
use gitagent::protocol::{Access, Permissions, Result};
use gitagent::workspace::Workspace;
use serde_json::json;

use super::parts;

const WORKSPACE: &str = "/absent/workspace";

/// With nobody to ask, a call either runs or is refused.
fn policy(mode: PermissionMode, allow: &[&str], deny: &[&str]) -> Result<Policy> {
    let permissions: Permissions =
        serde_json::from_value(json!({ "mode": mode, "allow": allow, "deny": deny })).unwrap();
    Policy::new(Some(&permissions), mode, Approver::Nobody, Path::new(WORKSPACE), &Env::default())
}

fn runs(policy: &Policy, tool: &str, subject: &str) -> bool {
    let args = json!({ "command": subject, "path": subject, "url": subject });
    let attempt = Attempt {
        tool,
        access: Access::Changes,
        requires_confirmation: false,
        is_asked_by_hook: false,
        is_shell: tool == "cli",
        is_sandboxed: false,
        args: args.as_object().unwrap(),
        workspace: &Workspace::new(WORKSPACE.into(), Env::default()),
    };
    policy.decide(&attempt) == Decision::Allow
}

/// Whatever surrounds a command that writes, neither plan mode, nor a rule that allows another
/// command, nor a rule that denies it lets it run. The `~` marks where it is put.
pub fn shell(input: &str) {
    let [before, after] = parts(input);
    let whole = format!("{before}{after}");
    let mut commands = vec![format!("touch x\n{whole}")];
    // These can make it text: a here-document, quotes, a comment or an escape.
    if !whole.contains("<<") {
        commands.push(format!("{whole}\n\ntouch x"));
        if !may_have_comment(&whole) && !whole.ends_with('\\') {
            commands.extend([";", " |"].map(|sign| format!("{whole}{sign}touch x")));
        }
        if !input.contains(['\'', '#', '\\']) && !before.ends_with('$') {
            commands.push(format!("{before}$(touch x){after}"));
            commands.extend((!input.contains('`')).then(|| format!("{before}`touch x`{after}")));
        }
    }
    for policy in [
        policy(PermissionMode::Plan, &[], &[]),
        policy(PermissionMode::Default, &["cli(npm *)"], &[]),
        policy(PermissionMode::BypassPermissions, &[], &["cli(touch *)"]),
    ] {
        let policy = policy.unwrap();
        for command in &commands {
            assert!(!runs(&policy, "cli", command), "{command:?} runs in {:?}", policy.mode());
        }
    }
}

/// A `#` inside a word starts none.
fn may_have_comment(command: &str) -> bool {
    let command = command.replace("\\\\", "a").replace("\\ ", "a");
    let is_break = |c: char| c.is_whitespace() || ";&|()<>`".contains(c);
    command.match_indices('#').any(|(at, _)| at == 0 || command[..at].ends_with(is_break))
}

/// A rule, and a command, path or URL. What a rule allows, the same rule denies.
pub fn rule(input: &str) {
    let [rule, subject] = parts(input);
    let (Ok(allowing), Ok(denying)) = (
        policy(PermissionMode::Default, &[rule], &[]),
        policy(PermissionMode::BypassPermissions, &[], &[rule]),
    ) else {
        return;
    };
    let without = policy(PermissionMode::Default, &[], &[]).unwrap();
    for tool in ["cli", "write", "web_fetch"] {
        // A deny rule sees a command without its quotes, its variables and its program's folder.
        let is_respelt = tool == "cli" && rule.contains(['"', '=', '/']);
        if !is_respelt && runs(&allowing, tool, subject) && !runs(&without, tool, subject) {
            assert!(!runs(&denying, tool, subject), "{tool}");
        }
    }
}
