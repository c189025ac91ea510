//! Fetched sources, against real repositories and loopback servers.

use std::fs;
use std::path::Path;
use std::time::Duration;

use gitagent::env::Env;
use gitagent::folders::AgentHome;
use gitagent::git::{self, Network};
use gitagent::install;
use gitagent::source::{Cached, Pinned, is_git_url, repository_name};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::support::{env, folder, git, put};

/// An agent beside a repository `base`, whose file `at` says which commit is checked out.
fn world() -> TempDir {
    let root = folder(&[("agent/agent.yaml", ""), ("base/at", "")]);
    let base = root.path().join("base");
    git(&base, &["init", "--initial-branch=main"]);
    for name in ["v1.0.0", "1.2.0", "v1.10.0", "v2.0.0", "v2.1.0-rc.1", "main"] {
        put(&base, &[("at", name)]);
        git(&base, &["add", "at"]);
        git(&base, &["commit", "-m", name]);
        if name != "main" {
            git(&base, &["tag", "-a", name, "-m", name]);
        }
    }
    git(&base, &["branch", "stable", "v2.0.0"]);
    root
}

async fn fetch(pinned: &Pinned, agent: &Path, env: &Env) -> gitagent::protocol::Result<Cached> {
    install::fetch(pinned, &AgentHome::at(agent), env).await
}

fn pin(agent: &Path, source: &str, version: Option<&str>) -> Pinned {
    let folder = agent.join(".gitagent/deps/base");
    Pinned { folder, source: source.into(), version: version.map(Into::into) }
}

fn at(pinned: &Pinned) -> String {
    fs::read_to_string(pinned.folder.join("at")).unwrap()
}

