//! The journal, the audit log and a store's records, as a crash, an editor or a stranger may leave them.

use std::fs;
use std::sync::LazyLock;

use gitagent::env::Secrets;
use gitagent::files::StateDir;
use gitagent::journal::{Log, Step, VERSION};
use gitagent::observe::audit::{self, Audit};
use gitagent::protocol::{CallId, Item, Message, Subtype, Usage};
use gitagent::store::StoredFolder;
use serde_json::{Value, json};

pub fn journal(bytes: &[u8]) {
    let Ok(log) = Log::parse(bytes, "journal") else { return };
    let (count, whole) = (log.lines().len(), log.whole_bytes as usize);
    assert_eq!(Log::parse(&bytes[..whole], "journal").unwrap().lines().len(), count);

    // A crash can cut it anywhere, and costs only the line that it tears.
    let start = &bytes[..bytes.len() * 7 % (whole + 1)];
    let ended = start.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    assert!(Log::parse(start, "journal").unwrap().whole_bytes as usize >= ended);

    for number in 1..=log.prompts().count() {
        assert!(log.route_to_prompt(number as u32).unwrap().to < log.tip());
    }
    assert!(log.route_to_undo().is_none_or(|route| route.to < log.tip()));
    let conversation = log.into_conversation();
    let due = if let Step::Run(calls) = conversation.next_step() { calls } else { Vec::new() };
    for pending in conversation.pending() {
        assert!(due.iter().any(|call| call.id == pending.tool_call_id));
    }
    let open = open_calls(conversation.history().items());
    // Only calls that never started may still lack their results.
    assert_eq!(open.is_empty(), due.is_empty());
    assert!(due.iter().all(|call| open.contains(&&call.id)));
}

/// The calls that end the history. Providers refuse one in which any other call and its result are
/// not neighbours.
fn open_calls(items: &[Item]) -> Vec<&CallId> {
    let mut open: Vec<_> = Vec::new();
    for item in items {
        let answered: Vec<_> = match item {
            Item::Results(results) => results.iter().map(|result| &result.call_id).collect(),
            _ => Vec::new(),
        };
        assert_eq!(answered, std::mem::take(&mut open));
        if let Item::Reply(reply) = item {
            open = reply.calls().map(|call| &call.id).collect();
        }
    }
    open
}

/// Each byte is one well-formed entry, so that the fuzzer explores their order.
pub fn fold(input: &[u8]) {
    let version = if input.is_ascii() { 2 } else { VERSION };
    let header = json!({ "type": "session", "version": version, "session": "s", "agent": "a" });
    let entries = std::iter::once(header).chain(input.iter().take(24).map(entry));
    let lines = entries.enumerate().map(|(id, mut line)| {
        if line["type"] == "rewind" {
            line["parent"] = json!(line["from"].as_u64().unwrap() as usize % id);
            line["from"] = json!(id - 1);
        }
        (line["id"], line["time"]) = (json!(id), json!(""));
        format!("{line}\n")
    });
    let text: String = lines.collect();
    Log::parse(text.as_bytes(), "journal").unwrap();
    journal(text.as_bytes());
}

fn entry(byte: &u8) -> Value {
    let number = byte / 8 % 4;
    match byte % 8 {
        kind if !byte.is_ascii() => newer_entry(kind, number),
        0 => json!({ "type": "prompt", "content": "Go" }),
        1 => {
            let call =
                |id: u8| json!({ "type": "call", "id": id.to_string(), "name": "t", "args": {} });
            json!({
                "type": "reply",
                "origin": { "provider": "p", "api": "a", "model": "m" },
                "parts": (0..number % 3).map(call).collect::<Value>(),
                "stop": if number == 3 { "aborted" } else { "stop" },
                "usage": Usage::default(),
            })
        }
        2 => {
            let id = number.to_string();
            json!({ "type": "result", "callId": id, "name": "t", "content": "", "isError": false })
        }
        3 => json!({ "type": "compaction", "head": { "content": "Notes" }, "keep": number }),
        4 => json!({ "type": "compaction", "head": { "content": "" }, "keep": 0 }),
        5 => json!({ "type": "reminder", "content": "Again" }),
        6 => json!({ "type": "rewind", "from": byte / 8 }),
        _ => json!({ "type": if number < 2 { "before" } else { "after" }, "snapshot": "s" }),
    }
}

