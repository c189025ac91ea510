//! Finds a tool call at the start or the end of a reply's text, where a server leaves one that it could not
//! parse. Such a call is only ever reported: text may quote anything, so it is never run.

use serde_json::Value;

/// What opens a call in the markup of each family of models. The tool's name follows closely.
const OPENERS: [&str; 12] = [
    "<tool_call",
    "<|tool_call",
    "<function=",
    "<function_call",
    "<invoke ",
    "<tool_use>",
    "<TOOLCALL>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<｜tool▁call",
    "<｜DSML｜",
    "to=functions.",
];
/// A tag that ends a call has one of these in its name.
const CLOSERS: [&str; 5] = ["call", "function", "invoke", "parameter", "tool"];
/// How many characters after an opener the name is looked for.
const NAME_REACH: usize = 120;
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "input", "args"];

/// The one of `tools` whose call `text` starts or ends with. An example in a code fence or span is no call.
pub fn find<'a>(text: &str, tools: &[&'a str]) -> Option<&'a str> {
    let text = text.trim_end();
    let body = without_closers(text);
    let offered = |name: &str| tools.iter().copied().find(|tool| tool.eq_ignore_ascii_case(name));
    let as_json = || {
        let start = json_start(body)?;
        let value: Value = serde_json::from_str(&body[start..]).ok()?;
        let tool = offered(called_name(&value)?)?;
        prose(text).any(|(at, piece)| (at..at + piece.len()).contains(&start)).then_some(tool)
    };
    let as_markup = || {
        let mut starts = prose(text).filter_map(|(at, piece)| {
            OPENERS.iter().filter_map(|opener| piece.find(opener)).min().map(|found| at + found)
        });
        starts.find_map(|start| {
            let near: String = text[start..].chars().take(NAME_REACH).collect();
            near.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-')
                .find_map(offered)
        })
    };
    let ends_like_a_call = body.len() < text.len() || body.ends_with(['}', ']']);
    // A model may go on as if its call had run, and report a result that it made up.
    let first = || serde_json::Deserializer::from_str(text).into_iter::<Value>().next()?.ok();
    let at_end = ends_like_a_call.then(|| as_json().or_else(as_markup)).flatten();
    at_end.or_else(|| offered(called_name(&first()?)?)).or_else(|| opening_call(text, offered))
}

/// The tool of a reply that opens as a call does, though the rest may not be JSON. Models also make
/// up a name for the shell, such as that of the program that they want to run.
fn opening_call<'a>(text: &str, offered: impl Fn(&str) -> Option<&'a str>) -> Option<&'a str> {
    let after = |text, tokens: &[&str]| {
        tokens.iter().try_fold(text, |rest: &str, token| rest.trim_start().strip_prefix(token))
    };
    let (name, rest) = after(text, &["{", "\"name\"", ":", "\""])?.split_once('"')?;
    let arguments = after(rest, &[",", "\"arguments\"", ":", "{"])?;
    offered(name).or_else(|| after(arguments, &["\"command\""]).and_then(|_| offered("cli")))
}

/// `text` without the lines that open and close code fences.
pub(super) fn without_fences(text: &str) -> String {
    let is_fence = |line: &str| ["```", "~~~"].iter().any(|it| line.trim_start().starts_with(it));
    text.split_inclusive('\n').filter(|line| !is_fence(line)).collect()
}

fn without_closers(mut text: &str) -> &str {
    while let Some((before, tag)) = text.strip_suffix('>').and_then(|rest| rest.rsplit_once('<'))
        && !tag.contains(char::is_whitespace)
        && CLOSERS.iter().any(|word| tag.to_ascii_lowercase().contains(word))
    {
        text = before.trim_end();
    }
    text
}

/// The pieces of `text` outside code fences and spans, each with its offset.
fn prose(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut fence: Option<&str> = None;
    let lines = text.lines().filter(move |line| {
        let line = line.trim();
        let marks = &line[..line.len() - line.trim_start_matches(['`', '~']).len()];
        match fence {
            Some(open) if marks == line && marks.starts_with(open) => fence = None,
            Some(_) => {}
            None if marks.len() >= 3 => fence = Some(marks),
            None => return true,
        }
        false
    });
    let pieces = lines.flat_map(|line| line.split('`').step_by(2));
    pieces.map(|piece| (piece.as_ptr().addr() - text.as_ptr().addr(), piece))
}

/// Where the object or list that ends `text` starts, going by its brackets alone.
fn json_start(text: &str) -> Option<usize> {
    let (mut depth, mut is_in_string) = (0_usize, false);
    for (at, byte) in text.bytes().enumerate().rev() {
        match byte {
            b'"' => {
                let backslashes = text[..at].bytes().rev().take_while(|it| *it == b'\\').count();
                is_in_string ^= backslashes % 2 == 0;
            }
            _ if is_in_string => {}
            b'}' | b']' => depth += 1,
            b'{' | b'[' if depth == 1 => return Some(at),
            b'{' | b'[' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
    None
}

fn called_name(value: &Value) -> Option<&str> {
    let wrapped = ["tool_calls", "tool_call", "function"].iter().filter_map(|key| value.get(key));
    if let Some(inner) = value.get(0).into_iter().chain(wrapped).find(|inner| !inner.is_string()) {
        return called_name(inner);
    }
    let has_arguments = ARGUMENT_KEYS.iter().any(|key| value.get(key).is_some());
    // A tool's definition has a name and parameters too.
    let is_call = has_arguments && value.get("description").is_none();
    ["name", "tool", "function"].iter().find_map(|key| value[key].as_str()).filter(|_| is_call)
}
