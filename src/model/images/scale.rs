//! Scales an image down to a size that every API accepts. This is blocking work.

use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};

use crate::protocol::Image;

/// Anthropic's limit for a request with many images. Models see about this much of any image.
const MAX_SIDE: u32 = 2_000;
/// 5 MB as base64, the lowest of the providers' limits.
const MAX_SENT_BYTES: usize = 3_750_000;
/// Limits memory, because a small file can declare huge dimensions.
const MAX_DECODED_BYTES: u64 = 256 << 20;
const JPEG_QUALITY: u8 = 85;

pub enum Fitted {
    /// It is within the limits, and this is its real type.
    Unchanged(&'static str),
    /// Its header cannot be parsed, but it is small enough to send unchanged.
    Unreadable,
    /// The re-encoded image, with its dimensions before and after.
    Scaled(Image, [(u32, u32); 2]),
}

/// Fails if the image is too large and cannot be scaled.
/// Without `takes_gif`, a GIF becomes a picture of its first frame.
pub fn fit(base64: &str, takes_gif: bool) -> ImageResult<Fitted> {
    let bytes = BASE64_STANDARD.decode(base64).unwrap_or_default();
    let is_small_enough = base64.len() / 4 * 3 <= MAX_SENT_BYTES;
    let decoder = match open(&bytes) {
        Ok(decoder) => decoder,
        Err(_) if is_small_enough => return Ok(Fitted::Unreadable),
        Err(error) => return Err(error),
    };
    let (width, height) = decoder.dimensions();
    let fits = is_small_enough && width.max(height) <= MAX_SIDE;
    match Image::mime_type_of(&bytes) {
        Some(kind) if fits && (takes_gif || kind != "image/gif") => Ok(Fitted::Unchanged(kind)),
        kind => scale(decoder, kind == Some("image/jpeg")),
    }
}

fn limits() -> Limits {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    limits
}

fn open(bytes: &[u8]) -> ImageResult<impl ImageDecoder + '_> {
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    reader.limits(limits());
    reader.into_decoder()
}

fn scale(mut decoder: impl ImageDecoder, is_photo: bool) -> ImageResult<Fitted> {
    limits().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut whole = DynamicImage::from_decoder(decoder)?;
    // The new file has no EXIF data to say which way is up.
    whole.apply_orientation(orientation);
    let mut side = whole.width().max(whole.height()).min(MAX_SIDE);
    let mut as_jpeg = is_photo;
    loop {
        let small = whole.thumbnail(side, side);
        let mut bytes = Vec::new();
        if as_jpeg {
            JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY)
                .encode_image(&small.to_rgb8())?;
        } else {
            small.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        }
        if bytes.len() <= MAX_SENT_BYTES {
            let image = Image::new(&bytes, if as_jpeg { "image/jpeg" } else { "image/png" });
            return Ok(Fitted::Scaled(image, [&whole, &small].map(|it| (it.width(), it.height()))));
        }
        // JPEG is smaller, but it would turn a transparent background black.
        if as_jpeg || whole.color().has_alpha() {
            side = side / 4 * 3;
        } else {
            as_jpeg = true;
        }
    }
}
