//! The folder of the user's sign-ins to MCP servers, and the masking of the tokens in it. All are
//! masked in every session, whichever agent they are for, since a command can print any of them.

use std::path::PathBuf;

use serde_json::Value;

use crate::env::{Env, SecretSource};
use crate::files;

pub const MAX_SIGN_IN_BYTES: u64 = 4 << 20;
const SECRET_FIELDS: [&str; 3] = ["accessToken", "refreshToken", "clientSecret"];
/// Masking a shorter value would garble ordinary text.
const MIN_SECRET_BYTES: usize = 8;

pub fn sign_ins_folder(env: &Env) -> PathBuf {
    env.home().join(".gitagent").join("mcp-sign-ins")
}

/// The names and values to mask, of one stored sign-in.
pub fn secrets_of_sign_in(sign_in: &Value) -> Vec<(String, String)> {
    let values = SECRET_FIELDS.iter().filter_map(|field| sign_in[field].as_str());
    let values = values.filter(|value| value.len() >= MIN_SECRET_BYTES);
    values.map(|value| ("MCP_SIGN_IN".into(), value.into())).collect()
}

/// Each later `refresh` of the secrets of `env` or its clones reads the sign-ins.
pub fn watch_sign_ins(env: &mut Env) {
    let folder = SignIns(sign_ins_folder(env));
    env.share_secrets().watch(Box::new(folder));
}

struct SignIns(PathBuf);

impl SecretSource for SignIns {
    fn read_changes(&mut self) -> Vec<(String, String)> {
        let read = |path: PathBuf| files::read_json(&path, MAX_SIGN_IN_BYTES);
        files::entries(&self.0).filter_map(read).flat_map(|it| secrets_of_sign_in(&it)).collect()
    }

    fn is_unchanged_at_a_glance(&self) -> bool {
        !self.0.exists()
    }
}
