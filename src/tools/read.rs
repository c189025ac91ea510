//! `read`: a page of a text file, an image or a PDF. Memory does not grow with a UTF-8 file.

use std::io::{self, BufRead, BufReader, Read as _};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::encoding::{Decoded, utf16_of};
use super::{Access, BuiltIn, Context, Output, agent_files, hash, unsaved};
use crate::files::{self, text::BOM};
use crate::protocol::{FileAction, FileVersion, Image, Result, bail};
use crate::workspace::{MAX_FILE_BYTES, Opened};

const DEFAULT_LINES: usize = 2_000;
const MAX_BYTES: usize = 100_000;
const SNIFFED_BYTES: usize = 8_192;
const NOT_UTF8: &str = "[This file is not UTF-8, and its encoding is not known. Each U+FFFD stands for bytes that could not be read. edit keeps them; write would lose them.]";

#[derive(Deserialize, JsonSchema)]
struct Args {
    path: String,
    offset: Option<f64>,
    limit: Option<f64>,
}

/// `mounts` has the mount path and the folder of each of the agent's dependencies.
pub fn read(mounts: Vec<(String, PathBuf)>) -> BuiltIn {
    let description =
        "Read a whole file. Give offset and limit, in lines, only if it proves too long.";
    BuiltIn::blocking("read", description, Access::ReadOnly, move |args: Args, context| {
        let read_at = |path, context: &Context| read_file(&Args { path, ..args }, context);
        agent_files::with_fallback(&args.path, &mounts, context, read_at)
    })
}

fn read_file(args: &Args, context: &Context) -> Result<Output> {
    let Opened { size, mut reader } = unsaved::open(&args.path, context)?;
    // No tool writes a larger file, so its version is of no use.
    if size > MAX_FILE_BYTES {
        return show(args, size, &mut reader, context).map(|(output, _)| output);
    }
    let path = context.workspace.identify(&args.path);
    let mut reader = hash::Reader::new(reader);
    let (output, action) = show(args, size, &mut reader, context)?;
    let hash = reader.finish().map_err(|error| files::describe(&error, &args.path))?;
    Ok(Output { version: Some(FileVersion { path, hash, action }), ..output })
}

fn show(
    Args { path, offset, limit }: &Args,
    size: u64,
    file: &mut dyn io::Read,
    context: &Context,
) -> Result<(Output, FileAction)> {
    let failed = |error: io::Error| files::describe(&error, path);
    let mut start = Vec::new();
    (&mut *file).take(SNIFFED_BYTES as u64).read_to_end(&mut start).map_err(failed)?;

    let is_pdf = start.starts_with(b"%PDF-");
    let mime_type = if is_pdf { Some(Image::PDF) } else { Image::mime_type_of(&start) };
    if let Some(mime_type) = mime_type.filter(|_| is_pdf || size <= Image::MAX_BYTES) {
        files::check_size(size, Image::MAX_BYTES).map_err(failed)?;
        file.take(Image::MAX_BYTES).read_to_end(&mut start).map_err(failed)?;
        let text = format!("[{}: {path} ({size} bytes)]", if is_pdf { "PDF" } else { "Image" });
        let images = vec![Image::new(&start, mime_type)];
        return Ok((Output { images, ..text.into() }, FileAction::Opened));
    }
    if utf16_of(&start).is_some() {
        files::check_size(size, MAX_FILE_BYTES).map_err(failed)?;
        (&mut *file).take(MAX_FILE_BYTES).read_to_end(&mut start).map_err(failed)?;
        start = Decoded::new(&start).bytes.into_owned();
    }
    if mime_type.is_some() || start.contains(&0) {
        return Ok((format!("[Binary file: {path} ({size} bytes)]").into(), FileAction::Opened));
    }

    let first = offset.map_or(1, |line| line as usize).max(1);
    let limit =
        limit.map(|lines| lines as usize).filter(|lines| *lines > 0).unwrap_or(DEFAULT_LINES);
    let start = start.strip_prefix(BOM.as_bytes()).unwrap_or(&start);
    let page =
        Page::read(BufReader::new(start.chain(file)), first, limit, context).map_err(failed)?;
    if let Some(back) = offset.filter(|line| *line < 0.0) {
        let (total, from_end) =
            (page.total, (page.total + 1).saturating_sub(-back as usize).max(1));
        bail!("offset counts from 1. The file has {total} lines, so use offset={from_end}.");
    }
    if first > page.total.max(1) {
        bail!("Offset {first} is beyond end of file ({} lines)", page.total);
    }
    let action = match page.bytes.len() > MAX_BYTES {
        true => FileAction::Opened,
        false => FileAction::Read { first, last: first + page.lines - 1, total: page.total },
    };
    Ok((page.render(first, context).into(), action))
}

#[derive(Default)]
struct Page {
    /// Past `MAX_BYTES` only when one line alone is that long.
    bytes: Vec<u8>,
    lines: usize,
    total: usize,
    /// Some line of the file is not UTF-8.
    is_lossy: bool,
}

impl Page {
    fn read(
        mut reader: impl BufRead,
        first: usize,
        limit: usize,
        context: &Context,
    ) -> io::Result<Self> {
        let room = MAX_BYTES + 1 + context.workspace.secrets.longest();
        let mut page = Self::default();
        let mut line = Vec::new();
        let mut is_full = false;
        while (&mut reader).take(room as u64).read_until(b'\n', &mut line)? > 0 {
            if !line.ends_with(b"\n") {
                reader.skip_until(b'\n')?;
            }
            // A line that was cut may end inside a character.
            page.is_lossy |= str::from_utf8(&line)
                .is_err_and(|error| error.error_len().is_some() || line.len() < room);
            page.total += 1;
            if page.total >= first {
                is_full |= page.lines == limit
                    || (page.lines > 0 && page.bytes.len() + line.len() > MAX_BYTES);
                if !is_full {
                    page.bytes.append(&mut line);
                    page.lines += 1;
                }
            }
            line.clear();
            if page.total.is_multiple_of(1 << 16) {
                context.check_cancelled().map_err(io::Error::other)?;
            }
        }
        Ok(page)
    }

    fn render(&self, first: usize, context: &Context) -> String {
        let secrets = &context.workspace.secrets;
        let mut text = secrets.mask(&String::from_utf8_lossy(&self.bytes)).into_owned();
        let mut notes = Vec::from_iter(self.is_lossy.then(|| NOT_UTF8.to_owned()));
        if self.bytes.len() > MAX_BYTES {
            // The end of what was read may be half of a secret.
            let end = text.len().saturating_sub(secrets.longest()).min(MAX_BYTES);
            text.truncate(text.floor_char_boundary(end));
            notes.push(format!("[Line {first} is cut at {MAX_BYTES} bytes.]"));
        }
        let last = first + self.lines - 1;
        if last < self.total {
            let (total, next) = (self.total, last + 1);
            notes.push(format!(
                "[Showing lines {first}-{last} of {total}. Use offset={next} to continue.]"
            ));
        }
        if notes.is_empty() {
            return text;
        }
        let text = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text);
        format!("{text}\n\n{}", notes.join("\n"))
    }
}
