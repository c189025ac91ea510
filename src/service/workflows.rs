//! Lists an agent's workflows, and runs one.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::info::PartInfo;
use super::{Inspected, Service};
use crate::agent::{Agent, Workflow};
use crate::files::yaml::{Loose, frontmatter::Markdown};
use crate::journal::Kind;
use crate::protocol::{ErrorContext, ErrorKind, Result, bail};
use crate::session::{Options, Services};
use crate::source::Source;
use crate::workflow::{Completed, Definition, Observer, Runner, Start, StoredRun, template};

const MAX_PROSE_BYTES: u64 = 4 << 20;

pub struct WorkflowRun<'a> {
    /// The workflow's name, or its file's.
    pub name: &'a str,
    pub inputs: &'a [(String, String)],
    pub start: Start,
    /// With a store: names this run, which any machine can then go on with.
    pub id: Option<&'a str>,
    /// For each step's session. They begin as [`Service::options`].
    pub options: Options,
    pub observer: &'a dyn Observer,
    pub cancel: CancellationToken,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WorkflowInfo {
    #[serde(flatten)]
    pub part: PartInfo,
    pub inputs: Vec<WorkflowInput>,
    /// A label for each step. A Markdown workflow has none.
    pub steps: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct WorkflowInput {
    pub name: String,
    pub description: String,
    /// As text, and empty if there is none.
    pub default: String,
    pub is_required: bool,
}

impl Service {
    pub fn workflows(&self) -> Result<Vec<Workflow>> {
        let agent = self.inspect(&self.env)?.agent?;
        self.warn_of_broken(&agent);
        Ok(agent.workflows)
    }

    /// With what a form needs to start each.
    pub fn describe_workflows(&self) -> Result<Vec<WorkflowInfo>> {
        let text = |value: &Value| self.mask(&template::as_text(value));
        let input = |(name, input): (Option<String>, &Value)| {
            Some(WorkflowInput {
                name: name?,
                description: text(input.field(&["description"])),
                default: text(input.field(&["default"])),
                is_required: input.get("default").is_none()
                    && input.field(&["required"]).flag() != Some(false),
            })
        };
        let label = |(id, step): (Option<String>, &Value)| {
            let fields = ["skill", "tool", "prompt", "action"].map(|key| text(step.field(&[key])));
            match fields[0].as_str() {
                "__approval_gate__" => "approval".into(),
                _ => id.into_iter().chain(fields).find(|it| !it.is_empty()).unwrap_or_default(),
            }
        };
        let described = self.workflows()?.into_iter().map(|workflow| {
            let Workflow { name, description, file_path: file, origin, definition, .. } = workflow;
            let named = |key| definition.field(&[key]).named().into_iter();
            WorkflowInfo {
                part: PartInfo { name, description: self.mask(&description), file, origin },
                inputs: named("inputs").filter_map(input).collect(),
                steps: named("steps").map(label).collect(),
            }
        });
        Ok(described.collect())
    }

    pub async fn run_workflow(
        &self,
        run: WorkflowRun<'_>,
        services: Services,
    ) -> Result<Completed> {
        let WorkflowRun { name, inputs, start, id, mut options, observer, cancel } = run;
        self.fetch_agent().await?;
        let Inspected { agent, folders, .. } = self.inspect(&self.env)?;
        let agent = agent?;
        let is_it = |workflow: &&Workflow| {
            workflow.name.eq_ignore_ascii_case(name)
                || Path::new(&workflow.file_path).file_stem().is_some_and(|stem| *stem == *name)
        };
        let Some(workflow) = agent.workflows.iter().find(is_it) else {
            self.warn_of_broken(&agent);
            bail!(
                NotFound,
                "There is no workflow \"{name}\". `gitagent workflow list` lists them, and `gitagent update` fetches inherited ones."
            );
        };
        let file = &workflow.file_path;
        let definition =
            define(workflow, &folders.home.dir).context(file).kind(ErrorKind::InvalidAgent)?;
        let inputs = definition.inputs(inputs).context(file).kind(ErrorKind::Usage)?;
        options.kind = Kind::Workflow;
        // Every step runs the same commit, even if the branch moves meanwhile.
        if let Some(version) =
            folders.home.version.as_ref().filter(|_| folders.home.origin.is_none())
        {
            options.reference = Some(version.commit.clone());
        }
        let secrets = self.env.secrets();
        if id.is_some() && (self.store.is_none() || start == Start::Over) {
            bail!(Usage, "The option runId needs a store, and no restart");
        }
        let stored = id
            .zip(self.store.as_ref())
            .map(|(id, it)| StoredRun { id, client: it.client().clone() });
        let runner =
            Runner { folders: &folders, stored, options, services, secrets, observer, cancel };
        runner.run(&workflow.name, &definition, inputs, start).await.context(file)
    }

    fn warn_of_broken(&self, agent: &Agent) {
        let warnings = agent.findings.warnings().filter(|warning| warning.contains("workflows/"));
        warnings.for_each(|warning| (self.warn)(&warning));
    }
}

fn define(workflow: &Workflow, dir: &Path) -> Result<Definition> {
    if !workflow.definition.is_null() {
        return Definition::parse(&workflow.definition);
    }
    let read = Source::Folder(dir.into()).text(&workflow.file_path, MAX_PROSE_BYTES);
    let (_, decoded) = read.map_err(|problem| problem.cause)?.ok_or("is gone")?;
    Definition::from_markdown(Markdown::split(&decoded.text).body.trim())
}
