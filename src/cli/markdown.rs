//! Markdown for a terminal, as it streams. A line is final once it ends, and a table once its last
//! row does; until then they are a preview. The only control sequences given are styles of ours.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use super::highlight::CodeBlock;
use super::screen::inert;

/// Each piece draws the preview anew, so one that has grown past this is made final.
const MAX_PREVIEW_BYTES: usize = 8_000;

const BOLD: u8 = 1;
const DIM: u8 = 2;
const ITALIC: u8 = 3;
const UNDERLINE: u8 = 4;
const STRUCK: u8 = 9;
const CYAN: u8 = 36;

#[derive(Clone)]
pub struct Markdown {
    /// Without colour the marks stay, since nothing else would show what they mean.
    has_colour: bool,
    line: String,
    /// The marks that opened the code block that we are in, and that block.
    fence: Option<(String, CodeBlock)>,
    table: Vec<String>,
}

#[derive(Default)]
struct Line {
    /// Indentation, and the marks of lists and quotes. Wrapped rows hang below its end.
    lead: String,
    /// Text, and its styles.
    spans: Vec<(String, Vec<u8>)>,
    /// The address of the link that is open, which is shown after its text.
    link: Option<String>,
}

impl Markdown {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, line: String::new(), fence: None, table: Vec::new() }
    }

    /// Gives the lines that this piece makes final.
    pub fn push(&mut self, piece: &str, width: usize) -> String {
        let mut done = String::new();
        for part in inert(piece).split_inclusive('\n') {
            self.line += part;
            if part.ends_with('\n') || self.line.len() > MAX_PREVIEW_BYTES {
                done += &self.end_line(width);
            }
        }
        done
    }

    pub fn preview(&self, width: usize) -> String {
        self.clone().finish(width)
    }

    /// Gives all that is left, and starts afresh.
    pub fn finish(&mut self, width: usize) -> String {
        let last = if self.line.is_empty() { String::new() } else { self.end_line(width) };
        self.fence = None;
        last + &self.end_table(width)
    }

    fn end_line(&mut self, width: usize) -> String {
        let line = std::mem::take(&mut self.line);
        let (line, bare) = (line.trim_end_matches('\n'), line.trim());
        if let Some((fence, block)) = &mut self.fence {
            if bare.starts_with(&*fence) && bare.chars().all(|c| fence.contains(c)) {
                self.fence = None;
                return self.paint(line, &[DIM]) + "\n";
            }
            let pieces =
                if self.has_colour { block.colour(line) } else { vec![(line.into(), None)] };
            let pieces = pieces.iter().map(|(text, colour)| self.paint(text, colour.as_slice()));
            return pieces.collect::<String>() + "\n";
        }
        if bare.starts_with('|') {
            self.table.push(bare.to_owned());
            let is_full = self.table.iter().map(String::len).sum::<usize>() > MAX_PREVIEW_BYTES;
            return if is_full { self.end_table(width) } else { String::new() };
        }
        let table = self.end_table(width);
        self.fence = opening_fence(bare);
        match self.fence {
            Some(_) => table + &self.paint(line, &[DIM]) + "\n",
            None => table + &self.wrap(&self.parse(line, width), width),
        }
    }

    /// In columns if they fit, and else as it was written.
    fn end_table(&mut self, width: usize) -> String {
        let source = std::mem::take(&mut self.table);
        let mut rows: Vec<Vec<Line>> = Vec::new();
        let mut styles = Vec::new();
        let mut is_whole = false;
        let text = source.join("\n");
        for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Table(_)) => is_whole = range == (0..text.len()),
                Event::Start(Tag::TableHead | Tag::TableRow) => rows.push(Vec::new()),
                Event::Start(Tag::TableCell) => {
                    styles = if rows.len() == 1 { vec![BOLD] } else { Vec::new() };
                    rows.last_mut().into_iter().for_each(|row| row.push(Line::default()));
                }
                event => {
                    if let Some(cell) = rows.last_mut().and_then(|row| row.last_mut()) {
                        cell.add(event, &mut styles, width);
                    }
                }
            }
        }
        let widest = |at| rows.iter().filter_map(|row| row.get(at)).map(Line::width).max();
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        let separators = |row: &str| row.matches('|').count() - row.matches("\\|").count();
        // The parser drops the cells that a row has beyond the header's.
        let has_extra = source.iter().any(|row| separators(row) > widths.len() + 1);
        let fits = widths.iter().map(|width| width + 2).sum::<usize>() <= width + 2;
        if !(self.has_colour && is_whole && fits) || has_extra {
            return source.iter().map(|row| self.wrap(&self.parse(row, width), width)).collect();
        }
        let draw = |row: &Vec<Line>| {
            let cells = row.iter().zip(&widths).map(|(cell, width)| {
                let spans = cell.spans.iter().map(|(text, styles)| self.paint(text, styles));
                spans.collect::<String>() + &" ".repeat(width + 2 - cell.width())
            });
            cells.collect::<String>().trim_end().to_owned() + "\n"
        };
        rows.iter().map(draw).collect()
    }

    fn parse(&self, source: &str, width: usize) -> Line {
        let bare = source.trim_start();
        let lead = source[..source.len() - bare.len()].replace('\t', "    ");
        let (mut line, mut styles) = (Line { lead: lead.clone(), ..Line::default() }, Vec::new());
        if self.has_colour {
            for event in Parser::new_ext(bare, Options::ENABLE_STRIKETHROUGH) {
                line.add(event, &mut styles, width);
            }
        }
        // Such as a link's definition, which has no look of its own.
        if line.spans.is_empty() && (line.lead == lead || !bare.starts_with('>')) {
            return Line { lead, spans: vec![(bare.to_owned(), Vec::new())], link: None };
        }
        line
    }

    /// Breaks at spaces. A word that is too long, such as a URL, is left for the terminal to break.
    fn wrap(&self, line: &Line, width: usize) -> String {
        // Later rows keep a quote's bars, unless the indentation would take half of the room.
        let lead = if line.lead.width() < width / 2 { line.lead.as_str() } else { "" };
        let hanging = lead.replace(|mark| mark != '│', " ");
        // Each word has its own styles, so that none runs on into the next row's indentation.
        let paint = |(text, styles): &(String, Vec<u8>)| {
            Vec::from_iter(text.split(' ').map(|word| self.paint(word, styles))).join(" ")
        };
        let options = textwrap::Options::new(width)
            .initial_indent(&line.lead)
            .subsequent_indent(&hanging)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        textwrap::fill(&line.spans.iter().map(paint).collect::<String>(), options) + "\n"
    }

    fn paint(&self, text: &str, styles: &[u8]) -> String {
        if !self.has_colour || styles.is_empty() || text.is_empty() {
            return text.to_owned();
        }
        let codes: Vec<_> = styles.iter().map(u8::to_string).collect();
        format!("\x1b[{}m{text}\x1b[0m", codes.join(";"))
    }
}

