//! Which of a remote's branches and tags a manifest's `version` means.

use semver::{Version, VersionReq};

/// The branch or tag of that name, else the highest tag in that range.
pub(super) fn choose<'r>(wanted: &str, refs: &[&'r str]) -> Option<&'r str> {
    let tags = || refs.iter().filter_map(|name| name.strip_prefix("refs/tags/"));
    let branches = refs.iter().filter_map(|name| name.strip_prefix("refs/heads/"));
    branches.chain(tags()).find(|name| *name == wanted).or_else(|| {
        let ranges: Vec<_> = wanted.split("||").map(range).collect::<Option<_>>()?;
        tags()
            .filter_map(|tag| Some((Version::parse(without_v(tag)).ok()?, tag)))
            .filter(|(version, _)| ranges.iter().any(|range| range.matches(version)))
            .max()
            .map(|(_, tag)| tag)
    })
}

/// Reads a range as npm does. The `semver` crate follows Cargo, which wants commas between
/// comparisons and takes a bare `1.2.0` for `^1.2.0`.
fn range(text: &str) -> Option<VersionReq> {
    let text = match text.split_once(" - ") {
        Some((low, high)) => format!(">={low} <={high}"),
        None => text.to_owned(),
    };
    let mut comparisons = Vec::new();
    let mut operator = String::new();
    for word in text.split([' ', ',']) {
        let version = word.trim_start_matches(['<', '>', '=', '^', '~']);
        operator.push_str(&word[..word.len() - version.len()]);
        let version = without_v(version);
        if operator.is_empty() && version.starts_with(|c: char| c.is_ascii_digit()) {
            operator.push('=');
        }
        if !version.is_empty() {
            comparisons.push(std::mem::take(&mut operator) + version);
        }
    }
    VersionReq::parse(&comparisons.join(",")).ok()
}

fn without_v(version: &str) -> &str {
    version.strip_prefix(['v', 'V']).unwrap_or(version)
}
