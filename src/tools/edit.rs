//! `edit`: replaces text in a file, and leaves every other byte as it was.

use std::io::ErrorKind;

use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;

use super::encoding::Decoded;
use super::nearest::nearest_match;
use super::plan::Draft;
use super::{BuiltIn, Context, Plan, hash, unsaved};
use crate::files;
use crate::files::text::{self, BOM, Style};
use crate::host::Request;
use crate::protocol::{FileAction, Result, bail};
use crate::workspace::{MAX_FILE_BYTES, Parents};

#[derive(Clone, Deserialize, JsonSchema)]
struct Args {
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
    /// As in JavaScript
    #[serde(default)]
    regex: bool,
    #[serde(default)]
    flags: String,
}

/// The file with every match replaced.
struct Replaced {
    count: usize,
    bytes: Vec<u8>,
}

pub fn edit() -> BuiltIn {
    let description =
        "Replace text in a file. Copy old_string exactly from the file, with enough to match once.";
    BuiltIn::editing("edit", description, plan)
}

async fn plan(mut args: Args, context: Context) -> Result<Plan> {
    check_arguments(&args)?;
    let path = args.path.clone();
    let missing = files::describe(&ErrorKind::NotFound.into(), &path);
    let old =
        context.blocking(move |context| unsaved::read(&path, context)).await?.ok_or(missing)?;

    let decoded = Decoded::new(&old);
    let file = &*decoded.bytes;
    let secrets = &context.workspace.secrets;
    args.new_string = secrets.restore(&args.new_string, file)?.into_owned();
    if !decoded.is_exact() {
        check_unknown_encoding(&args)?;
    }
    let Replaced { count, bytes } = if args.regex {
        replace_pattern(file, &args, &context).await?
    } else {
        args.old_string = secrets.restore(&args.old_string, file)?.into_owned();
        replace_literal(file, &args)?
    };
    check_count(count, &args)?;
    if bytes == file {
        bail!("No changes applied: the result is the same as the file");
    }
    let new = decoded.encode(bytes);
    let summary = format!("Edited {} — {} applied", args.path, text::count(count, "replacement"));
    let finish = move |context: &Context| {
        let action = FileAction::Edited { from: hash::of(&old) };
        let (path, old, parents) = (args.path, Some(old), Parents::MustExist);
        Plan::new(Draft { path, old, new, parents, action, summary, loss: None }, context)
    };
    context.blocking(finish).await
}

fn check_arguments(args: &Args) -> Result<()> {
    if args.old_string == args.new_string {
        bail!("old_string and new_string are identical");
    }
    if args.old_string.is_empty() && !args.regex {
        bail!("old_string cannot be empty");
    }
    // No other flag could change what plain text matches.
    if args.flags.contains('i') && !args.regex {
        bail!("flags apply only with regex. Set regex, or leave flags out.");
    }
    Ok(())
}

/// ASCII is the only text that is the same in UTF-8 and in the encodings without a byte order mark.
fn check_unknown_encoding(Args { path, old_string, new_string, .. }: &Args) -> Result<()> {
    if new_string.is_ascii() && !old_string.contains(char::REPLACEMENT_CHARACTER) {
        return Ok(());
    }
    bail!(
        "{path} is not UTF-8 and its encoding is not known, so only ASCII text in it can be edited. Nothing was changed. For other characters, convert the file first, for example with iconv."
    )
}

fn check_count(count: usize, Args { path, regex, replace_all, .. }: &Args) -> Result<()> {
    const ADVICE: &str = "Include more of the text around it, or set replace_all.";
    match (count, regex) {
        (0, false) => Err(format!("old_string not found in {path}").into()),
        (0, true) => Err(format!("Regex pattern not found in {path}").into()),
        _ if count == 1 || *replace_all => Ok(()),
        (_, false) => Err(format!("old_string matches {count} times in {path}. {ADVICE}").into()),
        (_, true) => Err(format!("Regex matched {count} times in {path}. {ADVICE}").into()),
    }
}

/// Works on bytes, so a file in another encoding keeps its other characters. LF matches CRLF, and
/// the new text gets the file's line ending, unless the edit is about the line endings themselves.
fn replace_literal(file: &[u8], args: &Args) -> Result<Replaced> {
    let old = args.old_string.replace("\r\n", "\n");
    let new = args.new_string.replace("\r\n", "\n");
    let (old, new, dropped) = if old == new || old.contains('\r') {
        (&args.old_string, args.new_string.as_str().into(), Vec::new())
    } else {
        let new = Style { bom: false, ..Style::of(file) }.apply(&new);
        (&old, new, memmem::find_iter(file, b"\r\n").collect())
    };

    // `searched` is the file without the dropped CRs, and `newlines` has their LFs' places in it.
    let mut searched = Vec::with_capacity(file.len());
    let mut newlines = Vec::with_capacity(dropped.len());
    let mut from = 0;
    for carriage_return in dropped {
        searched.extend_from_slice(&file[from..carriage_return]);
        newlines.push(searched.len());
        from = carriage_return + 1;
    }
    searched.extend_from_slice(&file[from..]);
    let in_file = |place: usize| place + newlines.partition_point(|newline| *newline < place);

    let count = memmem::find_iter(&searched, old).count();
    if count == 0
        && let Some((line, text)) = nearest_match(&searched, old)
    {
        bail!(
            "old_string not found in {}. The nearest text starts at line {line}:\n{text}",
            args.path
        );
    }
    check_count(count, args)?;
    let growth = count as u64 * new.len().saturating_sub(old.len()) as u64;
    files::check_size(file.len() as u64 + growth, MAX_FILE_BYTES)
        .map_err(|error| files::describe(&error, &args.path))?;
    let mut bytes = Vec::with_capacity(file.len());
    let mut from = 0;
    for start in memmem::find_iter(&searched, old) {
        bytes.extend_from_slice(&file[from..in_file(start)]);
        bytes.extend_from_slice(new.as_bytes());
        from = in_file(start + old.len());
    }
    bytes.extend_from_slice(&file[from..]);
    Ok(Replaced { count, bytes })
}

/// The host's engine runs the pattern: the dialect is then exactly JavaScript's, and a pattern
/// that backtracks without end can be stopped.
async fn replace_pattern(file: &[u8], args: &Args, context: &Context) -> Result<Replaced> {
    #[derive(Deserialize)]
    struct Answer {
        count: usize,
        text: String,
    }
    let Ok(text) = std::str::from_utf8(file) else {
        bail!("{} is not UTF-8, so it can only be edited without regex", args.path);
    };
    let text = text.strip_prefix(BOM).unwrap_or(text);
    let is_all_crlf = text.matches("\r\n").count() == text.matches('\n').count();
    let names_cr = args.old_string.contains("\\r") || args.old_string.contains('\r');
    let mut style = Style::of(file);
    let replacement = Style { bom: false, ..style }.apply(&args.new_string).into_owned();
    style.crlf &= is_all_crlf && !names_cr;
    let request = Request::Replace {
        text: if style.crlf { text.replace("\r\n", "\n") } else { text.to_owned() },
        pattern: args.old_string.clone(),
        flags: args.flags.clone(),
        replacement: if names_cr { args.new_string.clone() } else { replacement },
    };
    let Answer { count, text } = context.host.ask_for(request).await?;
    Ok(Replaced { count, bytes: style.apply(&text).into_owned().into_bytes() })
}
