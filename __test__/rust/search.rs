//! `grep` and `glob` work on a thread of their own, which only their token can stop.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use async_trait::async_trait;
use gitagent::folders::AgentHome;
use gitagent::git::Provenance;
use gitagent::host::{Host, Request};
use gitagent::process::{Children, Finished, Streams};
use gitagent::protocol::Error;
use gitagent::tools::{CacheBudget, Context, FolderListings, Tool, glob, grep};
use gitagent::workspace::{Intent, Isolation, Script, Workspace};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::support::{env, folder};

struct NoHost;

#[async_trait]
impl Host for NoHost {
    async fn ask(&self, _: Request) -> gitagent::protocol::Result<Value> {
        Err("no host".into())
    }

    fn tell(&self, _: Request) {}
}

/// A walk asks its sandbox about each file, so this one can cancel in the middle of it.
struct Tripwire {
    dir: PathBuf,
    asked: Arc<AtomicUsize>,
    cancel: CancellationToken,
}

#[async_trait]
impl Isolation for Tripwire {
    fn working_dir(&self) -> &Path {
        &self.dir
    }

    fn home(&self) -> &Path {
        &self.dir
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn allows_network(&self) -> bool {
        false
    }

    fn check(&self, _: &Path, _: Intent) -> gitagent::protocol::Result<()> {
        if self.asked.fetch_add(1, SeqCst) == 5 {
            self.cancel.cancel();
        }
        Ok(())
    }

    async fn run(&self, _: Script<'_>, _: Streams, _: &Children) -> io::Result<Finished> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn close(&self) -> gitagent::protocol::Result<Vec<String>> {
        Ok(Vec::new())
    }
}

#[tokio::test]
async fn a_search_stops_at_the_next_file_once_it_is_cancelled() {
    let names: Vec<_> = (0..100).map(|number| format!("{number}.txt")).collect();
    let dir = folder(&names.iter().map(|name| (&**name, "text")).collect::<Vec<_>>());
    let budget = CacheBudget::default();
    let folders = Arc::new(FolderListings::new(&budget));
    let tools: [(&dyn Tool, _); 2] =
        [(&grep(folders.clone(), &budget), "text"), (&glob(folders), "*")];
    for (tool, pattern) in tools {
        let (asked, cancel) = (Arc::new(AtomicUsize::new(0)), CancellationToken::new());
        let mut workspace = Workspace::new(dir.path().into(), env(dir.path()));
        workspace.isolate(Box::new(Tripwire {
            dir: dir.path().into(),
            asked: asked.clone(),
            cancel: cancel.clone(),
        }));
        let context = Context {
            editor: None,
            call_id: String::new().into(),
            workspace: Arc::new(workspace),
            home: Arc::new(AgentHome::at(dir.path())),
            on_progress: Arc::new(|_, _| {}),
            may_reach_private_network: false,
            is_hidden: Arc::new(|_| false),
            host: Arc::new(NoHost),
            provenance: Provenance::by_hand(),
            generation: 0,
            seen: Default::default(),
            warn: Arc::new(|_| {}),
            cancel,
        };
        let args = serde_json::from_value(json!({ "pattern": pattern })).unwrap();
        assert_eq!(tool.call(args, &context).await.unwrap_err(), Error::aborted());
        assert!(asked.load(SeqCst) <= 7, "{asked:?}");
    }
}
