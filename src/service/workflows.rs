//! Lists an agent's workflows, and runs one.

use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::{Inspected, Service};
use crate::agent::{Agent, Workflow};
use crate::files::yaml::frontmatter::Markdown;
use crate::journal::Kind;
use crate::protocol::{ErrorKind, Result};
use crate::session::{Options, Services};
use crate::source::Source;
use crate::workflow::{Completed, Definition, Observer, Runner, Start};

const MAX_PROSE_BYTES: u64 = 4 << 20;

pub struct WorkflowRun<'a> {
    /// The workflow's name, or its file's.
    pub name: &'a str,
    pub inputs: &'a [(String, String)],
    pub start: Start,
    /// For each step's session. They begin as [`Service::options`].
    pub options: Options,
    pub observer: &'a dyn Observer,
    pub cancel: CancellationToken,
}

impl Service {
    pub fn workflows(&self) -> Result<Vec<Workflow>> {
        let agent = self.inspect(&self.env)?.agent?;
        self.warn_of_broken(&agent);
        Ok(agent.workflows)
    }

    pub async fn run_workflow(
        &self,
        run: WorkflowRun<'_>,
        services: Services,
    ) -> Result<Completed> {
        let WorkflowRun { name, inputs, start, mut options, observer, cancel } = run;
        self.fetch_agent().await?;
        let Inspected { agent, folders, .. } = self.inspect(&self.env)?;
        let agent = agent?;
        let is_it = |workflow: &&Workflow| {
            workflow.name.eq_ignore_ascii_case(name)
                || Path::new(&workflow.file_path).file_stem().is_some_and(|stem| *stem == *name)
        };
        let Some(workflow) = agent.workflows.iter().find(is_it) else {
            self.warn_of_broken(&agent);
            return Err(ErrorKind::NotFound.error(format!(
                "There is no workflow \"{name}\". `gitagent workflow list` lists them, and `gitagent update` fetches inherited ones."
            )));
        };
        let in_file =
            |kind: ErrorKind| move |cause| kind.error(format!("{}: {cause}", workflow.file_path));
        let definition =
            define(workflow, &folders.home.dir).map_err(in_file(ErrorKind::InvalidAgent))?;
        let inputs = definition.inputs(inputs).map_err(in_file(ErrorKind::Usage))?;
        options.kind = Kind::Workflow;
        // Every step runs the same commit, even if the branch moves meanwhile.
        if let Some(version) =
            folders.home.version.as_ref().filter(|_| folders.home.origin.is_none())
        {
            options.reference = Some(version.commit.clone());
        }
        let runner = Runner {
            folders: &folders,
            options,
            services,
            secrets: self.env.secrets(),
            observer,
            cancel,
        };
        runner
            .run(&workflow.name, &definition, inputs, start)
            .await
            .map_err(in_file(ErrorKind::Failed))
    }

    fn warn_of_broken(&self, agent: &Agent) {
        let warnings = agent.findings.warnings().filter(|warning| warning.contains("workflows/"));
        warnings.for_each(|warning| (self.warn)(&warning));
    }
}

fn define(workflow: &Workflow, dir: &Path) -> Result<Definition, String> {
    if !workflow.definition.is_null() {
        return Definition::parse(&workflow.definition);
    }
    let read = Source::Folder(dir.into()).text(&workflow.file_path, MAX_PROSE_BYTES);
    let (_, decoded) = read.map_err(|problem| problem.cause)?.ok_or("is gone")?;
    Definition::of_prose(Markdown::split(&decoded.text).body.trim())
}
