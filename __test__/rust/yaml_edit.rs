//! Edits change one value and keep the rest of the file.

use fastrand::Rng;
use gitagent::files::text::{self, Style};
use gitagent::files::yaml::{self, edit};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

fn meaning(text: &str) -> Value {
    yaml::parse::<IgnoredAny>(
        &(text::decode(text.as_bytes()).text + if text.ends_with('\n') { "" } else { "\n" }),
    )
    .unwrap()
    .whole
}

#[test]
fn set_writes_in_the_style_of_the_file() {
    let cases = [
        ("", "a:\n  b: true\n"),
        ("# only\n", "# only\na:\n  b: true\n"),
        ("---\n", "---\na:\n  b: true\n"),
        ("x: 1.10", "x: 1.10\na:\n  b: true\n"),
        ("a:\nz: 1\n", "a:\n  b: true\nz: 1\n"),
        ("a: # none\nz: 1\n", "a: # none\n  b: true\nz: 1\n"),
        ("a: {}\n", "a:\n  b: true\n"),
        ("a: {c: 1}\n", "a: {c: 1, b: true}\n"),
        ("a:\n    b: false  # why\n\n# end\n", "a:\n    b: true  # why\n\n# end\n"),
        ("a:\n    c: 'x'\n\n# z\nz: 1\n", "a:\n    c: 'x'\n    b: true\n\n# z\nz: 1\n"),
        ("\u{feff}x: 1\r\n", "\u{feff}x: 1\r\na:\r\n  b: true\r\n"),
        ("x: &x\n  c: 1\na: *x\n", "x: &x\n  c: 1\na:\n  c: 1\n  b: true\n"),
    ];
    let set = |text| edit::set(text, &["a", "b"], &json!(true)).map_err(|error| error.cause);
    let wrong: Vec<_> = cases
        .iter()
        .map(|(before, after)| (before, set(before), after))
        .filter(|(_, found, after)| found.as_deref() != Ok(**after))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn remove_takes_one_entry_and_an_absent_one_is_no_change() {
    let text = "# top\na:\n  b:\n    x: 1\n  404: 2 # kept\nz: [1,  2]\n";
    assert_eq!(
        edit::remove(text, &["a", "b"]).unwrap(),
        "# top\na:\n  404: 2 # kept\nz: [1,  2]\n"
    );
    assert_eq!(edit::remove(text, &["a"]).unwrap(), "# top\nz: [1,  2]\n");
    assert_eq!(meaning(&edit::remove(text, &["a", "404"]).unwrap())["a"], json!({"b": {"x": 1}}));
    assert_eq!(edit::remove(text, &["z", "absent"]).unwrap(), text);
}

#[test]
fn an_edit_that_would_lose_or_change_something_else_is_refused() {
    let cause = |text| edit::set(text, &["a", "b"], &json!(1)).unwrap_err().cause;
    assert_eq!(cause("a: [x]\n"), "`a` is not a map, so it cannot hold `b`");
    assert_eq!(cause("- a\n"), "is not a map of keys and values");
    assert!(cause("a: 1\na: 2\n").contains("duplicate key"));
    assert!(cause("a: &shared\n  b: 0\nc: *shared\n").contains("edit it by hand"));
}

const KEYS: [&str; 6] = ["a", "b-c", "d.e", "404", "é", "no"];

fn any_value(random: &mut Rng, depth: usize) -> Value {
    let pieces =
        ["a", " ", ": ", "#", "\n", "'", "\"", "- ", "1", "true", "é", ",", "]", "\t", "\\"];
    match random.usize(..if depth == 0 { 5 } else { 7 }) {
        0 => json!(random.bool()),
        1 => [json!(null), json!(-3), json!(0.25), json!(1.0)][random.usize(..4)].clone(),
        2..5 => {
            let text = (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap());
            text.collect::<String>().into()
        }
        5 => (0..random.usize(..3)).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..random.usize(..3)).map(|at| (KEYS[at], any_value(random, depth - 1))).collect(),
    }
}

/// Every key may be there, in one of the ways that people write it.
fn any_map(random: &mut Rng, indent: &str, step: &str) -> String {
    let mut text = format!("{indent}first: 1.10 # {}\n", random.u32(..));
    for key in KEYS {
        let inner = format!("{indent}{step}");
        let value = match random.usize(..12) {
            0 => " plain words\n".to_owned(),
            1 => " 'quoted' # note\n\n".to_owned(),
            2 => "\n".to_owned(),
            3 => " {a: 1, x: [2]}\n".to_owned(),
            4 => format!("\n{indent}- one\n{indent}- two\n"),
            5 => format!(" >\n{inner}folded\n{inner}text\n"),
            6..9 if indent.len() < 5 => format!("\n{}", any_map(random, &inner, step)),
            _ => continue,
        };
        text += &format!("{indent}{key}:{value}");
    }
    text
}

#[test]
fn any_edit_gives_the_value_and_keeps_the_other_entries_as_written() {
    let mut wrong = Vec::new();
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let style = Style { bom: random.bool(), crlf: random.bool() };
        let step = random.choice(["  ", "    "]).unwrap();
        let clean = format!("# head\n{}", any_map(random, "", step));
        let clean = if random.bool() { clean.trim_end() } else { &clean };
        let before = style.apply(clean);
        let path: Vec<_> = (0..random.usize(1..4)).map(|_| random.choice(KEYS).unwrap()).collect();
        let (last, parents) = path.split_last().unwrap();

        let mut expected = meaning(&before);
        let is_map = |value: &Value| value.is_object() || value.is_null();
        let parent = parents
            .iter()
            .try_fold(&mut expected, |place, key| Some(&mut place[*key]).filter(|at| is_map(at)));
        let value = any_value(random, 2);
        let Some(parent) = parent else {
            assert!(edit::set(&before, &path, &value).is_err(), "seed {seed}");
            continue;
        };
        let after = if parent.is_object() && random.bool() {
            parent.as_object_mut().unwrap().shift_remove(*last);
            edit::remove(&before, &path)
        } else {
            parent[*last] = value.clone();
            edit::set(&before, &path, &value)
        };

        let mut is_inside = false;
        let mut others = clean.lines().filter(|line| {
            if !line.is_empty() && !line.starts_with([' ', '-']) {
                is_inside = line.starts_with(&format!("{}:", path[0]));
            }
            !is_inside && !line.is_empty()
        });
        let is_right = after.as_ref().is_ok_and(|after| {
            let decoded = text::decode(after.as_bytes()).text;
            let mut lines = decoded.lines();
            meaning(after) == expected
                && style.apply(&decoded) == *after
                && others.all(|line| lines.any(|kept| kept == line))
        });
        if !is_right {
            wrong.push(format!("seed {seed}: {path:?} = {value} in {before:?} gave {after:?}"));
        }
    }
    wrong.sort_by_key(String::len);
    assert!(
        wrong.is_empty(),
        "{} wrong:\n{}",
        wrong.len(),
        wrong[..wrong.len().min(15)].join("\n")
    );
}
