//! Lets the file tools work in UTF-8 on a file that is saved as UTF-16. Only a byte order mark
//! names an encoding, and nothing is guessed.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

pub(super) struct Decoded<'a> {
    /// UTF-8, with the file's byte order mark if it has one. If the file's encoding is not known,
    /// these are its own bytes.
    pub bytes: Cow<'a, [u8]>,
    utf16: Option<&'static Encoding>,
}

/// The UTF-16 that a file's first bytes announce.
pub(super) fn utf16_of(start: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_bom(start).map(|(encoding, _)| encoding).filter(|encoding| *encoding != UTF_8)
}

impl<'a> Decoded<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        let utf16 = utf16_of(file);
        let text =
            utf16.and_then(|it| it.decode_without_bom_handling_and_without_replacement(file));
        // UTF-32 and some binary formats start with the same two bytes.
        match text.filter(|text| !text.contains('\0')) {
            Some(text) => Self { bytes: text.into_owned().into_bytes().into(), utf16 },
            None => Self { bytes: file.into(), utf16: None },
        }
    }

    /// Whether every byte of the file was understood.
    pub fn is_exact(&self) -> bool {
        str::from_utf8(&self.bytes).is_ok()
    }

    /// Turns changed `bytes` back into the file's encoding.
    pub fn encode(&self, bytes: Vec<u8>) -> Vec<u8> {
        let Some(encoding) = self.utf16 else { return bytes };
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        String::from_utf8_lossy(&bytes).encode_utf16().flat_map(to_bytes).collect()
    }
}