/// The entries that came after version 2, and those that the bytes below 128 have no room for.
fn newer_entry(kind: u8, number: u8) -> Value {
    let id = number.to_string();
    match kind {
        0 => json!({ "type": "approval", "callId": id }),
        1 => json!({ "type": "started", "callId": id, "args": { "a": 1 } }),
        2 => json!({ "type": "steer", "content": "Also" }),
        3 => json!({ "type": "setup", "system": id, "tools": [] }),
        4 => json!({ "type": "changed", "paths": ["a"], "record": id, "rewind": number == 3 }),
        5 => json!({ "type": "unchanged", "record": id }),
        6 => json!({ "type": "error", "message": "No" }),
        _ => json!({ "type": "end" }),
    }
}

/// A log of three records, and its anchor.
static SEALED: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let state = StateDir::inside(folder.path()).ensure().unwrap().clone();
    let writer = Audit::open(&state, &"s".into(), None, Secrets::default()).unwrap();
    for subtype in [Subtype::SessionStart, Subtype::Error, Subtype::SessionEnd] {
        writer.record(&Message::system(subtype, "Text", None)).unwrap();
    }
    [audit::FILE, "audit.anchor"].map(|name| fs::read(state.join(name)).unwrap())
});

/// Two bytes say where the log is changed, one how much goes, and the rest is put there.
pub fn audit(input: &[u8]) {
    let [high, low, removed, inserted @ ..] = input else { return };
    let [original, anchor] = &*SEALED;
    let start = usize::from(u16::from_be_bytes([*high, *low])) % (original.len() + 1);
    let end = original.len().min(start + usize::from(*removed).pow(2) / 64);
    let changed = [&original[..start], inserted, &original[end..]].concat();

    let folder = tempfile::tempdir().unwrap();
    let state = StateDir::inside(folder.path()).ensure().unwrap().clone();
    fs::write(state.join(audit::FILE), &changed).unwrap();
    fs::write(state.join("audit.anchor"), anchor).unwrap();
    let verify = || audit::verify(&state.join("")).unwrap().unwrap();
    let report = verify();
    if report.fault.is_none() {
        let (mut expected, mut found) = (lines(original), lines(&changed));
        // A crash may have torn the last record, or one after it.
        if report.torn > 0 {
            found.pop();
            expected.truncate(found.len().max(2));
        }
        assert_eq!(found, expected);
    }

    // Later sessions neither hide damage nor cause any.
    let writer = Audit::open(&state, &"t".into(), None, Secrets::default()).unwrap();
    writer.record(&Message::system(Subtype::SessionStart, "", None)).unwrap();
    assert_eq!(verify().fault.is_some(), report.fault.is_some());
}

/// Without what an editor may add.
fn lines(log: &[u8]) -> Vec<&[u8]> {
    let log = log.strip_prefix(b"\xef\xbb\xbf").unwrap_or(log);
    let lines = log.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end);
    lines.filter(|line| !line.is_empty()).collect()
}

/// Each part between `~` signs is the next content of one file, or deletes it if it is empty.
/// Another machine must get each of them from the records alone.
pub fn store(input: &[u8]) {
    let open = |records: &[String]| {
        let folder = tempfile::tempdir().unwrap();
        let stored = StoredFolder::of_files(StoredFolder::FILES, folder.path().into(), records);
        (stored.unwrap(), folder)
    };
    let ((mut writer, folder), mut log) = (open(&[]), Vec::new());
    for content in input.split(|byte| *byte == b'~').take(4) {
        fs::write(folder.path().join("a"), content).unwrap();
        if content.is_empty() {
            fs::remove_file(folder.path().join("a")).unwrap();
        }
        writer.collect().unwrap();
        let records = writer.records().unwrap();
        writer.note_saved(&records).unwrap();
        // Postgres keeps no NUL in a text.
        assert!(records.iter().all(|record| !record.contains(['\0', '\n'])));
        log.extend(records);
        let restored = fs::read(open(&log).1.path().join("a")).ok();
        assert_eq!(restored.as_deref(), Some(content).filter(|it| !it.is_empty()));
    }
}

/// Each line is a record. None may write beside the folder, or make it a repository.
pub fn store_record(text: &str) {
    let records: Vec<_> = text.lines().map(str::to_owned).collect();
    let top = tempfile::tempdir().unwrap();
    let folder = top.path().join("files");
    fs::create_dir(&folder).unwrap();
    let stored = StoredFolder::of_files(StoredFolder::FILES, folder.clone(), &records);
    if let Ok(stored) = stored {
        assert_eq!(stored.length, records.len());
    }
    assert_eq!(fs::read_dir(top.path()).unwrap().count(), 1);
    assert!(!folder.join(".git").exists());
}
