//! An agent reads the same from a commit as from a folder.

use std::os::unix::fs::symlink;

use gitagent::agent::{Agent, LoadContext};
use gitagent::folders::AgentHome;
use gitagent::git::Revision;
use gitagent::source::Source;

use crate::support::{env, folder, git, put};

#[test]
fn a_commit_loads_as_its_checkout_did() {
    let root = folder(&[
        ("bot/agent.yaml", "name: first\r\n"),
        ("bot/soul.MD", "Soul"),
        ("common/rules.md", "Linked rules"),
        ("common/config/prod.yaml", "model_override: a:b"),
    ]);
    let dir = root.path().join("bot");
    symlink("../common/rules.md", dir.join("RULES.md")).unwrap();
    symlink("../common/config", dir.join("config")).unwrap();
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "First"]] {
        git(root.path(), args);
    }
    let env = env(&dir);
    let home = AgentHome::at(&dir);
    let site = LoadContext { environment: Some("prod"), ..LoadContext::of(&home, &env) };
    let load = |source| format!("{:?}", Agent::load(source, site).unwrap());
    let checked_out = load(Source::Folder(dir.clone()));
    for expected in ["first", "Soul", "Linked rules", "a:b"] {
        assert!(checked_out.contains(expected), "{checked_out}");
    }

    put(&dir, &[("agent.yaml", "name: second"), ("DUTIES.md", "New")]);
    git(&dir, &["commit", "-qam", "Second"]);
    assert_eq!(load(Source::Commit(Revision::open(&dir, "HEAD~1").unwrap())), checked_out);
    assert!(Revision::open(&dir, "no-such-branch").is_err());
}
