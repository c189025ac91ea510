//! Checks a call's arguments before it runs: no mask may be stored in place of its secret, and no
//! secret may be written to memory or a skill.

use serde_json::Value;

use super::{Access, Context, Tool};
use crate::env::Secrets;
use crate::files;
use crate::protocol::{Object, Result, bail};

/// The agent's folders whose files Gitagent commits by itself.
const COMMITTED_FOLDERS: [&str; 2] = ["memory", "skills"];

pub fn check_secrets(tool: &dyn Tool, args: &Object, context: &Context) -> Result<()> {
    let secrets = &context.workspace.secrets;
    let name = &tool.spec().name;
    // The other built-in tools put a secret back where their file has it, and refuse any other mask.
    if (tool.forwards_arguments() || tool.is_shell())
        && let Some(mask) = find_mask(args, secrets)
    {
        bail!(
            "Tool \"{name}\" was refused: {mask} stands for a secret that you were not shown, and \
             the call would use or store the mask in its place. Refer to the variable by its name, \
             or change the file with edit or write, which keep the secret."
        );
    }
    if tool.access(args) == Access::EditsFile && is_committed(args, context) {
        let text = |key: &str| args.get(key).and_then(Value::as_str).unwrap_or_default();
        let new = [text("content"), text("new_string")].concat();
        secrets.refuse_added(&new, text("old_string").as_bytes())?;
    }
    Ok(())
}

fn is_committed(args: &Object, Context { workspace, home, .. }: &Context) -> bool {
    let Some(path) = args.get("path").and_then(Value::as_str) else { return false };
    let working = workspace.working_dir();
    let agent = if home.learning == workspace.dir { working } else { &home.learning };
    let file = workspace.env.resolve(working, path);
    COMMITTED_FOLDERS.iter().any(|folder| files::is_within(&file, &agent.join(folder)))
}

fn find_mask(object: &Object, secrets: &Secrets) -> Option<String> {
    object.iter().find_map(|(key, it)| secrets.find_mask(key).or_else(|| find_in(it, secrets)))
}

fn find_in(value: &Value, secrets: &Secrets) -> Option<String> {
    match value {
        Value::String(text) => secrets.find_mask(text),
        Value::Array(items) => items.iter().find_map(|item| find_in(item, secrets)),
        Value::Object(object) => find_mask(object, secrets),
        _ => None,
    }
}
