//! `write`: creates or replaces a file. It never replaces a change that the model has not seen.

use schemars::JsonSchema;
use serde::Deserialize;

use super::encoding::Decoded;
use super::plan::Draft;
use super::{BuiltIn, Context, Plan, hash, unsaved};
use crate::files::text::{self, Style};
use crate::journal::Unseen;
use crate::protocol::{FileAction, Result, bail};
use crate::workspace::Parents;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Args {
    path: String,
    content: String,
    create_dirs: Option<bool>,
}

pub fn write() -> BuiltIn {
    BuiltIn::editing(
        "write",
        "Create a file. It replaces all of one that exists, so use edit for those.",
        plan,
    )
}

async fn plan(args: Args, context: Context) -> Result<Plan> {
    context.blocking(move |context| Plan::new(draft(args, context)?, context)).await
}

fn draft(Args { path, content, create_dirs }: Args, context: &Context) -> Result<Draft> {
    let workspace = &context.workspace;
    let old = unsaved::read(&path, context)?;
    let decoded = Decoded::new(old.as_deref().unwrap_or_default());
    if !decoded.is_exact() && content.contains(char::REPLACEMENT_CHARACTER) {
        bail!(
            "{path} is not UTF-8, and this text would store U+FFFD in place of its characters, so nothing was written. Use edit, which keeps them, or convert the file first, for example with iconv."
        );
    }
    let content = workspace.secrets.restore(&content, &decoded.bytes)?;
    let new = decoded.encode(Style::of(&decoded.bytes).apply(&content).into_owned().into_bytes());
    let loss = match &old {
        Some(old) if *old != new => describe_loss(&path, old, &decoded, context)?,
        _ => None,
    };
    let parents = if create_dirs == Some(false) { Parents::MustExist } else { Parents::Create };
    let summary = format!("Wrote {} bytes to {path}", new.len());
    Ok(Draft { path, old, new, parents, action: FileAction::Wrote, summary, loss })
}

/// Describes `old` if overwriting it loses content that the model could not restore.
fn describe_loss(
    path: &str,
    old: &[u8],
    decoded: &Decoded,
    context: &Context,
) -> Result<Option<String>> {
    let size = old.len();
    match context.seen.unseen(&context.workspace.identify(path), &hash::of(old)) {
        Unseen::Change => bail!(
            "{path} has changed since you last read or wrote it, so nothing was written. Read it again, all of it, and keep what has changed; or use edit."
        ),
        _ if size == 0 => Ok(None),
        _ if decoded.bytes.contains(&0) => Ok(Some(format!("a binary file of {size} bytes"))),
        _ if !decoded.is_exact() => Ok(Some(format!("{size} bytes of text that was not UTF-8"))),
        Unseen::Text => {
            let count = decoded.bytes.split_inclusive(|byte| *byte == b'\n').count();
            let lines = text::count(count, "line");
            Ok(Some(format!("{lines} ({size} bytes) that you had not read in full")))
        }
        Unseen::Nothing => Ok(None),
    }
}
