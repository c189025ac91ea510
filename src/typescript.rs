//! Writes the SDK's data types from the Rust ones. The test fails if the files are stale, and
//! rewrites them, so the next run passes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex::Regex;
use ts_rs::{Config, TS, TypeVisitor};

use crate::{eval, folders, protocol, remote, sandbox, schedule, service, session, tools};

const NOTE: &str = "// Written by `npm run types` from the Rust types. Change those instead.\n";

/// The declarations of some types and of all that they refer to, by name.
struct Declarations {
    config: Config,
    texts: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Only derived types have a path.
        if T::output_path().is_none() || self.texts.contains_key(&T::ident(&self.config)) {
            return;
        }
        let text = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
        let lines: Vec<_> = text.lines().map(str::trim_end).collect();
        self.texts.insert(T::ident(&self.config), lines.join("\n") + "\n");
        T::visit_dependencies(self);
    }
}

fn declarations() -> BTreeMap<String, String> {
    let config = Config::new().with_large_int("number");
    let mut all = Declarations { config, texts: BTreeMap::new() };
    all.visit::<eval::AddedCase>();
    all.visit::<eval::BisectReport>();
    all.visit::<eval::DiffReport>();
    all.visit::<eval::ImproveReport>();
    all.visit::<eval::Progress>();
    all.visit::<eval::Settings>();
    all.visit::<service::EvalOverview>();
    all.visit::<folders::Location>();
    all.visit::<crate::mcp::Status>();
    all.visit::<protocol::Costs>();
    all.visit::<protocol::Message>();
    all.visit::<protocol::RunResult>();
    all.visit::<remote::Options>();
    all.visit::<sandbox::Options>();
    all.visit::<schedule::Schedule>();
    all.visit::<service::AgentFolders>();
    all.visit::<service::AuditCheck>();
    all.visit::<service::CatalogModel>();
    all.visit::<service::ScheduleStatus>();
    all.visit::<service::WorkflowInfo>();
    all.visit::<crate::workflow::Completed>();
    all.visit::<service::AgentInfo>();
    all.visit::<service::AgentChange>();
    all.visit::<service::FileVariable>();
    all.visit::<service::ScheduleRun>();
    all.visit::<service::MemoryChange>();
    all.visit::<service::MemoryEntry>();
    all.visit::<service::SessionDetails>();
    all.visit::<service::SessionInfo>();
    all.visit::<service::Validation>();
    all.visit::<session::Answer>();
    all.visit::<session::ContextUse>();
    all.visit::<session::Options>();
    all.visit::<tools::JobInfo>();
    all.visit::<session::Outcome>();
    all.texts
}

/// The keys of an object type, without those of the object types that are written inside it.
fn keys(declaration: &str) -> String {
    let (_, fields) = declaration.split_once('{').unwrap();
    let code = Regex::new(r"(?s)/\*\*.*?\*/|\{.*?\}").unwrap().replace_all(fields, "");
    let key = Regex::new(r"(\w+)\??:").unwrap();
    let keys: Vec<_> = key.captures_iter(&code).map(|found| found[1].to_owned()).collect();
    serde_json::to_string(&keys).unwrap()
}

#[test]
fn the_generated_files_are_current() {
    let texts = declarations();
    let types = texts.values().fold(NOTE.to_owned(), |all, text| all + "\n" + text);
    let (options, repo) = (keys(&texts["DataOptions"]), keys(&texts["LocalRepoOptions"]));
    let names =
        format!("{NOTE}\nexports.DATA_OPTIONS = {options};\nexports.REPO_OPTIONS = {repo};\n");
    let mut stale = Vec::new();
    for (name, text) in [("types/generated.d.ts", types), ("js/sdk/generated.js", names)] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        if !fs::read_to_string(&path).is_ok_and(|old| old.replace('\r', "") == text) {
            fs::write(path, text).unwrap();
            stale.push(name);
        }
    }
    assert!(stale.is_empty(), "{stale:?} were stale, and are rewritten. Commit them.");
}