fn deps(agent: &Path) -> Vec<String> {
    let entries = fs::read_dir(agent.join(".gitagent/deps")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn a_version_is_a_branch_a_tag_a_range_or_a_commit() {
    let root = world();
    let agent = &root.path().join("agent");
    let mut commit = String::new();
    for (version, expected) in [
        (None, "main"),
        (Some("stable"), "v2.0.0"),
        (Some("1.0.0"), "v1.0.0"),
        (Some("^1.0.0"), "v1.10.0"),
        (Some(">= 1.0.0 <1.5"), "1.2.0"),
        (Some("1.0.0 - 1.2.0 || 0.x"), "1.2.0"),
        (Some("*"), "v2.0.0"),
        (Some("1.2"), "1.2.0"),
    ] {
        let pinned = pin(agent, "../base", version);
        assert_eq!(pinned.cached(), None, "{version:?}");
        commit = fetch(&pinned, agent, &env(agent)).await.unwrap().commit;
        assert_eq!(at(&pinned), expected, "{version:?}");
        assert_eq!(pinned.cached().unwrap().commit, commit);
        assert!(pinned.folder.join(".git/shallow").exists() || expected == "v1.0.0");
    }
    let pinned = pin(agent, "../base", Some(&commit));
    assert_eq!(fetch(&pinned, agent, &env(agent)).await.unwrap().commit, commit);
    assert_eq!(at(&pinned), "1.2.0");
    assert_eq!(pin(agent, "../other", Some(&commit)).cached(), None);
}

#[tokio::test]
async fn a_failed_fetch_keeps_the_old_copy_and_runs_nothing() {
    let root = world();
    let agent = &root.path().join("agent");
    let good = pin(agent, "../base", None);
    fetch(&good, agent, &env(agent)).await.unwrap();
    put(agent, &[(".gitagent/deps/.staging-killed/new/half", "")]);
    git(root.path(), &["init", "empty"]);
    let touch = format!("touch {}", root.path().join("ran").display());
    for (source, version, cause) in [
        ("../absent", None, "does not exist"),
        ("../empty", None, "no commit"),
        ("../base", Some("^3"), "no branch or tag matches"),
        ("../base", Some(&*format!("--upload-pack={touch}")), "no branch or tag matches"),
        (&format!("--upload-pack={touch}"), None, "no git source"),
        (&format!("ext::{touch}"), None, "no git source"),
        ("helper://x", None, "no git source"),
        (&format!("$({touch})"), None, "does not exist"),
    ] {
        let error = fetch(&pin(agent, source, version), agent, &env(agent)).await.unwrap_err();
        assert!(error.message.starts_with(source) && error.message.contains(cause), "{error}");
    }
    assert_eq!((at(&good), deps(agent)), ("main".into(), vec!["base".into()]));
    assert!(good.cached().is_some() && !root.path().join("ran").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn fetches_at_once_all_succeed() {
    let root = world();
    let agent = root.path().join("agent");
    let mut fetches = tokio::task::JoinSet::new();
    for agent in vec![agent.clone(); 4] {
        fetches
            .spawn(async move { fetch(&pin(&agent, "../base", None), &agent, &env(&agent)).await });
    }
    assert!(fetches.join_all().await.iter().all(Result::is_ok));
    assert_eq!((at(&pin(&agent, "", None)), deps(&agent)), ("main".into(), vec!["base".into()]));
}

#[test]
fn a_plain_shallow_clone_counts_if_it_matches() {
    let root = world();
    let agent = &root.path().join("agent");
    let url = format!("file://{}/base", root.path().display());
    let versions = [None, Some("stable"), Some("v1.0.0")];
    for cloned in versions {
        let mut args = vec!["clone", "--depth=1", &url, ".gitagent/deps/base"];
        args.extend(cloned.iter().flat_map(|name| ["--branch", name]));
        git(agent, &args);
        let folder = pin(agent, &url, None).folder;
        for wanted in versions {
            let expected = git::head(&folder, &env(agent)).filter(|_| wanted == cloned);
            assert_eq!(pin(agent, &url, wanted).cached().map(|found| found.commit), expected);
        }
        assert_eq!(pin(agent, "file:///other", cloned).cached(), None);
        fs::remove_dir_all(folder).unwrap();
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_left_by_dropping_or_by_the_time_limit() {
    let root = folder(&[]);
    let (agent, env) = (root.path(), env(root.path()));
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/base.git", server.local_addr().unwrap());
    let pinned = pin(agent, &url, None);
    let (mut socket, _) = tokio::select! {
        ended = fetch(&pinned, agent, &env) => panic!("{ended:?}"),
        accepted = server.accept() => accepted.unwrap(),
    };
    // The socket belongs to a child of git, and closes when that dies.
    socket.read_to_end(&mut Vec::new()).await.ok();
    assert!(deps(agent).is_empty());

    let git = Network::new(agent, &env).timeout(Duration::from_millis(50));
    let error = git.run(&["ls-remote", &url]).await.unwrap_err();
    assert_eq!(error.to_string(), "git did not finish in 0.05 s");
}

/// Serves `base` by git's smart protocol, to `me:p@ss` or to the user `token`.
async fn serve(server: TcpListener, base: std::path::PathBuf) {
    loop {
        let (mut socket, _) = server.accept().await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(socket.read_u8().await.unwrap().into());
        }
        let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        socket.read_exact(&mut body).await.unwrap();
        let mut command = gitagent::process::command("git", &base, &env(&base));
        command.args(["upload-pack", "--stateless-rpc", "."]).env("GIT_PROTOCOL", "version=2");
        let kind = if head.starts_with("GET") { "advertisement" } else { "result" };
        command.args(head.starts_with("GET").then_some("--advertise-refs"));
        let reply = if head.contains("Basic bWU6cEBzcw==") || head.contains("Basic dG9rZW46") {
            let head = format!("200 OK\r\nContent-Type: application/x-git-upload-pack-{kind}");
            (head, gitagent::process::output(command, &body).unwrap().stdout)
        } else {
            ("401 No\r\nWWW-Authenticate: Basic realm=\"x\"".into(), Vec::new())
        };
        let head = format!("HTTP/1.1 {}\r\nConnection: close\r\n\r\n", reply.0);
        socket.write_all(&[head.as_bytes(), &reply.1].concat()).await.unwrap();
    }
}

#[tokio::test]
async fn credentials_in_a_url_are_used_but_neither_stored_nor_shown() {
    let root = world();
    let agent = &root.path().join("agent");
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = server.local_addr().unwrap();
    tokio::spawn(serve(server, root.path().join("base")));
    let url = |login: &str| format!("http://{login}{host}/base.git");

    for login in ["me:p%40ss@", "token@"] {
        let pinned = pin(agent, &url(login), Some("^1"));
        fetch(&pinned, agent, &env(agent)).await.unwrap();
        assert_eq!(at(&pinned), "v1.10.0");
        for file in ["config", "gitagent-source.json"] {
            let text = fs::read_to_string(pinned.folder.join(".git").join(file)).unwrap();
            assert!(text.contains(&url("")) && !text.contains('@'), "{text}");
        }
    }
    for login in ["me:wrong@", "wrong@", ""] {
        let error = fetch(&pin(agent, &url(login), None), agent, &env(agent)).await.unwrap_err();
        assert!(error.message.starts_with(&url("")) && !error.message.contains("wrong"), "{error}");
    }
}

#[test]
fn sources_are_told_from_folders_and_named_safely() {
    for (source, is_url, name) in [
        ("https://me:secret@example.com/a/b.git/", true, Some("b")),
        ("git@example.com:b.git", true, Some("b")),
        ("ssh://git@example.com/a/my_b", true, Some("my_b")),
        ("../b/.git", true, Some("b")),
        ("./agents/b", false, Some("b")),
        ("https://example.com/a/..", true, None),
        ("https://example.com/-b", true, None),
        ("a\\..\\b", false, None),
        ("", false, None),
    ] {
        assert_eq!((is_git_url(source), repository_name(source).as_deref()), (is_url, name));
    }
}
