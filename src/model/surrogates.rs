//! Servers written in JavaScript or Java cut text between UTF-16 units, so an emoji can arrive as
//! `\ud83d` in one event and `\ude00` in the next. Neither half is valid JSON text for Rust.

const ESCAPE: usize = r"\u0000".len();

#[derive(Default)]
pub struct SurrogateJoiner {
    /// A high surrogate, held until its low surrogate arrives.
    waiting: Option<u16>,
}

impl SurrogateJoiner {
    pub fn repair(&mut self, json: String) -> String {
        let unit = |at: usize| {
            u16::from_str_radix(json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok()
        };
        let (mut repaired, mut copied, mut at) = (String::new(), 0, 0);
        while let Some(found) = json.as_bytes().get(at..).and_then(|it| memchr::memchr(b'\\', it)) {
            at += found;
            let replacement = match unit(at) {
                Some(0xd800..0xdc00) if matches!(unit(at + ESCAPE), Some(0xdc00..0xe000)) => {
                    at += 2 * ESCAPE;
                    continue;
                }
                Some(first @ 0xd800..0xdc00) => {
                    self.waiting = Some(first);
                    String::new()
                }
                Some(second @ 0xdc00..0xe000) => {
                    let pair: Vec<_> = self.waiting.take().into_iter().chain([second]).collect();
                    String::from_utf16_lossy(&pair)
                }
                _ => {
                    // Past the escaped character, which may be a backslash.
                    at += 2;
                    continue;
                }
            };
            repaired = repaired + &json[copied..at] + &replacement;
            at += ESCAPE;
            copied = at;
        }
        if copied == 0 { json } else { repaired + &json[copied..] }
    }
}
