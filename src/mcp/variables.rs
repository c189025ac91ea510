//! Fills in `${VAR}`, `${VAR:-default}` and OpenGAP's `${{ env.VAR }}`.

use std::collections::BTreeSet;

use super::config::{Pairs, Transport};
use crate::env::Env;

/// The transport with its variables filled in, and the names of those that are not set.
pub(super) fn fill(transport: &Transport, env: &Env) -> (Transport, BTreeSet<String>) {
    let mut filler = Filler { env, unset: BTreeSet::new() };
    let filled = match transport {
        Transport::Stdio { command, args, env, cwd } => Transport::Stdio {
            command: filler.text(command),
            args: args.iter().map(|arg| filler.text(arg)).collect(),
            env: filler.pairs(env),
            cwd: cwd.as_deref().map(|cwd| filler.text(cwd)),
        },
        Transport::Http { url, headers } => {
            Transport::Http { url: filler.text(url), headers: filler.pairs(headers) }
        }
        Transport::Sse { url, headers } => {
            Transport::Sse { url: filler.text(url), headers: filler.pairs(headers) }
        }
    };
    (filled, filler.unset)
}

struct Filler<'e> {
    env: &'e Env,
    unset: BTreeSet<String>,
}

impl Filler<'_> {
    fn pairs(&mut self, pairs: &Pairs) -> Pairs {
        pairs.iter().map(|(name, value)| (name.clone(), self.text(value))).collect()
    }

    /// What is no reference, such as a script's `${1}`, stays. A value is not searched again.
    fn text(&mut self, text: &str) -> String {
        let mut pieces = text.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let Some((name, default, rest)) = reference(piece) else {
                filled.extend(["${", piece]);
                continue;
            };
            let value = self.env.get(name).or(default);
            if value.is_none() {
                self.unset.insert(name.to_owned());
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
