//! Colours for the lines of a code block.

use synoptic::{Highlighter, TokOpt};

/// Names that models give a language, each with the file extension that the library knows it by.
const EXTENSIONS: [(&str, &str); 12] = [
    ("rust", "rs"),
    ("python", "py"),
    ("javascript", "js"),
    ("jsx", "js"),
    ("mjs", "js"),
    ("typescript", "ts"),
    ("shell", "sh"),
    ("zsh", "sh"),
    ("golang", "go"),
    ("kotlin", "kt"),
    ("csharp", "cs"),
    ("haskell", "hs"),
];
/// The state grows with each line and is copied for each preview, so it starts afresh after these.
const MAX_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 500;

#[derive(Clone)]
pub(super) struct CodeBlock {
    extension: String,
    highlighter: Option<Highlighter>,
    lines: usize,
}

impl CodeBlock {
    /// `info` is what follows the opening fence.
    pub fn new(info: &str) -> Self {
        let name = info.split([' ', ',']).next().unwrap_or_default().to_lowercase();
        let known = EXTENSIONS.iter().find(|(it, _)| *it == name).map(|(_, it)| (*it).to_owned());
        Self { extension: known.unwrap_or(name), highlighter: None, lines: 0 }
    }

    /// The pieces of the next line, each with the terminal's code for its colour.
    pub fn colour(&mut self, line: &str) -> Vec<(String, Option<u8>)> {
        if self.lines.is_multiple_of(MAX_LINES) {
            (self.highlighter, self.lines) = (synoptic::from_extension(&self.extension, 1), 0);
        }
        let Some(highlighter) = self.highlighter.as_mut().filter(|_| line.len() <= MAX_LINE_BYTES)
        else {
            return vec![(line.into(), None)];
        };
        highlighter.append(line);
        self.lines += 1;
        // The library gives a space for each tab, so the text is taken from the line itself.
        let mut rest = line.chars();
        let pieces = highlighter.line(self.lines - 1, line).into_iter().map(|token| {
            let text = rest.by_ref().take(token.text().chars().count()).collect();
            (text, if let TokOpt::Some(_, kind) = &token { colour_of(kind) } else { None })
        });
        pieces.collect()
    }
}

fn colour_of(kind: &str) -> Option<u8> {
    Some(match kind {
        "comment" => 2,
        "deletion" => 31,
        "string" | "character" | "insertion" => 32,
        "digit" | "boolean" => 33,
        "function" | "macro" | "key" | "tag" => 34,
        "keyword" => 35,
        "struct" | "type" | "namespace" | "attribute" => 36,
        _ => return None,
    })
}
