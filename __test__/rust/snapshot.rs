//! The snapshot store, on real folders.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gitagent::env::Env;
use gitagent::files::StateDir;
use gitagent::process;
use gitagent::snapshot::{ChangeKind, Command, Plan, SnapshotId, Step, Store, TakenSnapshot};

type Span = (SnapshotId, SnapshotId);

struct Folder {
    root: tempfile::TempDir,
    dir: PathBuf,
    env: Env,
}

impl Folder {
    fn new(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("top/work");
        fs::create_dir_all(&dir).unwrap();
        let vars = [("PATH", env!("PATH")), ("HOME", root.path().to_str().unwrap())];
        let vars = HashMap::from(vars.map(|(name, value)| (name.into(), value.into())));
        let env = Env::new(vars, dir.clone(), root.path().into());
        let folder = Self { root, dir, env };
        files.iter().for_each(|(path, text)| folder.put(path, text));
        folder
    }

    fn put(&self, path: &str, text: &str) {
        fs::create_dir_all(self.dir.join(path).parent().unwrap()).unwrap();
        fs::write(self.dir.join(path), text).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap()
    }

    fn sh(&self, script: &str) -> String {
        let mut command = process::command("sh", &self.dir, &self.env);
        let output = command.args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn store(&self) -> Store {
        Store::open(&self.dir, &StateDir::inside(&self.dir), None, &self.env)
    }

    fn try_take(&self) -> gitagent::protocol::Result<TakenSnapshot> {
        self.store().begin_command(&"s".into()).map(|(taken, _)| taken)
    }

    fn take(&self) -> SnapshotId {
        self.try_take().unwrap().id
    }

    fn diff(&self, spans: &[Span]) -> gitagent::protocol::Result<String> {
        self.store().diff(&steps(spans))
    }

    fn set_age(&self, name: &str, days: u64) {
        let file = File::open(self.dir.join(".gitagent/snapshots/v1").join(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_hours(days * 24)).unwrap();
    }

    fn span(&self, script: &str) -> Span {
        let before = self.take();
        self.sh(script);
        (before, self.take())
    }

    fn undo(&self, spans: &[Span]) -> Plan {
        let plan = self.store().plan(&steps(spans)).unwrap();
        self.store().apply(&plan, |_| Ok(())).unwrap();
        plan
    }

    fn stored(&self) -> String {
        self.sh("git --git-dir=.gitagent/snapshots/v1 cat-file --batch-all-objects --batch | tr -cd '[:print:]'")
    }
}

fn steps(spans: &[Span]) -> Vec<Step> {
    let command = |(before, after)| Command { before, after, edits: Vec::new(), only: None };
    spans.iter().cloned().map(command).map(Step::Command).collect()
}

/// Each file's mode and bytes, or its target.
fn contents(dir: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        let about = path.symlink_metadata().unwrap();
        if about.is_symlink() {
            let target = fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes();
            found.insert(path, (0, target));
        } else if about.is_file() {
            found.insert(path.clone(), (about.permissions().mode(), fs::read(path).unwrap()));
        } else if !path.ends_with(".gitagent") {
            found.extend(contents(&path));
        }
    }
    found
}

fn paths(plan: &Plan) -> Vec<&str> {
    plan.changes.iter().map(|change| change.path.as_str()).collect()
}

#[test]
fn bytes_modes_and_links_come_back_whatever_the_users_git_does() {
    let folder = Folder::new(&[
        (".gitattributes", "* text=auto eol=lf filter=shout ident\n"),
        ("crlf", "a\r\n$Id: x $\r\n"),
        ("run", "x"),
        ("private", "x"),
        ("dir/a", "a"),
        ("odd \"name\"\n*", "x"),
        ("../outside", "x"),
    ]);
    folder.sh("git init -q ..; git config --global filter.shout.clean 'tr a-z A-Z'
        git config --global core.autocrlf true; git add run; chmod +x run; chmod 600 private; ln -s crlf link");
    let before = contents(folder.root.path());
    let span = folder.span(
        "echo b > crlf; echo y > private; chmod -x run; rm -r dir link odd*; echo file > dir
         mkdir -p link/deep; echo new > link/deep/new",
    );
    assert!(folder.undo(&[span]).conflicts.is_empty());
    assert_eq!(contents(folder.root.path()), before);
}

#[test]
fn objects_copied_from_the_users_repository_give_exact_bytes_after_its_gc() {
    let folder = Folder::new(&[
        (".gitattributes", "crlf text eol=crlf\nshouted filter=shout\n"),
        (".gitignore", "ignored\n"),
        ("crlf", "a\r\n"),
        ("shouted", "quiet"),
        ("assumed", "old"),
        ("edited", "old"),
        ("run", "x"),
        ("ignored", "TRACKED-SECRET"),
        (".env", "TRACKED-SECRET"),
        ("../outside", "TRACKED-SECRET"),
    ]);
    folder.sh("git init -q ..; git config filter.shout.clean 'tr a-z A-Z'
        git config core.fileMode false; git config user.name a; git config user.email a@b.c
        mkdir many; for n in $(seq 300); do seq $n 900 > many/$n; done
        git add -f ..; git commit -qm First; git gc -q; git update-index --assume-unchanged assumed
        sleep 2.1; chmod +x run; echo new > edited; echo new > untracked");
    let before = contents(&folder.dir);
    let first = folder.take();
    // Only objects that were copied can be deltas, since the store computes none.
    let packs = "git verify-pack -s .gitagent/snapshots/v1/objects/pack/*.idx";
    assert!(folder.sh(packs).contains("chain length = 1"));
    assert!(!folder.stored().contains("TRACKED-SECRET"));

    folder.sh("printf new > assumed; rm -r many crlf shouted edited run untracked
        git read-tree --empty; git update-ref -d HEAD
        git reflog expire --expire=now --all; git gc -q --prune=now");
    assert!(folder.undo(&[(first, folder.take())]).conflicts.is_empty());
    assert_eq!(contents(&folder.dir), before);
}

#[test]
fn a_first_snapshot_does_without_objects_that_the_users_repository_lacks() {
    let folder = Folder::new(&[]);
    folder.sh("git init -q; for n in $(seq 300); do echo $n > $n; done; git add .
        sleep 2.1; rm -rf .git/objects/[0-7]?");
    let span = folder.span("rm *");
    assert_eq!(folder.undo(&[span]).changes.len(), 300);
    assert!((1..=300).all(|n| folder.read(&n.to_string()) == format!("{n}\n")));
}

#[test]
fn the_id_changes_only_with_the_files() {
    let folder = Folder::new(&[]);
    let empty = folder.take();
    assert_eq!(folder.take(), empty);
    let (_, one) = folder.span("echo 1 > a");
    let (again, two) = folder.span("echo 2 > a");
    assert_eq!(folder.sh(&folder.store().command_to_show(&two).replace("<path>", "a")), "2\n");
    assert!(again == one && one != two && one != empty);
}

#[test]
fn edits_between_and_after_spans_are_merged_or_reported() {
    let lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
    let folder = Folder::new(&[("merged", lines), ("clash", lines), ("theirs", "")]);
    let edit = |file: &str, from: &str, to: &str| {
        format!("sed s/{from}/{to}/ {file} > ../t; cat ../t > {file};")
    };
    let first =
        folder.span(&(edit("merged", "1", "a") + &edit("clash", "1", "a") + "echo x > made"));
    folder.sh(&(edit("merged", "5", "user") + "echo user > theirs"));
    let second = folder.span(&edit("merged", "9", "z"));
    folder.sh(&(edit("clash", "a", "user") + "echo user >> made"));

    let diff = folder.diff(&[first.clone(), second.clone()]).unwrap();
    assert!(diff.contains("--- /dev/null\n+++ b/made\n@@ -0,0 +1 @@\n+x\n"), "{diff}");
    assert!(diff.contains("-9\n+z\n") && !diff.contains("+user"), "{diff}");
    let plan = folder.undo(&[first, second]);
    assert_eq!((paths(&plan), plan.changes[0].kind), (vec!["merged"], ChangeKind::Merge));
    assert_eq!(plan.conflicts, ["clash", "made"]);
    assert_eq!(folder.read("merged"), lines.replace('5', "user"));
    assert_eq!(folder.read("clash"), lines.replace('1', "user"));
    assert_eq!(folder.read("made") + &folder.read("theirs"), "x\nuser\nuser\n");
}

#[test]
fn what_is_ignored_secret_or_another_repository_is_neither_stored_nor_touched() {
    let folder = Folder::new(&[
        (".gitignore", "was/\n!.env\n"),
        ("../.gitignore", "above\n"),
        ("../../.config/git/ignore", "global\n"),
        ("was/a", "shown later"),
        ("will", "hidden later"),
        ("later/a", "a"),
        ("nested/a", "SECRET"),
    ]);
    folder.sh("git init -q ..; echo excluded >> ../.git/info/exclude; git init -q nested");
    let hidden =
        ["above", "global", "excluded", ".env", ".env.local", "nested/a", "will", "later/a"];
    let writes = hidden.map(|path| format!("echo SECRET > {path};")).concat();
    let span = folder.span(&format!("echo will > .gitignore; git init -q later; {writes}"));
    let plan = folder.undo(&[span]);
    assert_eq!((paths(&plan), plan.conflicts.len()), (vec![".gitignore"], 0));
    assert_eq!(hidden.map(|path| folder.read(path)), ["SECRET\n"; 8]);
    assert_eq!(folder.read("was/a"), "shown later");
    assert!(folder.stored().contains("hidden later") && !folder.stored().contains("SECRET"));
}

#[test]
fn a_folder_that_its_repository_ignores_is_recorded_all_the_same() {
    let folder = Folder::new(&[("../.gitignore", "*\n"), ("a", "old")]);
    folder.sh("git init -q ..");
    folder.undo(&[folder.span("echo new > a")]);
    assert_eq!(folder.read("a"), "old");
}

#[test]
fn a_huge_file_is_named_once_and_left_alone() {
    let folder = Folder::new(&[("grows", "small")]);
    let resize = |path: &str, size| File::create(folder.dir.join(path)).unwrap().set_len(size);
    resize("shrinks", 33 << 20).unwrap();
    let before = folder.try_take().unwrap();
    assert!(before.warnings[0].starts_with("shrinks is in no snapshot (larger than the limit"));
    assert!(folder.try_take().unwrap().warnings.is_empty());
    resize("shrinks", 1).and(resize("grows", 33 << 20)).and(resize("new", 33 << 20)).unwrap();
    assert!(folder.undo(&[(before.id, folder.take())]).changes.is_empty());
}

#[test]
fn too_much_to_store_is_refused() {
    let folder = Folder::new(&[]);
    for index in 0..70 {
        File::create(folder.dir.join(index.to_string())).unwrap().set_len(32 << 20).unwrap();
    }
    assert!(folder.try_take().unwrap_err().message.contains("or 2 GB to store"));
}

#[test]
fn a_restore_never_writes_through_a_link_or_over_a_fresh_edit() {
    let folder = Folder::new(&[("dir/a", "a"), ("b", "old"), ("../elsewhere/keep", "")]);
    let span = [folder.span("rm -r dir; echo new > b")];
    let stale = folder.store().plan(&steps(&span)).unwrap();
    folder.put("b", "user");
    assert!(
        folder
            .store()
            .apply(&stale, |_| Ok(()))
            .unwrap_err()
            .message
            .contains("b has just changed")
    );
    assert!(!folder.dir.join("dir").exists());

    symlink("../elsewhere", folder.dir.join("dir")).unwrap();
    assert_eq!(folder.undo(&span).conflicts, ["b", "dir/a"]);
    assert!(!folder.dir.join("dir/a").exists());
}

#[test]
fn sessions_share_the_store_and_outlive_what_a_killed_one_left() {
    let folder = Folder::new(&[("a", "a")]);
    let id = folder.take();
    folder.put(".gitagent/snapshots/v1/index.lock", "");
    folder.put(".gitagent/snapshots/v1/index", "torn");
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(folder.take(), id));
        }
    });
}

#[test]
fn a_file_that_was_made_private_later_comes_back_private() {
    let folder = Folder::new(&[("closed", "key"), ("opened", "text")]);
    folder.sh("chmod 644 closed; chmod 600 opened");
    folder.take();
    folder.sh("chmod 600 closed; chmod 644 opened");
    folder.undo(&[folder.span("rm closed opened")]);
    let is_private =
        |name| folder.dir.join(name).metadata().unwrap().permissions().mode() & 0o044 == 0;
    assert_eq!((is_private("closed"), is_private("opened")), (true, false));
}

#[test]
fn only_the_newest_20000_snapshots_are_kept_and_no_old_trash() {
    let folder = Folder::new(&[("a", "0"), (".gitagent/trash/20010101-000000-00ff/a", "")]);
    let (old, new) = (folder.span("echo 1 > a"), folder.span("echo 2 > a"));
    let store = folder.dir.join(".gitagent/snapshots/v1");
    folder.set_age(&format!("refs/snapshots/{}", old.0), 2);
    for copy in 0..19_998 {
        fs::write(store.join(format!("refs/snapshots/{copy}")), format!("{}\n", new.1)).unwrap();
    }
    fs::remove_file(store.join("pruned")).unwrap();
    folder.take();
    assert_eq!(fs::read_dir(store.join("refs/snapshots")).unwrap().count(), 20_000);
    assert!(folder.diff(&[old]).unwrap_err().message.contains("it was pruned"));
    assert!(folder.diff(&[new]).unwrap().contains("+2"));
    assert_eq!(folder.sh("ls .gitagent/trash"), "");
}

#[test]
fn a_store_past_4_gb_keeps_its_last_span() {
    let folder = Folder::new(&[("a", "0")]);
    let spans: Vec<_> = (1..6).map(|n| folder.span(&format!("echo {n} > a"))).collect();
    let store = folder.dir.join(".gitagent/snapshots/v1");
    let ballast = File::create(store.join("objects/ballast")).unwrap();
    let kept_at = |bytes| {
        ballast.set_len(bytes).unwrap();
        fs::remove_file(store.join("pruned")).unwrap();
        folder.take();
        spans.iter().map(|span| folder.diff(std::slice::from_ref(span)).is_ok()).collect::<Vec<_>>()
    };
    assert_eq!(kept_at(3 << 30), [true; 5]);
    assert_eq!(kept_at(4 << 30), [false, false, false, false, true]);
}

#[test]
fn old_snapshots_are_pruned_and_say_so() {
    let folder = Folder::new(&[("a", "ancient")]);
    let (old, new) = (folder.span("echo 1 > a"), folder.span("echo 2 > a"));
    let prune = || {
        folder.set_age("pruned", 2);
        assert!(folder.try_take().unwrap().warnings.is_empty());
    };
    // Until another use is a day old, it is only this run's clock that says how old it is.
    folder.set_age(&format!("refs/snapshots/{}", old.0), 33);
    prune();
    assert!(folder.diff(std::slice::from_ref(&old)).is_ok());
    folder.put(&format!(".gitagent/snapshots/v1/refs/snapshots/{}", new.0), "");
    folder.set_age(&format!("refs/snapshots/{}", new.0), 2);
    prune();
    assert!(folder.diff(&[old]).unwrap_err().message.contains("it was pruned"));
    assert!(!folder.stored().contains("ancient"));
    folder.undo(&[new]);
    assert_eq!(folder.read("a"), "1\n");
}

#[test]
fn any_changes_are_undone_and_so_is_the_undo() {
    const PATHS: [&str; 7] = ["a", "b", "a/a", "a/b", "b/a", "a/a/a", "c"];
    for seed in 0..15 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = Folder::new(&[]);
        let mut shuffle = || {
            for path in (0..5).map(|_| PATHS[random.usize(..PATHS.len())]).collect::<Vec<_>>() {
                let place = folder.dir.join(path);
                for above in place.ancestors().take(path.split('/').count()) {
                    fs::remove_file(above).ok();
                }
                fs::remove_dir_all(&place).ok();
                folder.put(path, &random.u8(..3).to_string());
                match random.u8(..4) {
                    0 => fs::remove_file(place).unwrap(),
                    1 => fs::remove_file(&place).and(symlink("nowhere", &place)).unwrap(),
                    2 => drop(folder.sh(&format!("chmod +x {path}"))),
                    _ => {}
                }
            }
            (folder.take(), contents(&folder.dir))
        };
        let [(first, start), (second, _), (third, end)] = [shuffle(), shuffle(), shuffle()];
        folder.undo(&[(first, second.clone()), (second, third.clone())]);
        assert_eq!(contents(&folder.dir), start, "seed {seed}");
        folder.undo(&[(third, folder.take())]);
        assert_eq!(contents(&folder.dir), end, "seed {seed}");
    }
}

