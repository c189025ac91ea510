//! Seeded prompts, rewinds and undos, against a plain list of what should be left.

use std::collections::BTreeSet;

use fastrand::Rng;
use gitagent::journal::{Entry, Log, RewindRoute};
use serde_json::{Value, json};

/// Each prompt makes one file, named as the prompt is. A change lists the files that come or go.
#[derive(Default)]
struct Session {
    lines: Vec<String>,
    files: BTreeSet<String>,
}

impl Session {
    fn log(&self) -> Log {
        Log::parse(self.lines.concat().as_bytes(), "journal").unwrap()
    }

    fn append(&mut self, mut entry: Value) {
        let id = self.lines.len();
        entry["id"] = id.into();
        entry["time"] = "2030-01-01T00:00:00.000Z".into();
        if entry["parent"].is_null() {
            entry["parent"] = json!(id.checked_sub(1));
        }
        self.lines.push(format!("{entry}\n"));
    }

    fn change(&mut self, paths: BTreeSet<String>, rewind: bool) {
        self.append(json!({ "type": "changed", "paths": paths, "rewind": rewind }));
        self.files = &self.files ^ &paths;
    }

    fn prompt(&mut self, name: &str) {
        self.append(json!({ "type": "prompt", "content": name }));
        self.change([name.to_owned()].into(), false);
    }

    fn restore_files(&mut self, route: &RewindRoute) {
        let mut undone = BTreeSet::new();
        for line in self.log().lines().iter().filter(|line| route.undone.contains(&line.id)) {
            if let Entry::Changed { paths, .. } = &line.entry {
                undone = &undone ^ &paths.iter().cloned().collect();
            }
        }
        self.change(undone, true);
    }

    fn rewind(&mut self, route: &RewindRoute) {
        let from = self.log().before_unfinished_rewind();
        self.restore_files(route);
        self.append(json!({ "type": "rewind", "parent": route.to, "from": from }));
    }
}

#[test]
fn any_rewinds_and_undos_leave_the_prompts_and_files_of_one_line_of_work() {
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let mut session = Session::default();
        session.append(json!({ "type": "session", "version": 3, "session": "s", "agent": "a" }));
        let (mut prompts, mut before_rewind) = (Vec::<String>::new(), None);
        for step in 0..20 {
            match random.u8(..4) {
                0 if !prompts.is_empty() => {
                    let kept = random.usize(..prompts.len());
                    if random.bool() {
                        // A first try is killed before it gets to the conversation.
                        let route = session.log().route_to_prompt(kept as u32 + 1).unwrap();
                        session.restore_files(&route);
                    }
                    let route = session.log().route_to_prompt(kept as u32 + 1).unwrap();
                    assert_eq!(route.dropped, prompts.len() - kept, "seed {seed}");
                    session.rewind(&route);
                    before_rewind = Some(prompts.clone());
                    prompts.truncate(kept);
                }
                1 => match &mut before_rewind {
                    None => assert!(session.log().route_to_undo().is_none(), "seed {seed}"),
                    Some(earlier) => {
                        session.rewind(&session.log().route_to_undo().unwrap());
                        std::mem::swap(earlier, &mut prompts);
                    }
                },
                _ => {
                    prompts.push(format!("p{step}"));
                    session.prompt(&format!("p{step}"));
                }
            }
            assert_eq!(session.log().into_conversation().requests(), prompts, "seed {seed}");
            assert_eq!(session.files, prompts.iter().cloned().collect(), "seed {seed}");
        }
    }
}
