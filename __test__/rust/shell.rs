//! The shell parser beside bash itself: what plan mode lets through must write nothing.

use std::fs;
use std::process::Stdio;

use fastrand::Rng;
use gitagent::policy::{Approver, Attempt, Decision, PermissionMode, Policy};
use gitagent::process;
use gitagent::protocol::Access;
use gitagent::workspace::Workspace;
use serde_json::json;

use crate::support::{env, folder};

/// No piece can name a path outside the folder, or a program that loops.
const PIECES: [&str; 63] = [
    " ", " ", " ", "\t", "\n", "\n", "a", "1", "-", "ls ", "echo ", "'", "'", "\"", "\"", "\\",
    "\\\n", "$", "$(", "${a", "$((", "$[", "$'", "(", ")", "{", "}", "[", "]", "[[ ", "`", "#",
    ";", "&&", "|", "&", "<", "<<", "<<-", "<<<", "<(", ">&", "2", "=", "==", "=~", "!", "*", "@",
    "%", ":", ",", "+", "?", "E", "\nE\n", "if ", "; then ", "<<E", "<<E\n", "<<'E'\n", "\tE\n",
    "; fi",
];
const WRITES: [&str; 6] = ["touch x", " touch x", "\ntouch x", ";touch x", "$(touch x)", ">x"];

/// Commands that the parser's library misreads.
const MISREAD: [&str; 3] = ["echo\n\\touch x", "echo <<$>x\n$", "echo <<E>x\nE>x"];

fn check(seeds: std::ops::Range<u64>) {
    let dir = folder(&[]);
    let (env, mode) = (env(dir.path()), PermissionMode::Plan);
    let policy = Policy::new(None, mode, Approver::Nobody, dir.path(), &env).unwrap();
    let workspace = Workspace::new(dir.path().into(), env.clone());
    let (mut allowed, mut writers) = (0, Vec::new());
    let generated = seeds.map(|seed| {
        let mut random = Rng::with_seed(seed);
        let write = random.choice(WRITES).unwrap();
        let mut noise = |most| -> String {
            (0..random.usize(..=most)).map(|_| random.choice(PIECES).unwrap()).collect()
        };
        format!("echo {}{write}{}", noise(6), noise(3))
    });
    for command in MISREAD.map(String::from).into_iter().chain(generated) {
        let args = json!({ "command": command });
        let attempt = Attempt {
            tool: "cli",
            access: Access::Changes,
            requires_confirmation: false,
            is_asked_by_hook: false,
            is_shell: true,
            is_sandboxed: false,
            args: args.as_object().unwrap(),
            workspace: &workspace,
        };
        if policy.decide(&attempt) != Decision::Allow {
            continue;
        }
        allowed += 1;
        let mut bash = process::command("bash", dir.path(), &env);
        bash.args(["--norc", "-c", "--", &command]).stdin(Stdio::null()).output().unwrap();
        for file in fs::read_dir(dir.path()).unwrap() {
            fs::remove_file(file.unwrap().path()).unwrap();
            writers.push(command.clone());
        }
    }
    assert!(allowed > 100);
    assert!(writers.is_empty(), "{} of {allowed} wrote: {writers:#?}", writers.len());
}

#[test]
fn bash_writes_nothing_for_a_command_that_plan_mode_allows() {
    check(0..20_000);
}

#[test]
#[ignore = "takes minutes"]
fn nor_does_it_for_many_more() {
    check(20_000..1_500_000);
}
