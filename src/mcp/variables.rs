//! Fills in the variables of a server's settings.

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

    fn text(&mut self, text: &str) -> String {
        self.env.expand_noting(text, &mut self.unset)
    }
}