impl Line {
    fn width(&self) -> usize {
        self.spans.iter().map(|(text, _)| text.width()).sum()
    }

    fn add(&mut self, event: Event, styles: &mut Vec<u8>, width: usize) {
        let mut say = |text: &str, style: Option<u8>| {
            // Only the innermost few, however deep the marks nest.
            let styles = styles.iter().rev().take(4).copied().chain(style).collect();
            // An entity such as `&#27;` has just become the character itself.
            self.spans.push((inert(text).replace('\n', " "), styles));
        };
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => say(&text, None),
            Event::Code(text) => say(&text, Some(CYAN)),
            Event::Rule => say(&"─".repeat(width.min(40)), Some(DIM)),
            Event::Start(
                Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. },
            ) => {
                if link_type == pulldown_cmark::LinkType::Inline {
                    self.link = Some(format!(" ({dest_url})"));
                }
                styles.push(UNDERLINE);
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                styles.pop();
                self.spans.extend(self.link.take().map(|url| (inert(&url), vec![DIM])));
            }
            Event::Start(Tag::Heading { .. } | Tag::Strong) => styles.push(BOLD),
            Event::Start(Tag::Emphasis) => styles.push(ITALIC),
            Event::Start(Tag::Strikethrough) => styles.push(STRUCK),
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough) => {
                styles.pop();
            }
            Event::Start(Tag::List(Some(number))) => self.lead += &format!("{number}. "),
            Event::Start(Tag::List(None)) => self.lead += "• ",
            Event::Start(Tag::BlockQuote(_)) => self.lead += "│ ",
            _ => {}
        }
    }
}

fn opening_fence(line: &str) -> Option<(String, CodeBlock)> {
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let info = line.trim_start_matches(mark);
    let fence = &line[..line.len() - info.len()];
    (fence.len() >= 3 && !info.contains('`'))
        .then(|| (fence.to_owned(), CodeBlock::new(info.trim())))
}

#[cfg(test)]
mod tests {
    use super::Markdown;

    #[test]
    fn any_text_looks_the_same_however_it_is_cut() {
        const PIECES: [&str; 16] = [
            "\n", "\n\n", "# ", "- ", "1. ", "> ", "```", "**", "`", "|", "|---|", "[a](b)", " ",
            "word", "世界", "\r\n",
        ];
        for seed in 0..1_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text: String = (0..40).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
            let width = random.usize(10..80);
            let (mut whole, mut cut) = (Markdown::new(true), Markdown::new(true));
            let expected = whole.push(&text, width) + &whole.finish(width);
            let pieces = text.split_inclusive(|_| true);
            let shown: String = pieces.map(|piece| cut.push(piece, width)).collect();
            assert_eq!(shown + &cut.finish(width), expected, "seed {seed}");
        }
    }
}
