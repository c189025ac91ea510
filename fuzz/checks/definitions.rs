//! The files of an agent or a project that define cases, servers, sub-agents and commands.

use std::collections::HashSet;

use gitagent::agent::Agent;
use gitagent::env::Env;
use gitagent::eval::Cases;
use gitagent::files::text::BOM;
use gitagent::folders::{Folders, Project};
use gitagent::mcp;
use serde_json::Value;

use super::{folder_with, parts};

/// The cases by name and description, and how many problems there are.
fn cases(files: &[(&str, &str)]) -> (Vec<(String, String)>, usize) {
    let folder = folder_with(files);
    let Cases { found, problems, .. } = Cases::load(folder.path(), folder.path());
    (found.into_iter().map(|case| (case.name, case.description)).collect(), problems.len())
}

/// A case is never passed over in silence, nor is a key that it does not know.
pub fn eval_case(text: &str) {
    let text = text.replace(['\r', '\0'], "").replace(BOM, "");
    let load = |text: &str| cases(&[("evals/a.yaml", text)]);
    let (found, problems) = load(&text);
    assert_eq!(found.len() + problems, 1);
    if problems == 0 {
        assert_eq!(load(&format!("{BOM}{}", text.replace('\n', "\r\n"))).0, found);
        assert_eq!(load(&format!("unheard_of: 1\n{text}")).1, 1);
    }
}

/// Each entry is a case, or else the file is reported.
pub fn skill_evals(text: &str) {
    let skill = ("skills/s/SKILL.md", "---\nname: s\ndescription: d\n---\n");
    let (found, problems) = cases(&[skill, ("skills/s/evals/evals.json", text)]);
    let Ok(whole) = serde_json::from_str::<Value>(text) else { return };
    if let Some(entries) = whole.as_array().filter(|_| problems == 0) {
        assert_eq!(found.len(), entries.len());
    }
    assert!(found.iter().all(|(name, _)| name.starts_with("s/")));
}

/// Each entry of `.mcp.json` is a server, is switched off, or is reported.
pub fn mcp_file(text: &str) {
    let folder = folder_with(&[(".mcp.json", text)]);
    let mut folders = Folders::at(folder.path().join("agent"));
    folders.workspace = folder.path().into();
    let Some((_, Ok(entries))) = folders.workspace_servers() else { return };
    let declared = mcp::declared(&entries, &Value::Null);
    let used = declared.servers.iter().map(|server| &server.name);
    let names: Vec<_> = used.chain(declared.unused.iter().map(|(name, _)| name)).collect();
    assert_eq!(HashSet::<_>::from_iter(&names).len(), names.len());
    for name in entries.as_object().into_iter().flat_map(|map| map.keys()) {
        assert!(names.contains(&name) || !declared.problems.is_empty());
    }
    // An entry of the option replaces that of the file, so giving both changes no server.
    assert_eq!(mcp::declared(&entries, &entries).servers, declared.servers);
}

/// A command's arguments, and a file that is both a sub-agent and a command of a project.
pub fn claude_parts(input: &str) {
    let [arguments, text] = parts(input);
    let folder = folder_with(&[(".claude/agents/a.md", text), (".claude/commands/c.md", text)]);
    let mut agent = Agent::default();
    agent.join_project(&Folders::at(folder.path().into()), &Env::default());
    assert!(agent.sub_agents.is_empty() && agent.commands.is_empty(), "used before trust");
    agent.trust_project();

    assert!(agent.sub_agents.len() == 1 || agent.findings.warnings().next().is_some());
    for sub_agent in &agent.sub_agents {
        let model = &sub_agent.settings.model;
        assert!(model.fallback.is_empty() && model.headers.is_empty());
        assert!(model.preferred.iter().all(|it| !it.contains("://")), "it names an address");
        assert!(!sub_agent.description.contains(char::is_control));
    }
    let [command] = &agent.commands[..] else { panic!("the command is missing") };
    assert!(!command.description.contains(char::is_control));
    let prompt = command.expand(arguments).unwrap();
    for word in arguments.split(|c: char| c.is_whitespace() || "\"'".contains(c)) {
        assert!(prompt.contains(word), "an argument was lost");
    }
}

/// A project's key is a plain file name, and the same for each way to reach one repository.
pub fn remote(text: &str) {
    let key = |url: &str| {
        let url = url.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let config = format!("[remote \"origin\"]\nurl = \"{url}\"\n");
        let files = [(".git/config", &*config), (".git/HEAD", "ref: refs/heads/main\n")];
        Project::of(folder_with(&files).path()).key
    };
    let any = key(text);
    assert!(any.len() < 100 && any.starts_with(|c: char| c.is_ascii_alphanumeric()));
    assert!(any.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));

    let name = text.replace(|c: char| !c.is_alphanumeric() && !"-_. /".contains(c), "");
    let plain = key(&format!("https://example.com/a{name}z"));
    for start in ["https://me:token@Example.com/", "git@example.com:", "ssh://example.com:22/"] {
        assert_eq!(key(&format!("{start}a{name}z.git")), plain);
    }
    assert_ne!(key(&format!("https://example.org/a{name}z")), plain);
}
