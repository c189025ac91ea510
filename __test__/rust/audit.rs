//! The audit log: what it records, and what verifying it finds.

use std::fs;
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};
use fastrand::Rng;
use gitagent::env::{Env, Precedence, Secrets};
use gitagent::files::StateDir;
use gitagent::observe::audit::{self, Audit, Damage, Report};
use gitagent::protocol::{AssistantMessage, DeltaKind, Message, StopReason, Subtype};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Agent {
    _dir: TempDir,
    state: StateDir,
}

impl Agent {
    fn with(log: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let agent =
            Self { state: StateDir::inside(dir.path()).ensure().unwrap().clone(), _dir: dir };
        fs::write(agent.log(), log).unwrap();
        agent
    }

    fn log(&self) -> PathBuf {
        self.state.join("audit.jsonl")
    }

    fn open(&self, retention_days: Option<u32>) -> Audit {
        Audit::open(&self.state, &"s".into(), retention_days, Secrets::default()).unwrap()
    }

    fn add(&self, count: usize) -> &Self {
        let audit = self.open(None);
        (0..count).for_each(|_| audit.record(&Message::system(Subtype::Error, "é", None)).unwrap());
        self
    }

    fn text(&self) -> String {
        fs::read_to_string(self.log()).unwrap()
    }

    fn field(&self, name: &str) -> Value {
        let text = self.text();
        text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[name].take()).collect()
    }

    fn edit(&self, change: impl FnOnce(&mut Vec<String>)) -> &Self {
        let mut lines = self.text().lines().map(|line| format!("{line}\n")).collect();
        change(&mut lines);
        fs::write(self.log(), lines.concat()).unwrap();
        self
    }

    fn verify(&self) -> Report {
        audit::verify(&self.state.join("")).unwrap().unwrap()
    }

    fn fault(&self) -> Option<(Damage, u64, u64)> {
        self.verify().fault.map(|fault| (fault.damage, fault.record, fault.line))
    }
}

