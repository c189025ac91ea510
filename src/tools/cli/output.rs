//! Turns a program's output into a result: masked, as a terminal would show it, and of bounded size.

use super::terminal;
use crate::files::text;
use crate::process::Captured;
use crate::protocol::Result;
use crate::tools::Context;
use crate::workspace::Workspace;

/// Longer output is saved to a file, and only its two ends are shown.
const MAX_CHARS: usize = 30_000;
const HEAD_CHARS: usize = 10_000;
const TAIL_CHARS: usize = 19_500;
const GAP: &str = "\n[output dropped here: there was too much to keep]\n";

#[derive(Clone, Copy, PartialEq)]
pub enum OutputKind {
    /// For a terminal, so it may redraw lines.
    Terminal,
    Data,
}

pub async fn format_output(
    output: Captured,
    kind: OutputKind,
    context: &Context,
) -> Result<String> {
    context.blocking(move |context| Ok(show(output, kind, &context.workspace))).await
}

/// Masks before truncating, since a truncated secret would no longer be recognised.
fn show(output: Captured, kind: OutputKind, workspace: &Workspace) -> String {
    let secrets = &workspace.secrets;
    // The program may have printed a secret that it has just stored.
    secrets.refresh();
    // A redraw could cover part of a secret, and a colour could split one, so both forms are masked.
    let mask = |bytes: &[u8]| secrets.mask(&String::from_utf8_lossy(bytes)).into_owned();
    let render = |text: &str| match kind {
        OutputKind::Terminal => secrets.mask(&terminal::render(text)).into_owned(),
        OutputKind::Data => text.to_owned(),
    };
    let Captured { head, bytes, has_gap, .. } = output;
    let whole = if has_gap {
        // The gap may start or end inside a character or a secret.
        let unsure = secrets.longest() + char::MAX.len_utf8();
        let (head, tail) = (mask(&head), mask(&bytes));
        let head = &head[..head.floor_char_boundary(head.len().saturating_sub(unsure))];
        [&render(head), GAP, &render(&tail[tail.ceil_char_boundary(unsure)..])].concat()
    } else {
        render(&mask(&[head, bytes].concat()))
    };
    if text::head(&whole, MAX_CHARS).len() == whole.len() {
        return whole;
    }
    let place = match (workspace.save_output(&whole), has_gap) {
        (Ok(path), false) => format!("All of it is in {path} until the session ends"),
        (Ok(path), true) => format!("More of both ends is in {path} until the session ends"),
        (Err(error), _) => format!("It could not be saved to a file: {error}"),
    };
    let (head, tail) = ends(&whole);
    let omitted = whole[head.len()..whole.len() - tail.len()].chars().count();
    let amount = if has_gap { format!("over {omitted}") } else { omitted.to_string() };
    format!("{head}\n\n[output truncated: {amount} characters left out. {place}]\n\n{tail}")
}

/// The start and the end, in whole lines unless that would lose half of either.
fn ends(whole: &str) -> (&str, &str) {
    let (head, tail) = (text::head(whole, HEAD_CHARS), text::tail(whole, TAIL_CHARS));
    let head_end = head.rfind('\n').filter(|at| *at > head.len() / 2).unwrap_or(head.len());
    let tail_start = tail.find('\n').filter(|at| *at < tail.len() / 2).map_or(0, |at| at + 1);
    (&head[..head_end], &tail[tail_start..])
}
