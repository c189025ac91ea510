//! Markdown with a block of YAML between two `---` lines at its top.

use std::ops::Range;

use serde_json::Value;

use super::{YamlError, parse_tree};
use crate::files::text::{self, BOM};

pub struct Markdown<'a> {
    text: &'a str,
    /// Where the YAML is, without its fences.
    pub block: Option<Range<usize>>,
    pub body: &'a str,
    /// A heading stands above the block.
    pub is_displaced: bool,
}

impl<'a> Markdown<'a> {
    pub fn split(text: &'a str) -> Self {
        let plain = Self { text, block: None, body: text, is_displaced: false };
        let mut end = 0;
        let mut lines = text.split_inclusive('\n').map(|line| {
            end += line.len();
            (end - line.len(), end, line.trim_start_matches(BOM).trim_end())
        });
        let Some((before, start, "---")) =
            lines.find(|(.., line)| !line.is_empty() && !line.starts_with('#'))
        else {
            return plain;
        };
        let Some((stop, after, _)) = lines.find(|(.., line)| *line == "---") else { return plain };
        let is_displaced = text[..before].contains('#');
        // Under a heading, two rules around some prose are more likely than frontmatter.
        let is_key = |line: &str| line.starts_with("name:") || line.starts_with("description:");
        if is_displaced && !text[start..stop].lines().any(is_key) {
            return plain;
        }
        Self { text, block: Some(start..stop), body: &text[after..], is_displaced }
    }

    /// Null if there is no block. An error's line counts from the top of the file.
    pub fn fields(&self) -> Result<Value, YamlError> {
        let Some(block) = self.block.clone() else { return Ok(Value::Null) };
        let yaml = "\n".repeat(self.text[..block.start].lines().count()) + &self.text[block];
        parse_tree(&yaml).or_else(|error| parse_tree(&quote_prose(&yaml)).map_err(|_| error))
    }

    /// The body's first line that is neither a heading nor a rule.
    pub fn first_prose(&self) -> Option<String> {
        let mut lines = self.body.lines().map(str::trim);
        lines
            .find(|line| !line.starts_with('#') && line.contains(char::is_alphanumeric))
            .map(text::one_line)
    }

    pub fn first_heading(&self) -> Option<String> {
        self.body
            .lines()
            .find(|line| line.starts_with('#'))
            .map(|line| text::one_line(line.trim_start_matches('#')))
    }
}

/// Quotes the one-line values that are prose rather than YAML, as in `description: Use when: asked`.
pub fn quote_prose(yaml: &str) -> String {
    let mended = yaml.split_inclusive('\n').map(|line| {
        let content = line.trim_end();
        match content.split_once(": ") {
            Some((key, value))
                if !key.starts_with([' ', '\t', '#', '-'])
                    && is_prose(value.trim())
                    && parse_tree(content).is_err() =>
            {
                format!("{key}: {}{}", Value::from(value.trim()), &line[content.len()..])
            }
            _ => line.to_owned(),
        }
    });
    mended.collect()
}

/// A quote or bracket that the line leaves open goes on below.
fn is_prose(value: &str) -> bool {
    let closer = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('[') => ']',
        Some('{') => '}',
        _ => return !value.starts_with(['*', '&']) || value.contains(' '),
    };
    value[1..].contains(closer)
}