/// Each writer has lines of its own in one file, and changes them by edits and by commands.
#[test]
fn any_mix_of_writers_loses_only_the_sessions_own_lines() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut lines = vec!["0".to_owned(); 3];
        let text = |lines: &[String]| lines.join("\n-\n--\n---\n") + "\n";
        let folder = Folder::new(&[("a", &text(&lines))]);
        let (store, mut steps, mut running) = (folder.store(), Vec::new(), None);
        let mut own_records = Vec::new();
        for turn in 1..=12 {
            // 0 is the session, 1 another session, and 2 the user, who waits for commands.
            let writer = random.usize(..if running.is_some() { 2 } else { 3 });
            lines[writer] = format!("{writer} at {turn}");
            let new = text(&lines);
            if writer == 2 {
                folder.put("a", &new);
            } else if writer == 0 && random.bool() {
                running.get_or_insert_with(|| store.begin_command(&"s".into()).unwrap());
                folder.put("a", &new);
            } else {
                let edit = store.begin_edit(&folder.dir.join("a"), Some(new.as_bytes()));
                let record = edit.record.clone().unwrap();
                folder.put("a", &new);
                edit.finish().unwrap();
                match (writer, &running) {
                    (0, None) => steps.push(Step::Edit { record, paths: vec!["a".into()] }),
                    (0, Some(_)) => own_records.push(record),
                    _ => {}
                }
            }
            if let Some((before, watch)) = running.take_if(|_| turn == 12 || random.u8(..3) == 0) {
                let ended = store.end_command(&"s".into(), &watch).unwrap();
                let edits = ended.edits.into_iter();
                let edits = edits.map(|id| (id.clone(), own_records.contains(&id))).collect();
                let (before, after) = (before.id, ended.taken.id);
                steps.push(Step::Command(Command { before, after, edits, only: None }));
            }
        }
        store.apply(&store.plan(&steps).unwrap(), |_| Ok(())).unwrap();
        lines[0] = "0".into();
        assert_eq!(folder.read("a"), text(&lines), "seed {seed}");
    }
}
