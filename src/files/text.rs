//! Text helpers: byte order marks, line endings, and truncation at character boundaries.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memmem};

pub const BOM: &str = "\u{feff}";

pub struct Decoded {
    /// Without a BOM, and with LF line endings.
    pub text: String,
    /// Some bytes were invalid, and were replaced with U+FFFD.
    pub lossy: bool,
}

pub fn decode(bytes: &[u8]) -> Decoded {
    let (text, lossy) = decode_borrowed(bytes);
    Decoded { text: text.into_owned(), lossy }
}

/// Like [`decode`], but makes no copy of a text that needs no change.
pub fn decode_borrowed(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, lossy) = encoding_rs::UTF_8.decode(bytes);
    if memchr(b'\r', text.as_bytes()).is_none() {
        return (text, lossy);
    }
    let ending = if text.contains('\n') { "\r\n" } else { "\r" };
    (text.replace(ending, "\n").into(), lossy)
}

/// How an existing file was saved, so that new text can be saved the same way.
#[derive(Debug, Default, Clone, Copy)]
pub struct Style {
    pub bom: bool,
    /// Most of its lines end in CRLF.
    pub crlf: bool,
}

impl Style {
    pub fn of(bytes: &[u8]) -> Self {
        let crlf = memmem::find_iter(bytes, b"\r\n").count();
        Self {
            bom: bytes.starts_with(BOM.as_bytes()),
            crlf: crlf * 2 > memchr_iter(b'\n', bytes).count(),
        }
    }

    pub fn apply(self, text: &str) -> Cow<'_, str> {
        let mut text = Cow::Borrowed(text);
        if self.crlf {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n").into();
        }
        if self.bom && !text.starts_with(BOM) {
            text = format!("{BOM}{text}").into();
        }
        text
    }
}

/// The first `count` characters.
pub fn head(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// The last `count` characters.
pub fn tail(text: &str, count: usize) -> &str {
    let start = text.char_indices().rev().take(count).last();
    &text[start.map_or(text.len(), |(start, _)| start)..]
}

/// Shortens to about `count` characters, replacing the middle with a note of how many were cut.
pub fn abridge(text: &str, count: usize) -> Cow<'_, str> {
    if head(text, count).len() == text.len() {
        return text.into();
    }
    let omitted = text.chars().count() - count / 2 * 2;
    let (start, end) = (head(text, count / 2), tail(text, count / 2));
    format!("{start}\n\n... [{omitted} chars truncated] ...\n\n{end}").into()
}

/// The words of a text on one line, with no control characters.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// As in `1 file` and `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A short, stable hash of the text, in hex.
pub fn digest(text: &str) -> String {
    hex(&aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes()).as_ref()[..8])
}
