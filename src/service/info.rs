//! What an agent loads, and from where.

use serde::Serialize;

use super::{Inspected, Service};
use crate::agent::{Agent, Remote, Runner};
use crate::files::yaml::Loose;
use crate::protocol::Result;
use crate::source::Pinned;

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct AgentInfo {
    pub name: String,
    pub version: String,
    pub description: String,
    /// The agent's folder.
    pub dir: String,
    pub workspace: String,
    pub state_dir: String,
    pub model: Option<String>,
    pub fallback: Vec<String>,
    pub sources: Vec<SourceInfo>,
    /// The files of the workspace that join the prompt.
    pub instructions: Vec<NamedInfo>,
    pub skills: Vec<SkillInfo>,
    pub tools: Vec<ToolInfo>,
    pub hooks: Vec<HookInfo>,
    pub plugins: Vec<PluginInfo>,
    pub mcp_servers: Vec<NamedInfo>,
    pub knowledge: Vec<KnowledgeInfo>,
    pub examples: Vec<NamedInfo>,
    pub workflows: Vec<PartInfo>,
    /// Those of the workspace, and its `commands`, are used only once it is trusted.
    pub sub_agents: Vec<PartInfo>,
    pub commands: Vec<PartInfo>,
    pub warnings: Vec<String>,
    /// Set if the agent was read from a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub commit: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SourceInfo {
    /// `agent`, `extends`, `dependency <name>` or `plugin <name>`.
    pub role: String,
    pub source: String,
    pub version: Option<String>,
    /// Null until it is fetched.
    pub commit: Option<String>,
    pub fetched_at: Option<String>,
    /// The commit and its age, for people.
    pub state: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PartInfo {
    pub name: String,
    pub description: String,
    /// From the agent's folder.
    pub file: String,
    /// `agent` for the agent's own, `workspace` for the project's, `user` for `~/.agents`.
    pub origin: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SkillInfo {
    #[serde(flatten)]
    pub part: PartInfo,
    pub confidence: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolInfo {
    #[serde(flatten)]
    pub part: PartInfo,
    #[serde(rename = "type")]
    pub kind: &'static str,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct HookInfo {
    pub event: &'static str,
    pub script: String,
    pub description: Option<String>,
    pub origin: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct PluginInfo {
    pub id: String,
    pub name: String,
    pub version: Option<String>,
    pub description: Option<String>,
    pub scope: &'static str,
    pub directory: String,
    pub has_entry: bool,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct KnowledgeInfo {
    pub path: String,
    pub file: String,
    pub loaded: &'static str,
    pub priority: &'static str,
    pub tags: Vec<String>,
    pub description: Option<String>,
    pub origin: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct NamedInfo {
    pub name: String,
}

impl Service {
    pub fn info(&self) -> Result<AgentInfo> {
        let Inspected { agent, folders, .. } = self.inspect(&self.env)?;
        let (agent, home) = (agent?, &folders.home);
        let Agent { manifest, plugins, project_parts, .. } = &agent;
        let mask = |text: &String| self.mask(text);
        let part = |name: &String, description, file: &String, origin: &String| PartInfo {
            name: name.clone(),
            description: mask(description),
            file: file.clone(),
            origin: origin.clone(),
        };
        let sources = agent.remotes.iter().map(|Remote { role, pinned, .. }| source(role, pinned));
        let own_servers =
            manifest.mcp_servers.named().into_iter().map(|(name, _)| name.unwrap_or_default());
        let of_workspace =
            folders.workspace_servers().and_then(|(_, written)| written.ok()).unwrap_or_default();
        let other_servers = of_workspace.named().into_iter();
        let other_servers =
            other_servers.map(|(name, _)| format!("{} (.mcp.json)", name.unwrap_or_default()));
        let unfetched = agent.remotes.iter().filter(|remote| remote.cached.is_none());
        let unfetched = unfetched
            .map(|it| format!("{} is not fetched yet, so its parts are not shown", it.mention));
        let broken =
            agent.compliance.warnings.iter().map(|it| format!("{} ({})", it.message, it.rule));
        let warnings = agent.findings.warnings().chain(unfetched).chain(broken);
        let model = agent.config.model_override.as_ref().or(manifest.model.preferred.as_ref());
        Ok(AgentInfo {
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            description: mask(&manifest.description),
            dir: home.dir.to_string_lossy().into(),
            workspace: folders.workspace.to_string_lossy().into(),
            state_dir: home.state.path().to_string_lossy().into(),
            model: model.map(mask),
            fallback: manifest.model.fallback.iter().map(mask).collect(),
            sources: home.origin.iter().map(|it| source("agent", it)).chain(sources).collect(),
            skills: list(&agent.skills, |it| SkillInfo {
                part: part(&it.name, &it.description, &it.shown, &it.origin),
                confidence: it.confidence,
            }),
            tools: list(agent.all_tools(), |it| ToolInfo {
                part: part(&it.name, &it.description, &it.file, &it.origin),
                kind: match it.runner {
                    Runner::Script { .. } => "script",
                    Runner::Http { .. } => "http",
                    Runner::Mcp { .. } => "mcp_server",
                },
            }),
            hooks: list(agent.all_hooks(), |it| HookInfo {
                event: it.kind.name(),
                script: mask(
                    it.launch.as_ref().ok().and_then(|it| it.script.as_ref()).unwrap_or(&it.script),
                ),
                description: it.description.as_ref().map(mask),
                origin: it.origin.clone(),
            }),
            plugins: list(plugins, |it| PluginInfo {
                id: it.id.clone(),
                name: it.key.clone(),
                version: it.manifest["version"].text(),
                description: it.manifest["description"].text(),
                scope: it.scope,
                directory: it.root.show(""),
                has_entry: it.entry.is_some(),
            }),
            mcp_servers: own_servers.chain(other_servers).map(|name| NamedInfo { name }).collect(),
            knowledge: list(&agent.knowledge, |it| KnowledgeInfo {
                path: it.path.clone(),
                file: it.shown.clone(),
                loaded: if it.content.is_some() { "always" } else { "on demand" },
                priority: it.priority,
                tags: it.tags.clone(),
                description: it.description.as_ref().map(mask),
                origin: it.origin.clone(),
            }),
            instructions: list(&agent.project_notes, |it| NamedInfo { name: it.file.clone() }),
            examples: list(&agent.examples, |it| NamedInfo { name: it.name.clone() }),
            workflows: list(&agent.workflows, |it| {
                part(&it.name, &it.description, &it.file_path, &it.origin)
            }),
            sub_agents: list(agent.sub_agents.iter().chain(&project_parts.sub_agents), |it| {
                part(&it.name, &it.description, &it.path, &it.origin)
            }),
            commands: list(&project_parts.commands, |it| {
                part(&it.name, &it.description, &it.file, &"workspace".into())
            }),
            warnings: list(warnings, |warning| mask(&warning)),
            commit: home.version.as_ref().map(|version| version.commit.clone()),
        })
    }
}

fn list<T, Row>(items: impl IntoIterator<Item = T>, row: impl Fn(T) -> Row) -> Vec<Row> {
    items.into_iter().map(row).collect()
}

fn source(role: &str, pinned: &Pinned) -> SourceInfo {
    let cached = pinned.cached();
    let fetched_at = cached.as_ref().and_then(|cached| cached.fetched_at);
    let age = fetched_at.map(|time| match jiff::Timestamp::now().duration_since(time).as_mins() {
        minutes @ ..120 => format!(", fetched {} min ago", minutes.max(0)),
        minutes @ ..2_880 => format!(", fetched {} hours ago", minutes / 60),
        minutes => format!(", fetched {} days ago", minutes / 1_440),
    });
    let commit = cached.map(|cached| cached.commit);
    SourceInfo {
        role: role.into(),
        source: pinned.public_source(),
        version: pinned.version.clone(),
        state: commit
            .as_ref()
            .map_or("not fetched".into(), |it| format!("{it:.7}{}", age.unwrap_or_default())),
        commit,
        fetched_at: fetched_at.map(|time| time.to_string()),
    }
}
