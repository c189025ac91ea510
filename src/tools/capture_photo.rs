//! `capture_photo`: keeps the camera frame that the web UI last saved.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Access, Context, Output, Tool};
use crate::files::{self, text};
use crate::folders::AgentHome;
use crate::memory::{self, Saved};
use crate::protocol::{Object, Result, ToolSpec};

const FRAME: &str = "memory/.latest-frame.jpg";
const INDEX: &str = "memory/photos/INDEX.md";
const MAX_AGE: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 64 << 20;

pub struct CapturePhoto {
    frame: PathBuf,
    /// It stays set, since each change to the tools costs the provider's cache of the prompt.
    has_seen_camera: AtomicBool,
}

impl CapturePhoto {
    pub fn new(home: &AgentHome) -> Self {
        Self { frame: home.learning.join(FRAME), has_seen_camera: false.into() }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    reason: String,
}

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    super::spec_of::<Args>(
        "capture_photo",
        "Keep a photo from the user's camera, for a memorable moment.",
    )
});

#[async_trait]
impl Tool for CapturePhoto {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn is_listed(&self) -> bool {
        let is_on = is_fresh(&self.frame) == Some(true);
        self.has_seen_camera.fetch_or(is_on, Relaxed) || is_on
    }

    fn access(&self, _: &Object) -> Access {
        Access::Changes
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let Args { reason } = super::arguments(&SPEC, args)?;
        context.blocking(move |context| capture(&reason, context).map(Output::from)).await
    }
}

/// `None` if there is no frame.
fn is_fresh(frame: &Path) -> Option<bool> {
    let taken = frame.metadata().and_then(|file| file.modified()).ok()?;
    Some(!taken.elapsed().is_ok_and(|age| age > MAX_AGE))
}

fn capture(reason: &str, context: &Context) -> Result<String> {
    context.home.check_learning("A photo")?;
    let workspace = context.learning();
    match is_fresh(&workspace.dir.join(FRAME)) {
        None => {
            return Ok(
                "No camera frame available. The camera is off, or the web UI is not running."
                    .into(),
            );
        }
        Some(false) => return Ok("No recent camera frame. The camera may be off.".into()),
        Some(true) => {}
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
    let line = format!(
        "{start}- **{}** — {reason} → [`{file}`]({file})\n",
        time.strftime("%Y-%m-%d %H:%M:%S")
    );
    index.extend(text::Style { bom: false, ..text::Style::of(index) }.apply(&line).bytes());
    files::replace(&dir.join(INDEX), index)?;
    Ok(format!("memory/photos/{file}"))
}
