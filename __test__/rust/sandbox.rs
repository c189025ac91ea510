//! The local sandbox, as tools that run scripts or write from the host meet it.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use gitagent::env::Env;
use gitagent::folders::Folders;
use gitagent::host::{Host, Request};
use gitagent::process::Ending;
use gitagent::sandbox;
use gitagent::workspace::{Script, Workspace};
use serde_json::{Value, json};

struct Node;

#[async_trait]
impl Host for Node {
    async fn ask(&self, request: Request) -> gitagent::protocol::Result<Value> {
        assert_eq!(request, Request::Installation);
        Ok(json!({ "node": "/usr/bin/node", "package": "/usr/lib/gitagent" }))
    }

    fn tell(&self, _: Request) {}
}

#[tokio::test]
async fn code_that_the_host_runs_can_be_read_and_not_changed() {
    let home = tempfile::tempdir().unwrap();
    let (dir, plugin) = (home.path().join("agent"), home.path().join(".gitagent/plugins/global"));
    for folder in [&dir.join("scripts"), &dir.join("skills"), &plugin] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::write(dir.join("scripts/guard.sh"), "exit 0").unwrap();
    let tool = plugin.join("tool.sh");
    fs::write(&tool, "cat; for f in $0 scripts/guard.sh; do echo x >$f || echo kept; done")
        .unwrap();

    #[expect(clippy::disallowed_methods, reason = "bwrap is wherever it was installed")]
    let vars = HashMap::from([("PATH".into(), std::env::var("PATH").unwrap())]);
    let mut workspace =
        Workspace::new(dir.clone(), Env::new(vars, dir.clone(), home.path().into()));
    let host_code = vec!["scripts/guard.sh".into(), "absent/hook.sh".into(), plugin];
    let host: Arc<dyn Host> = Arc::new(Node);
    let folders = Folders::at(dir.clone());
    sandbox::open(
        &mut workspace,
        &folders,
        &Default::default(),
        host_code,
        &host,
        &Default::default(),
    )
    .await
    .unwrap();

    let argv = &["sh".into(), tool.display().to_string()];
    let (input, timeout) = (b"input\n".into(), Duration::from_secs(60));
    let ran = workspace.run(Script { argv, cwd: &dir, input, timeout, keep: 1000 }).await.unwrap();
    assert_eq!(ran.ending, Ending::Exited(0));
    assert_eq!(String::from_utf8_lossy(&ran.stdout.bytes), "input\nkept\nkept\n");

    symlink("../hooks", dir.join("skills/in")).unwrap();
    symlink("../../gone", dir.join("skills/out")).unwrap();
    assert_eq!(workspace.check_write("skills/new/SKILL.md"), Ok(()));
    for path in ["skills/in/x", "skills/out/x", "scripts/guard.sh", "absent/hook.sh", ".env", "~/x"]
    {
        assert!(workspace.check_write(path).is_err(), "{path}");
    }
    assert_eq!(workspace.check_read(&tool), Ok(()));
    assert!(workspace.check_read("~/.gitagent/.env").is_err());
    assert!(!workspace.allows_network() && !workspace.is_remote());
    assert_eq!(workspace.close().await, Ok(Vec::new()));
    assert!(!dir.join("absent").exists());
}
