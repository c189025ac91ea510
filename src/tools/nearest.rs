//! Finds the lines that a failed `edit` most likely meant.

const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_LINE_BYTES: usize = 500;
const MAX_LINES: usize = 20;
const MIN_SIMILARITY: f64 = 0.6;

/// The number of the first line, and the lines. They are found by the longest line of `wanted`.
pub(super) fn nearest_match(file: &[u8], wanted: &str) -> Option<(usize, String)> {
    let text = str::from_utf8(file).ok().filter(|text| text.len() <= MAX_FILE_BYTES)?;
    let is_short = |(_, line): &(usize, &str)| line.len() <= MAX_LINE_BYTES;
    let anchors = wanted.lines().take(MAX_LINES).enumerate().filter(is_short);
    let (offset, anchor) = anchors.max_by_key(|(_, line)| line.trim().len())?;
    let scored = text.lines().enumerate().filter(is_short);
    let scored = scored.map(|(at, line)| (at, strsim::sorensen_dice(line, anchor)));
    let (at, score) = scored.min_by(|first, second| second.1.total_cmp(&first.1))?;
    let first = at.saturating_sub(offset);
    let lines = text.lines().enumerate().skip(first).take(wanted.lines().count().min(MAX_LINES));
    let lines: Vec<_> = lines.take_while(is_short).map(|(_, line)| line).collect();
    // Part of a key that spans lines would not be masked.
    let is_worth_showing =
        score >= MIN_SIMILARITY && !anchor.trim().is_empty() && !text.contains("PRIVATE KEY");
    (is_worth_showing && !lines.is_empty()).then(|| (first + 1, lines.join("\n")))
}
