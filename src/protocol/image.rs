//! A picture or a PDF for the model, in a prompt or a tool's result.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::{Result, bail};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "GCImage"))]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// Base64.
    pub data: String,
    pub mime_type: String,
}

impl Image {
    /// The largest file that is taken as an image. A model is sent a smaller copy if it needs one.
    pub const MAX_BYTES: u64 = 20_000_000;

    pub const PDF: &str = "application/pdf";

    pub fn is_pdf(&self) -> bool {
        self.mime_type == Self::PDF
    }

    pub fn new(bytes: &[u8], mime_type: &str) -> Self {
        Self { data: BASE64_STANDARD.encode(bytes), mime_type: mime_type.into() }
    }

    /// The type of a file that starts so, if it is one of those that models take.
    pub fn mime_type_of(start: &[u8]) -> Option<&'static str> {
        match start {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] if start.contains(&0) => {
                Some("image/gif")
            }
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            _ => None,
        }
    }
}

pub const MAX_MESSAGE_BYTES: usize = 100 << 20;

/// Refuses a prompt or a result that no model takes, before a journal has to hold it.
pub fn check_message_size(text: &str, images: &[Image]) -> Result<()> {
    if text.len() + images.iter().map(|image| image.data.len()).sum::<usize>() > MAX_MESSAGE_BYTES {
        bail!("The message is larger than the limit of {} MB", MAX_MESSAGE_BYTES >> 20);
    }
    Ok(())
}
