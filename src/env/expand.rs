//! Fills in `${VAR}`, `${VAR:-default}` and OpenGAP's `${{ env.VAR }}`.

use std::collections::BTreeSet;

use super::Env;

impl Env {
    /// An unset variable gives nothing.
    pub fn expand(&self, text: &str) -> String {
        self.expand_noting(text, &mut BTreeSet::new())
    }

    /// What is no reference, such as a script's `${1}`, stays. A value is not searched again.
    pub fn expand_noting(&self, text: &str, unset: &mut BTreeSet<String>) -> String {
        let mut pieces = text.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let Some((name, default, rest)) = reference(piece) else {
                filled.extend(["${", piece]);
                continue;
            };
            let value = self.get(name).or(default);
            if value.is_none() {
                unset.insert(name.to_owned());
            }
            filled.extend([value.unwrap_or_default(), rest]);
        }
        filled
    }
}

/// The name, the default and the text after the reference, of what follows a `${`.
fn reference(piece: &str) -> Option<(&str, Option<&str>, &str)> {
    let (inside, rest) = match piece.strip_prefix('{') {
        Some(piece) => {
            let (inside, rest) = piece.split_once("}}")?;
            (inside.trim().strip_prefix("env.")?, rest)
        }
        None => piece.split_once('}')?,
    };
    let (name, default) = match inside.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (inside, None),
    };
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some((name, default, rest))
}
