//! Helpers for building request URLs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

/// Appends `path` to `base`, unless the user's URL already ends with it. Keeps the query.
pub fn join_path(mut base: Url, path: &str) -> Url {
    let start = base.path().trim_end_matches('/');
    base.set_path(&format!("{}{path}", start.strip_suffix(path).unwrap_or(start)));
    base
}

/// Percent-encodes `text` as one segment of a URL path.
pub fn encode_segment(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}
