//! What a terminal would show once a command has ended: the last frame of what was redrawn, and no
//! escape sequences. Lines are never wrapped. Time and memory grow in step with the input.

use std::borrow::Cow;
use std::collections::VecDeque;

use vte::{Params, Parser, Perform};

/// The cursor can reach this many lines. Earlier ones have scrolled away, and are final.
const ROWS: usize = 50;
const MIN_BLANKS: usize = 64 << 10;

pub fn render(output: &str) -> Cow<'_, str> {
    if !output.contains(['\x1b', '\r', '\x08', '\x07']) {
        return output.into();
    }
    let mut screen = Screen {
        rows: VecDeque::from([Row::default()]),
        blanks_left: output.len().max(MIN_BLANKS),
        ..Screen::default()
    };
    for line in output.split_inclusive('\n') {
        let crlf = line.strip_suffix("\r\n").filter(|text| !text.contains('\r'));
        // With a new parser for each line, a sequence that never ends cannot hide the rest.
        Parser::new().advance(&mut screen, crlf.unwrap_or(line.trim_end_matches('\n')).as_bytes());
        if line.ends_with('\n') {
            screen.rows[screen.row].is_crlf = crlf.is_some();
            screen.line_feed();
        }
    }
    screen.finish().into()
}

#[derive(Default)]
struct Screen {
    scrolled: String,
    /// Never empty, and `row` is in it.
    rows: VecDeque<Row>,
    row: usize,
    column: usize,
    saved: (usize, usize),
    /// A few bytes can ask for thousands of blanks, so their total is bounded.
    blanks_left: usize,
}

#[derive(Default)]
struct Row {
    cells: Vec<char>,
    /// A line that was not redrawn keeps its ending, so that a file reads as it is.
    is_crlf: bool,
}

impl Row {
    fn write_to(&self, text: &mut String) {
        text.extend(&self.cells);
        text.push_str(if self.is_crlf { "\r\n" } else { "\n" });
    }
}

impl Screen {
    fn line_feed(&mut self) {
        if self.row + 1 == ROWS {
            self.rows.pop_front().unwrap_or_default().write_to(&mut self.scrolled);
            self.saved.0 = self.saved.0.saturating_sub(1);
        }
        self.move_to(self.row + 1, 0);
    }

    fn move_to(&mut self, row: usize, column: usize) {
        (self.row, self.column) = (row.min(ROWS - 1), column);
        self.rows.resize_with(self.rows.len().max(self.row + 1), Row::default);
    }

    /// Returns how many of the wanted blanks the budget allows.
    fn take_blanks(&mut self, wanted: usize) -> usize {
        let granted = wanted.min(self.blanks_left);
        self.blanks_left -= granted;
        granted
    }

    fn erase_in_line(&mut self, mode: usize) {
        let (row, column) = (self.row, self.column);
        match mode {
            0 => self.rows[row].cells.truncate(column),
            1 if column + 1 < self.rows[row].cells.len() => {
                let count = self.take_blanks(column + 1);
                self.rows[row].cells[..count].fill(' ');
            }
            _ => self.rows[row].cells.clear(),
        }
    }

    fn erase_in_screen(&mut self, mode: usize) {
        match mode {
            0 => self.rows.truncate(self.row + 1),
            1 => self.rows.range_mut(..self.row).for_each(|row| row.cells.clear()),
            2 => {
                self.rows.clear();
                self.move_to(0, 0);
            }
            _ => return,
        }
        self.erase_in_line(mode);
    }

    fn finish(mut self) -> String {
        // Lines below the cursor that were erased show nothing.
        let last_shown = self.rows.iter().rposition(|row| !row.cells.is_empty());
        let last = last_shown.unwrap_or(0).max(self.row);
        self.rows.range(..last).for_each(|row| row.write_to(&mut self.scrolled));
        self.scrolled.extend(&self.rows[last].cells);
        self.scrolled
    }
}

impl Perform for Screen {
    fn print(&mut self, character: char) {
        let length = self.rows[self.row].cells.len();
        if self.column < length {
            self.rows[self.row].cells[self.column] = character;
        } else {
            self.column = length + self.take_blanks(self.column - length);
            let cells = &mut self.rows[self.row].cells;
            cells.resize(self.column, ' ');
            cells.push(character);
        }
        self.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.column = 0,
            0x08 => self.column = self.column.saturating_sub(1),
            // The bell, and the shifts between character sets.
            0x07 | 0x0e | 0x0f => {}
            // Tabs, and the NULs of `find -print0`, separate words.
            _ => self.print(byte.into()),
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], ignore: bool, action: char) {
        if ignore || !intermediates.is_empty() {
            return;
        }
        let mut numbers = params.iter().map(|param| param.first().map_or(0, |it| usize::from(*it)));
        let (first, second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        let (count, row, column) = (first.max(1), self.row, self.column);
        match action {
            'A' => self.move_to(row.saturating_sub(count), column),
            'B' => self.move_to(row + count, column),
            'C' => self.move_to(row, column + count),
            'D' => self.move_to(row, column.saturating_sub(count)),
            'E' => self.move_to(row + count, 0),
            'F' => self.move_to(row.saturating_sub(count), 0),
            'G' => self.move_to(row, count - 1),
            'H' | 'f' => self.move_to(count - 1, second.max(1) - 1),
            'J' => self.erase_in_screen(first),
            'K' => self.erase_in_line(first),
            's' => self.saved = (row, column),
            'u' => self.move_to(self.saved.0, self.saved.1),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _ignore: bool, byte: u8) {
        match (intermediates, byte) {
            ([], b'7') => self.saved = (self.row, self.column),
            ([], b'8') => self.move_to(self.saved.0, self.saved.1),
            ([], b'M') => self.move_to(self.row.saturating_sub(1), self.column),
            ([], b'c') => self.erase_in_screen(2),
            _ => {}
        }
    }
}
