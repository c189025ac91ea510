//! Images that the user names, with a flag or in a line.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::env::Env;
use crate::files;
use crate::protocol::{Image, Result};

const MAX_IMAGES: usize = 8;

/// A terminal types a file that is dropped on it in quotes, or with a backslash before each space.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"\.(?i:png|jpe?g|gif|webp)";
    Regex::new(&format!(r#"'([^']+{name})'|"([^"]+{name})"|@?((?:\\ |[^\s'"])+{name})"#))
        .expect("the pattern is fixed")
});

pub(super) fn read(path: &Path, dir: &Path, env: &Env) -> Result<Image> {
    let bytes = files::read(&env.resolve(dir, path), Image::MAX_BYTES)?.ok_or("no such file")?;
    let mime_type = Image::mime_type_of(&bytes).ok_or("not a PNG, JPEG, GIF or WebP image")?;
    Ok(Image::new(&bytes, mime_type))
}

/// Those that exist, with their paths. Any other name is only text.
pub(super) fn named_in(line: &str, dir: &Path, env: &Env) -> Vec<(String, Image)> {
    let paths = WORD.captures_iter(line).filter_map(|found| found.iter().skip(1).flatten().next());
    let paths = paths.map(|path| path.as_str().replace("\\ ", " "));
    let images = paths.filter_map(|path| read(path.as_ref(), dir, env).ok().map(|it| (path, it)));
    images.take(MAX_IMAGES).collect()
}
