//! What a model, a web page, an MCP server or a client sends.

use std::collections::HashSet;

use gitagent::mcp::{Names, read_message};
use gitagent::session::written_call::find;
use gitagent::tools::to_markdown;
use serde_json::{Value, json};

pub fn written_call(text: &str) {
    let tools = ["read", "cli"];
    assert_eq!(find(text, &[]), None);
    assert_eq!(find(&format!("{text} \n"), &tools), find(text, &tools));
    // Its arguments may hold anything.
    let call = json!({ "name": "read", "arguments": { "path": text } });
    assert_eq!(find(&format!("I will look.\n{call}"), &tools), Some("read"));
    assert_eq!(find(&format!("{call}\n{text}."), &tools), Some("read"));
    if !text.contains("````") {
        assert_eq!(find(&format!("An example:\n````\n{text}"), &tools), None);
    }
}

pub fn html(page: &str) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let convert = |page: String| runtime.block_on(to_markdown(page));
    match convert(format!("<p>First</p>{page}")) {
        Ok(markdown) => assert!(markdown.starts_with("First")),
        Err(error) => assert!(error.message.contains("nested"), "{error}"),
    }
    // Text is all kept, and a script's is not.
    let text = page.replace(['<', '&'], " ");
    let markdown = convert(format!("<script>{text}</script><p>{text}</p>")).unwrap();
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    assert_eq!(letters(&markdown), letters(&text));
}

pub fn mcp_message(bytes: &[u8]) {
    let read = |bytes: &[u8]| read_message(bytes).map(|message| json!(message));
    if let Some(message) = read(bytes).filter(|it| it.get("error").is_none()) {
        assert!(bytes.trim_ascii_start().starts_with(b"{"), "noise became {message}");
    }
    // However broken an answer's result is, its call gets an answer.
    let text = String::from_utf8_lossy(bytes).replace('"', "'");
    let answer = format!(r#"{{"jsonrpc":"2.0","id":7,"result":{text}}}"#);
    assert_eq!(read(answer.as_bytes()).unwrap()["id"], 7);
}

/// Each line is a server and a tool. Providers refuse a request with one bad or repeated name.
pub fn mcp_names(text: &str) {
    let pairs: Vec<_> = text.lines().filter_map(|line| line.split_once('~')).collect();
    let mut names = Names::default();
    let given = names.assign(&pairs);
    for name in &given {
        assert!(name.len() <= 64 && !name.starts_with(|c: char| c.is_ascii_digit() || c == '-'));
        assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
    }
    assert_eq!(HashSet::<_>::from_iter(&given).len(), HashSet::<_>::from_iter(&pairs).len());
    let later = [&[("a", "b")], &pairs[..]].concat();
    assert_eq!(names.assign(&later)[1..], given);
}

/// A request that is too large to read is answered under its own id, whatever its `params` hold.
pub fn request_id(text: &str) {
    let params = match serde_json::from_str(text) {
        Ok(Value::Object(map)) => map.into(),
        _ => json!({ "text": text }),
    };
    let of = |request: Value| {
        let line = request.to_string();
        gitagent::cli::request_id(&line, &line)
    };
    assert_eq!(of(json!({ "id": 7, "method": "m", "params": params })), Some(json!(7)));
    assert_eq!(of(json!({ "method": "m", "params": params, "id": "a" })), Some(json!("a")));
    assert_eq!(of(json!({ "method": "m", "params": params })), None);
}