fn sha256(text: &str) -> String {
    digest(&SHA256, text.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Seals a line as `docs/audit.md` says.
fn reseal(line: &str) -> String {
    let body = line.split(r#","hash":"#).next().unwrap();
    format!("{body},\"hash\":\"{}\"}}\n", sha256(body))
}

fn unhashed(days_ago: i64) -> String {
    let time = Timestamp::now() - SignedDuration::from_hours(days_ago * 24);
    format!(
        "{{\"timestamp\":\"{time:.3}\",\"session_id\":\"{days_ago}\",\"event\":\"response\"}}\n"
    )
}

/// A log with lines of these ages in days, first without hashes and then with.
fn aged(plain: &[i64], hashed: &[i64]) -> Agent {
    let mut log: String = plain.iter().copied().map(unhashed).collect();
    let mut prev = sha256(&log);
    for (seq, days) in (1..).zip(hashed) {
        let start = unhashed(*days).replace("}\n", "");
        let body = format!(r#"{start},"v":1,"seq":{seq},"prev":"{prev}""#);
        log += &reseal(&body);
        prev = sha256(&body);
    }
    let agent = Agent::with(&log);
    let anchor = json!({ "v": 1, "seq": hashed.len(), "hash": prev, "size": log.len() });
    fs::write(agent.state.join("audit.anchor"), anchor.to_string()).unwrap();
    agent
}

#[test]
fn messages_become_records_with_secrets_masked() {
    let agent = Agent::with("");
    let mut env = Env::default();
    env.add_dotenv(&["API_KEY=0123456789abcdef".into()], Precedence::Files);
    let audit = Audit::open(&agent.state, &"s".into(), None, env.secrets()).unwrap();
    let (tool_call_id, tool_name) = ("c1".to_owned(), "cli".to_owned());
    let args = json!({ "command": "echo 0123456789abcdef\n" }).as_object().unwrap().clone();
    let content = "é".repeat(995) + "0123456789abcdef";
    for message in [
        Message::system(Subtype::SessionStart, "started", None),
        Message::Delta { delta_type: DeltaKind::Text, content: "Hi".into() },
        Message::Assistant(AssistantMessage {
            content: "Hi".into(),
            thinking: String::new(),
            model: "m".into(),
            provider: "p".into(),
            stop_reason: StopReason::Stop,
            error_message: None,
            usage: Default::default(),
            structured_output: None,
        }),
        Message::ToolUse {
            tool_call_id: tool_call_id.clone().into(),
            tool_name: tool_name.clone(),
            args,
        },
        Message::ToolResult {
            change: None,
            tool_call_id: tool_call_id.into(),
            tool_name,
            content,
            is_error: true,
        },
        Message::system(Subtype::Warning, "unrecorded", None),
        Message::system(Subtype::HookBlocked, "Query blocked by hook: no", None),
        Message::system(Subtype::Error, "401", None),
        Message::system(Subtype::SessionEnd, "finished", None),
    ] {
        audit.record(&message).unwrap();
    }
    let text = agent.text();
    let records = text.lines().map(|line| {
        assert_eq!(reseal(line).trim_end(), line);
        let mut record: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        assert_eq!(record["timestamp"].as_str().unwrap().len(), "2026-01-01T00:00:00.000Z".len());
        assert_eq!((&record["session_id"], &record["v"]), (&json!("s"), &json!(1)));
        record.retain(|key, _| !["timestamp", "session_id", "v", "prev", "hash"].contains(&&**key));
        record
    });
    let (args, result) = (json!({"command": "echo [masked:API_KEY]\n"}), "é".repeat(995) + "[mask");
    let expected = json!([
        {"seq": 1, "event": "session_start"},
        {"seq": 2, "event": "response"},
        {"seq": 3, "event": "tool_use", "tool": "cli", "call_id": "c1", "args": args},
        {"seq": 4, "event": "tool_result", "tool": "cli", "call_id": "c1", "result": result, "is_error": true},
        {"seq": 5, "event": "hook_blocked", "reason": "Query blocked by hook: no"},
        {"seq": 6, "event": "error", "error": "401"},
        {"seq": 7, "event": "session_end"},
    ]);
    assert_eq!(records.collect::<Value>(), expected);
    let last_hash = agent.field("hash")[6].as_str().map(Into::into);
    assert_eq!(agent.verify(), Report { records: 7, last_hash, ..Report::default() });
}

#[test]
fn the_first_damaged_record_is_named_also_after_later_sessions() {
    type Change = fn(&mut Vec<String>, usize);
    let changes: [(Damage, Change); 6] = [
        (Damage::Changed, |lines, at| lines[at] = lines[at].replace('é', "ee")),
        (Damage::Changed, |lines, at| lines[at] = reseal(&lines[at].replace('é', "e"))),
        (Damage::Removed, |lines, at| drop(lines.remove(at))),
        (Damage::Removed, |lines, at| lines.truncate(at)),
        (Damage::Inserted, |lines, at| lines.insert(at, unhashed(0))),
        (Damage::Inserted, |lines, at| lines.insert(at, lines[0].clone())),
    ];
    for (damage, change) in changes {
        for at in usize::from(damage == Damage::Inserted)..4 {
            let agent = Agent::with("");
            let expected = Some((damage, at as u64 + 1, at as u64 + 1));
            assert_eq!(agent.add(4).edit(|lines| change(lines, at)).fault(), expected);
            assert_eq!(agent.add(2).fault(), expected);
        }
    }
}

#[test]
fn no_changed_byte_goes_unnoticed() {
    let agent = aged(&[2, 1], &[0, 0, 0]);
    let whole = fs::read(agent.log()).unwrap();
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let mut bytes = whole.clone();
        bytes[random.usize(..whole.len() - 1)] ^= random.u8(1..);
        fs::write(agent.log(), bytes).unwrap();
        assert!(agent.fault().is_some(), "seed {seed}");
    }
}

#[test]
fn a_missing_log_or_anchor_is_found() {
    let agent = Agent::with("");
    fs::remove_file(agent.log()).unwrap();
    assert_eq!(audit::verify(&agent.state.join("")).unwrap(), None);
    fs::remove_file(agent.add(2).state.join("audit.anchor")).unwrap();
    assert_eq!(agent.fault(), Some((Damage::Unanchored, 2, 2)));
    let report = agent.add(1).verify();
    assert_eq!((report.fault, report.anchors_lost, report.records), (None, 1, 4));
    fs::remove_file(agent.log()).unwrap();
    assert_eq!(agent.fault(), Some((Damage::Removed, 1, 1)));
}

#[test]
fn a_crash_at_any_byte_of_an_append_is_no_damage() {
    let agent = Agent::with("");
    let anchor = agent.state.join("audit.anchor");
    let (start, old) = (agent.add(2).text().len(), fs::read(&anchor).unwrap());
    let (whole, new) = (agent.add(1).text().into_bytes(), fs::read(&anchor).unwrap());
    for end in start + 1..=whole.len() {
        for noted in [&old, &new] {
            fs::write(agent.log(), &whole[..end]).unwrap();
            fs::write(&anchor, noted).unwrap();
            let torn = u64::from(end < whole.len() - 1);
            let (before, after) = (agent.verify(), agent.add(1).verify());
            assert_eq!((before.fault, before.torn), (None, torn), "{end}");
            assert_eq!((after.fault, after.torn, after.records), (None, torn, 4), "{end}");
            assert_eq!(agent.field("text")[2].is_string(), torn == 1);
        }
    }
}

#[test]
fn a_log_without_hashes_goes_on_and_is_sealed_as_a_block() {
    let old = unhashed(2) + "not json\n" + &unhashed(1);
    let agent = Agent::with(&old);
    assert_eq!(agent.verify(), Report { unhashed: 3, ..Report::default() });
    let report = agent.add(2).verify();
    assert_eq!((report.fault, report.unhashed, report.records), (None, 3, 2));
    assert!(agent.text().starts_with(&old));
    assert_eq!(agent.edit(|lines| drop(lines.remove(2))).fault(), Some((Damage::Changed, 0, 1)));
}

#[test]
fn a_log_saved_on_windows_reads_the_same() {
    let agent = aged(&[1], &[0, 0]);
    let clean = agent.verify();
    fs::write(agent.log(), format!("\u{feff}{}", agent.text().replace('\n', "\r\n"))).unwrap();
    assert_eq!(agent.verify(), clean);
    assert_eq!(agent.add(1).fault(), None);
}

#[test]
fn retention_drops_old_records_and_the_rest_still_verifies() {
    for (plain, hashed) in [(4, 0), (3, 1), (1, 3), (0, 4)] {
        let ages = [90, 60, 20, 5];
        let agent = aged(&ages[..plain], &ages[plain..]);
        let early = agent.open(None);
        for (days, left) in [
            (0, json!(["90", "60", "20", "5"])),
            (u32::MAX, json!(["90", "60", "20", "5"])),
            (70, json!(["s", "60", "20", "5"])),
            (10, json!(["s", "5"])),
            // Ages count from the last record that is a day old, so that one stays.
            (2, json!(["s", "5"])),
        ] {
            agent.open(Some(days));
            assert_eq!((agent.field("session_id"), agent.fault()), (left, None), "{plain} {days}");
            let pruned = agent.text();
            for at in (0..pruned.lines().count()).filter(|_| hashed > 0) {
                assert!(agent.edit(|lines| drop(lines.remove(at))).fault().is_some());
                fs::write(agent.log(), &pruned).unwrap();
            }
        }
        early.record(&Message::system(Subtype::SessionEnd, "", None)).unwrap();
        let (report, kept) = (agent.verify(), hashed.min(1));
        assert_eq!((report.fault, report.pruned, report.records), (None, hashed - kept, 1 + kept));
    }
}

#[test]
fn pruning_does_not_erase_damage() {
    let agent = aged(&[], &[90, 80, 70, 1]);
    agent.edit(|lines| drop(lines.remove(1))).open(Some(30));
    assert_eq!(agent.fault(), Some((Damage::Removed, 2, 2)));
}

#[test]
fn an_append_does_not_read_the_log() {
    let agent = Agent::with("");
    let size = agent.add(3).text().len();
    // Whoever read this would take it for a torn record, and cut it off.
    let filler = "x".repeat(size);
    fs::write(agent.log(), &filler).unwrap();
    assert!(agent.add(1).text().starts_with(&filler));
}

/// Each append opens the lock anew, so threads meet as processes do.
#[test]
fn writers_pruners_and_readers_at_once_keep_one_chain() {
    let agent = &aged(&[], &[90, 80, 70, 60, 2]);
    std::thread::scope(|scope| {
        for days in [85, 75, 65, 55] {
            scope.spawn(move || {
                agent.add(50).open(Some(days));
                assert_eq!(agent.add(50).fault(), None);
            });
        }
    });
    let report = agent.verify();
    assert_eq!((report.fault, report.pruned, report.records, report.torn), (None, 4, 401, 0));
}

#[test]
fn a_newer_format_is_neither_judged_nor_written_to() {
    let agent = Agent::with(&reseal(r#"{"v":2,"seq":1,"prev":"""#));
    let opened = Audit::open(&agent.state, &"s".into(), None, Secrets::default());
    for error in [opened.err(), audit::verify(&agent.state.join("")).err()] {
        assert!(error.unwrap().to_string().contains("newer Gitagent"));
    }
}
