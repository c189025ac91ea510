//! `grep`: the lines that match a pattern. A file is masked before it is searched, so neither a
//! match nor a cut can show part of a secret.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;

use super::searched_texts::SearchedTexts;
use super::walk::{Listing, Walk};
use super::{Access, BuiltIn, CacheBudget, Context, FolderListings, Output};
use crate::files;
use crate::protocol::{Result, bail};

const MAX_LINE_BYTES: usize = 500;
const MAX_CONTEXT_LINES: usize = 20;
const MAX_PATTERN_BYTES: usize = 100_000;
const MAX_COMPILED_BYTES: usize = 10 << 20;
const MAX_NAMED_FAILURES: usize = 5;
const CHUNK_BYTES: u64 = 64 << 10;

#[derive(Deserialize, JsonSchema)]
struct Args {
    pattern: String,
    path: Option<String>,
    /// As *.ts
    glob: Option<String>,
    ignore_case: Option<bool>,
    literal: Option<bool>,
    /// Leave out the matching lines
    files_only: Option<bool>,
    context: Option<f64>,
    limit: Option<f64>,
}

pub fn grep(folders: Arc<FolderListings>, budget: &CacheBudget) -> BuiltIn {
    let description = "Search files for a regular expression, as ripgrep does.";
    let texts = SearchedTexts::new(budget);
    BuiltIn::blocking("grep", description, Access::ReadOnly, move |args, it| {
        search(args, &folders, &texts, it)
    })
}

fn search(
    args: Args,
    folders: &FolderListings,
    texts: &SearchedTexts,
    context: &Context,
) -> Result<Output> {
    if args.pattern.len() > MAX_PATTERN_BYTES {
        bail!("The pattern is longer than the limit of {MAX_PATTERN_BYTES} bytes.");
    }
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(args.ignore_case == Some(true))
        .fixed_strings(args.literal == Some(true))
        .multi_line(true)
        .line_terminator(Some(b'\n'))
        .size_limit(MAX_COMPILED_BYTES)
        .dfa_size_limit(MAX_COMPILED_BYTES)
        .build(&args.pattern)
        .map_err(|error| format!("Invalid pattern: {error}\nFor plain text, set literal."))?;
    let files_only = args.files_only == Some(true);
    let around = args.context.filter(|_| !files_only).map_or(0, |lines| lines as usize);
    let around = around.min(MAX_CONTEXT_LINES);
    let mut searcher = SearcherBuilder::new().before_context(around).after_context(around).build();

    let (mut listing, mut failures) = (Listing::new(args.limit), 0);
    let walk = Walk { path: args.path.as_deref(), glob: args.glob.as_deref(), folders, context };
    walk.run(&mut listing, |entry, is_named, listing| {
        let (name, flow) = (&*entry.name, ControlFlow::Continue(()));
        if !is_named && !entry.kind.is_file() {
            return flow;
        }
        let deadline = listing.deadline;
        let mut printer = Printer { name, matcher: &matcher, files_only, listing, flow };
        let searched = texts.with_text(entry, &context.workspace, |text| {
            if text.len() as u64 <= CHUNK_BYTES {
                return searcher.search_slice(&matcher, text, &mut printer);
            }
            let reader = CancellableReader { rest: text, deadline, context };
            searcher.search_reader(&matcher, reader, &mut printer)
        });
        if searched.is_err() && printer.listing.check_time().is_break() {
            return ControlFlow::Break(());
        }
        if let Err(error) = searched {
            failures += 1;
            if failures <= MAX_NAMED_FAILURES {
                let cause = files::describe(&error, name);
                printer.listing.notes.push(format!("[Not searched: {cause}]"));
            }
        }
        printer.flow
    })?;
    texts.end_search();
    context.check_cancelled()?;
    if failures > MAX_NAMED_FAILURES {
        listing.notes.push(format!("[{failures} files in all were not searched]"));
    }
    Ok(listing.render("No matches found.").into())
}

/// Yields a text in chunks, so that a slow pattern can be stopped inside a large file.
struct CancellableReader<'a> {
    rest: &'a [u8],
    deadline: Instant,
    context: &'a Context,
}

impl Read for CancellableReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.context.check_cancelled().map_err(io::Error::other)?;
        if Instant::now() >= self.deadline {
            return Err(io::ErrorKind::TimedOut.into());
        }
        (&mut self.rest).take(CHUNK_BYTES).read(buffer)
    }
}

struct Printer<'a> {
    name: &'a str,
    matcher: &'a RegexMatcher,
    files_only: bool,
    listing: &'a mut Listing,
    flow: ControlFlow<()>,
}

impl Printer<'_> {
    /// A long line is cut to the part around its first match.
    fn print(&mut self, bytes: &[u8], number: Option<u64>, is_match: bool) -> bool {
        let line = String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes));
        let found = (line.len() > MAX_LINE_BYTES).then(|| self.matcher.find(bytes).ok()).flatten();
        let start = found.flatten().map_or(0, |it| it.start().saturating_sub(MAX_LINE_BYTES / 4));
        let start = line.floor_char_boundary(start);
        let end = line.floor_char_boundary(start + MAX_LINE_BYTES);
        let [before, after] = [start > 0, end < line.len()].map(|cut| if cut { "…" } else { "" });
        let (name, number) = (self.name, number.unwrap_or_default());
        let mark = if is_match { ':' } else { '-' };
        let line = format!("{name}{mark}{number}{mark}{before}{}{after}", &line[start..end]);
        self.flow = self.listing.add(&line, is_match);
        self.flow.is_continue()
    }
}

impl Sink for Printer<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        if self.files_only {
            self.flow = self.listing.add(self.name, true);
            return Ok(false);
        }
        Ok(self.print(line.bytes(), line.line_number(), true))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        Ok(self.print(line.bytes(), line.line_number(), false))
    }
}
