//! `capture_photo`: keeps the camera frame that the web UI last saved.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Access, BuiltIn, Context, Output};
use crate::files::{self, text};
use crate::folders::AgentHome;
use crate::memory::{self, Saved};
use crate::protocol::Result;

const FRAME: &str = "memory/.latest-frame.jpg";
const INDEX: &str = "memory/photos/INDEX.md";
const MAX_AGE: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 64 << 20;

#[derive(Deserialize, JsonSchema)]
struct Args {
    reason: String,
}

pub fn capture_photo(home: &AgentHome) -> BuiltIn {
    let description = "Keep a photo from the user's camera, for a memorable moment.";
    let run = |Args { reason }, context: &Context| capture(&reason, context).map(Output::from);
    // It stays listed, since each change to the tools costs the provider's cache of the prompt.
    let (frame, has_seen_camera) = (home.learning.join(FRAME), AtomicBool::new(false));
    BuiltIn::blocking("capture_photo", description, Access::Changes, run).listed_if(move || {
        let is_on = is_fresh(&frame) == Some(true);
        has_seen_camera.fetch_or(is_on, Relaxed) || is_on
    })
}

/// `None` if there is no frame.
fn is_fresh(frame: &Path) -> Option<bool> {
    let taken = frame.metadata().and_then(|file| file.modified()).ok()?;
    Some(!taken.elapsed().is_ok_and(|age| age > MAX_AGE))
}

fn capture(reason: &str, context: &Context) -> Result<String> {
    context.home.check_learning("A photo")?;
    let workspace = context.learning();
    let Some(is_fresh) = is_fresh(&workspace.dir.join(FRAME)) else {
        let cause = "The camera is off, or the web UI is not running.";
        return Ok(format!("No camera frame available. {cause}"));
    };
    if !is_fresh {
        return Ok("No recent camera frame. The camera may be off.".into());
    }
    workspace.check_write(INDEX)?;
    let frame = workspace.read(FRAME)?.unwrap_or_default();
    let reason = text::one_line(&workspace.secrets.mask_with_tokens(reason));
    memory::check_checked_out(&workspace.dir, INDEX, &workspace.env)?;
    let committer = context.committer()?;
    committer.restore()?;
    let old = files::read(&workspace.dir.join(INDEX), MAX_BYTES)
        .map_err(|error| files::describe(&error, INDEX))?;
    let mut index = old.clone().unwrap_or_else(|| b"# Memorable Moments\n\n".into());
    let path = keep(&workspace.dir, &frame, &reason, &mut index)
        .map_err(|error| files::describe(&error, "memory/photos"))?;
    let (old, new) = (&text::decode(&old.unwrap_or_default()).text, &text::decode(&index).text);
    let saved = [Saved::Whole(&path), Saved::Lines { path: INDEX, old, new }];
    let subject = format!("Capture moment: {reason}");
    Ok(match committer.commit(&saved, &subject, &context.provenance) {
        Ok(()) => format!("Photo saved to {path} and committed: \"{subject}\""),
        Err(cause) => format!("Photo saved to {path} but git commit failed: {cause}"),
    })
}

/// Writes the photo and its line in the index, and gives the photo's path.
fn keep(dir: &Path, frame: &[u8], reason: &str, index: &mut Vec<u8>) -> io::Result<String> {
    let lower = reason.to_lowercase();
    let words: Vec<_> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let time = jiff::ZonedDateTime::now();
    let stem = format!("{}_{}", time.strftime("%Y-%m-%d_%H%M%S"), text::head(&words.join("-"), 40));
    fs::create_dir_all(dir.join("memory/photos"))?;
    let (mut file, mut count) = (format!("{stem}.jpg"), 1);
    while !files::create(&dir.join("memory/photos").join(&file), frame)? {
        count += 1;
        file = format!("{stem}-{count}.jpg");
    }
    let start = if index.ends_with(b"\n") { "" } else { "\n" };
    let time = time.strftime("%Y-%m-%d %H:%M:%S");
    let line = format!("{start}- **{time}** — {reason} → [`{file}`]({file})\n");
    index.extend(text::Style { bom: false, ..text::Style::of(index) }.apply(&line).bytes());
    files::replace(&dir.join(INDEX), index)?;
    Ok(format!("memory/photos/{file}"))
}
