//! What must hold of each parser and merge, whatever it is given. An input's first line names
//! its check, so one binary serves them all.

mod definitions;
mod languages;
mod messages;
mod permissions;
mod records;
mod streams;
mod texts;

use std::fs;

use tempfile::TempDir;

type Check = fn(&[u8]);

pub const CHECKS: &[(&str, Check)] = &[
    ("sse", streams::sse),
    ("frames", streams::frames),
    ("chat", |body| streams::wire("local:m@http://127.0.0.1", body)),
    ("messages", |body| streams::wire("anthropic:m@http://127.0.0.1", body)),
    ("gemini", |body| streams::wire("google:m@http://127.0.0.1", body)),
    ("responses", |body| streams::wire("openai:gpt-5", body)),
    ("ollama", streams::ollama),
    ("markdown", |input| as_text(input, streams::markdown)),
    ("highlight", |input| as_text(input, streams::highlight)),
    ("think-tags", |input| as_text(input, streams::think_tags)),
    ("written-call", |input| as_text(input, messages::written_call)),
    ("html", |input| as_text(input, messages::html)),
    ("mcp-message", messages::mcp_message),
    ("mcp-names", |input| as_text(input, messages::mcp_names)),
    ("request-id", |input| as_text(input, messages::request_id)),
    ("shell", |input| as_text(input, permissions::shell)),
    ("rule", |input| as_text(input, permissions::rule)),
    ("eval-case", |input| as_text(input, definitions::eval_case)),
    ("skill-evals", |input| as_text(input, definitions::skill_evals)),
    ("mcp-file", |input| as_text(input, definitions::mcp_file)),
    ("claude-parts", |input| as_text(input, definitions::claude_parts)),
    ("remote", |input| as_text(input, definitions::remote)),
    ("dotenv", |input| as_text(input, texts::dotenv)),
    ("secrets", |input| as_text(input, texts::secrets)),
    ("yaml", |input| as_text(input, texts::yaml)),
    ("yaml-edit", |input| as_text(input, texts::yaml_edit)),
    ("frontmatter", |input| as_text(input, texts::frontmatter)),
    ("merge", |input| as_text(input, texts::merge)),
    ("expression", |input| as_text(input, languages::expression)),
    ("template", |input| as_text(input, languages::template)),
    ("model", |input| as_text(input, languages::model)),
    ("verdict", |input| as_text(input, languages::verdict)),
    ("cron", |input| as_text(input, languages::cron)),
    ("journal", records::journal),
    ("fold", records::fold),
    ("audit", records::audit),
    ("store", records::store),
    ("store-record", |input| as_text(input, records::store_record)),
];

/// Gives the name of the check that ran, if the input names one.
pub fn run(input: &[u8]) -> Option<&'static str> {
    let (name, rest) = input.split_at(input.iter().position(|byte| *byte == b'\n')?);
    let (name, check) = CHECKS.iter().find(|(known, _)| known.as_bytes() == name)?;
    check(&rest[1..]);
    Some(name)
}

fn as_text(input: &[u8], check: fn(&str)) {
    check(&String::from_utf8_lossy(input));
}

/// The text's first `N` parts between `~` signs, of which the last has the rest.
fn parts<const N: usize>(text: &str) -> [&str; N] {
    let mut parts = text.splitn(N, '~');
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

/// A temporary folder with these paths and texts.
fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let file = folder.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    folder
}
