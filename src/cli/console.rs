//! What a terminal can do that a pipe cannot. Node draws these parts and reads the keys.

use async_trait::async_trait;
use serde::Serialize;

#[async_trait]
pub trait Console: Send + Sync {
    fn columns(&self) -> Option<usize>;

    fn show(&self, view: View<'_>);

    /// A line that was typed, not pasted, after the prompt showed. `is_live` allows redrawing.
    async fn question(&self, prompt: &str, is_live: bool) -> Option<String>;
}

/// A part of the terminal's last rows. Empty text removes it.
#[derive(Serialize)]
#[serde(tag = "part", rename_all = "camelCase")]
pub enum View<'a> {
    /// The end of a reply, whose look may yet change.
    Preview {
        text: &'a str,
    },
    /// A spinner's label.
    Busy {
        text: &'a str,
    },
    Status {
        text: &'a str,
    },
    /// Lines are read in the editor from here on. The history is oldest first.
    Editor {
        history: &'a [String],
    },
    /// What Tab completes, and the folder of `@paths`.
    Words {
        words: &'a [String],
        dir: &'a str,
    },
    NoEditor,
}
