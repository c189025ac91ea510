//! The files that people write, and the changes that are made to them.

use std::collections::{BTreeMap, HashSet};

use gitagent::env::{Env, Precedence};
use gitagent::files::text::{BOM, decode};
use gitagent::files::yaml::frontmatter::{Markdown, quote_prose};
use gitagent::files::yaml::{edit, parse_tree};
use gitagent::workflow::Definition;
use gitagent::{mcp, memory};
use serde_json::{Value, json};

use super::parts;

pub fn dotenv(text: &str) {
    let read = |text: &str| {
        let mut env = Env::default();
        env.add_dotenv(&[decode(text.as_bytes()).text], Precedence::Files);
        env.vars().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let text = text.replace('\r', "").replace(BOM, "");
    let found: BTreeMap<_, _> = read(&text);
    for (name, value) in &found {
        assert!(!name.is_empty() && !name.contains(['=', '\0', ' ']) && !value.contains('\0'));
        assert!(text.contains(name) && text.contains(value), "something was expanded");
    }
    assert_eq!(read(&format!("{BOM}{}", text.replace('\n', "\r\n"))), found);
    assert_eq!(read(&format!("{text}\nLAST=1"))["LAST"], "1");

    // A value is not searched again.
    let mut env = Env::default();
    env.set("A", "${A}".into());
    assert!(env.expand(&format!("{text}\n}}}} ${{A}}")).ends_with("${A}"));
}

/// Two secrets, and a text in which `<` and `>` stand for them.
pub fn secrets(input: &str) {
    let [first, second, text] = parts(input);
    let values = [first, second].map(str::trim);
    // Such a value could be found in a mask, or be made by putting one in.
    let is_unfit = |value: &str| value.chars().count() < 12 || value.contains(['[', ']', ':']);
    let text = text.replace('<', values[0]).replace('>', values[1]);
    if values.into_iter().any(is_unfit) || text.contains("[masked") {
        return;
    }
    let mut env = Env::default();
    env.set("A_KEY", values[0].into());
    env.set("B_KEY", values[1].into());
    let secrets = env.secrets();
    let is_clean = |text: &str| values.iter().all(|value| !text.contains(value));

    let masked = secrets.mask(&text);
    assert!(is_clean(&masked));
    assert_eq!(secrets.mask(&masked), masked);
    // A secret's JSON spelling has the same mask, so only a plain one comes back exactly.
    if values.iter().all(|value| json!(value).to_string().len() == value.len() + 2) {
        assert_eq!(secrets.restore(&masked, text.as_bytes()).unwrap(), text);
    }
    let mut line = json!({ &text: [&text] }).to_string();
    secrets.mask_json(&mut line);
    let stored: BTreeMap<String, [String; 1]> = serde_json::from_str(&line).unwrap();
    assert!(stored.iter().all(|(key, [value])| is_clean(key) && is_clean(value)));
}

pub fn yaml(text: &str) {
    let Ok(tree) = parse_tree(text) else { return };
    let declared = mcp::declared(&tree, &Value::Null);
    let names: HashSet<_> = declared.servers.iter().map(|server| &server.name).collect();
    assert_eq!(names.len(), declared.servers.len());
    // A run is known again by its inputs, so their order must not count.
    if let Ok(inputs) = Definition::parse(&tree)
        .and_then(|workflow| workflow.inputs(&[]).map_err(|error| error.message.into()))
    {
        assert!(inputs.keys().is_sorted());
    }
    let written = serde_yaml::to_string(&tree).unwrap();
    // No-break spaces in a layout are read as spaces.
    if !written.contains('\u{a0}') {
        assert_eq!(parse_tree(&written).unwrap(), tree);
    }
}

/// A path of keys, a value and a file.
pub fn yaml_edit(input: &str) {
    let input = input.replace('\u{a0}', " ");
    let [path, value, text] = parts(&input);
    let path: Vec<_> = path.split('.').collect();
    let value = serde_json::from_str(value).unwrap_or_else(|_| json!(value));
    let Ok(edited) = edit::set(text, &path, &value) else { return };
    let read = |text: &str| parse_tree(&format!("{}\n", text.trim_start_matches(BOM))).unwrap();
    let (old, new) = (read(text), read(&edited));
    assert_eq!(edit::set(&edited, &path, &value).unwrap(), edited);
    assert_eq!(edited.starts_with(BOM), text.starts_with(BOM));
    // A last block of text may own the line end that `read` adds.
    if !edited.contains(['|', '>']) && !text.contains(['|', '>']) {
        assert_eq!(*path.iter().fold(&new, |place, key| &place[*key]), value);
        let mut others = old.as_object().into_iter().flatten().filter(|(key, _)| *key != path[0]);
        assert!(others.all(|(key, value)| new[key] == *value));
    }
    if let Ok(removed) = edit::remove(&edited, &path[..1]) {
        assert!(read(&removed).get(path[0]).is_none());
    }
}

pub fn frontmatter(text: &str) {
    let markdown = Markdown::split(text);
    assert!(text.ends_with(markdown.body));
    assert!(markdown.first_prose().is_none_or(|prose| !prose.contains(char::is_control)));
    let Some(block) = markdown.block.clone() else { return assert_eq!(markdown.body, text) };
    assert!(block.end + "---".len() <= text.len() - markdown.body.len());
    let yaml = &text[block];
    assert_eq!(quote_prose(yaml).lines().count(), yaml.lines().count());
    // What follows the block has no say in its fields.
    let longer = format!("{text}\n---\nname: other\n---\n");
    assert_eq!(Markdown::split(&longer).fields().ok(), markdown.fields().ok());
}

/// What a session saw, what the file holds, and what the session saves.
pub fn merge(input: &str) {
    let [seen, current, saved] = parts(input);
    let facts = |text| -> HashSet<&str> {
        let is_fact = |line: &&str| {
            line.contains(char::is_alphanumeric)
                && !line.starts_with("```")
                && !line.starts_with("# ")
        };
        str::lines(text).map(str::trim).filter(is_fact).collect()
    };
    let merged = memory::merge(seen, current, saved);
    assert_eq!(memory::merge(current, current, saved), saved);
    let [seen, current, saved, merged] = [seen, current, saved, &merged].map(facts);
    let either = &current | &saved;
    assert!(merged.is_subset(&either), "a line was made up");
    assert!((&either - &seen).is_subset(&merged), "a new line was lost");
    assert!((&current & &saved).is_subset(&merged), "a line that nobody removed was lost");
}
