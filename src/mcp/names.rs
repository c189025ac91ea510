//! `<server>__<tool>`, in the form that every provider takes: at most 64 of `A-Za-z0-9_-`, starting
//! with a letter or `_`.

use std::collections::{HashMap, HashSet};

use aws_lc_rs::digest::{SHA256, digest};

use crate::files::text;

const MAX_CHARS: usize = 64;
const DIGEST_BYTES: usize = 4;

/// A name is given once, so a call in the history never comes to mean another tool.
#[derive(Default)]
pub struct Names {
    given: HashMap<(String, String), String>,
    taken: HashSet<String>,
}

impl Names {
    /// A name for each pair of server and tool. One that is too long or taken ends in a digest.
    pub fn assign(&mut self, pairs: &[(&str, &str)]) -> Vec<String> {
        // Names that are right as they stand go first, so that no cleaned one takes their place.
        for (server, tool) in pairs {
            if clean(server, tool) == format!("{server}__{tool}") {
                self.name(server, tool);
            }
        }
        pairs.iter().map(|(server, tool)| self.name(server, tool)).collect()
    }

    fn name(&mut self, server: &str, tool: &str) -> String {
        let give = || {
            let cleaned = clean(server, tool);
            let mut name = cleaned.clone();
            let mut attempt = 0;
            while name.len() > MAX_CHARS || !self.taken.insert(name.clone()) {
                let hash = digest(&SHA256, format!("{server}\0{tool}\0{attempt}").as_bytes());
                name = cleaned.chars().take(MAX_CHARS - 2 * DIGEST_BYTES - 1).collect();
                name.push('_');
                name += &text::hex(&hash.as_ref()[..DIGEST_BYTES]);
                attempt += 1;
            }
            name
        };
        self.given.entry((server.into(), tool.into())).or_insert_with(give).clone()
    }
}

fn clean(server: &str, tool: &str) -> String {
    let start = if server.starts_with(|c: char| c.is_ascii_digit() || c == '-') { "_" } else { "" };
    format!("{start}{server}__{tool}")
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
