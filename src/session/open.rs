//! Turns settings into a running session: the agent, the place where it works, its records, its
//! tools and its prompt, in that order.

use std::sync::Arc;

use super::changes::ChangeRecorder;
use super::context::{SessionContext, WorkSite};
use super::delegate::{Parent, StartSubAgent, SubAgentContext};
use super::environment::Environment;
use super::handle::{Event, Inbox, Loaded};
use super::inspect;
use super::lifecycle::Lifecycle;
use super::models::{ModelChain, Models, RequestSettings};
use super::opener::Opener;
use super::output::Structured;
use super::prepare::Prepared;
use super::record::Recorder;
use super::running::Session;
use super::servers::ServerList;
use super::system_prompt::{self, SystemPrompt};
use super::tool_setup::ToolSetup;
use super::tools::Tools;
use crate::folders::Project;
use crate::git::config::repository_top;
use crate::journal::{Entry, Log};
use crate::memory::ProjectMemory;
use crate::model::Setup;
use crate::observe::audit::Audit;
use crate::protocol::{Details, ErrorContext, ErrorKind, Hint, Message, Result, Subtype};
use crate::sandbox;

/// `None` if the client only wanted to inspect the agent.
pub(super) async fn open(
    opener: Opener,
    parent: Option<Arc<Parent>>,
    inbox: &Inbox,
    start: StartSubAgent,
) -> Result<Option<Box<Session>>> {
    let Opener { settings, services, events, abort } = &opener;
    let output = settings.options.output_format.as_ref();
    let output = output.map(|format| Structured::new(format, settings.options.checks_output));
    let output = output.transpose().kind(ErrorKind::Usage)?;
    let (prepared, site) = match parent.clone() {
        None => opener.prepare_main().await?,
        Some(parent) => {
            let site = parent.shared.context.site.clone();
            (opener.blocking(move |opener| opener.prepare_sub_agent(&parent)).await?, site)
        }
    };
    let (recorded, is_main) = (site.clone(), parent.is_none());
    let started = opener.blocking(move |opener| {
        let describe = || Environment::new(&recorded.workspace, prepared.records.past.as_ref());
        let environment = opener.settings.options.system_prompt.is_none().then(describe);
        opener.start_records(prepared, &recorded, is_main).map(|started| (started, environment))
    });
    let ((mut prepared, memory), environment) = started.await?;

    let (jobs, above) = (inbox.shared.jobs.clone(), parent.as_deref());
    let has_fetch_rule = prepared.admission.policy.has_rule_for("web_fetch");
    let setup =
        ToolSetup { settings, services, events, site: &site, parent: above, jobs, has_fetch_rule };
    let extensions = setup.run_plugins(&mut prepared, abort).await;
    let Prepared { agent, admission, chain, budget_usd, records, servers, scaffolded, user_lock } =
        prepared;
    let hooks = Arc::new(setup.hooks(&agent, &records, &admission.policy, &extensions));
    events.set_hooks(hooks.clone());
    let listing = parent.as_ref().map(|parent| &parent.sub_agent);
    let requests =
        RequestSettings { settings, agent: &agent, listing, workspace: &site.workspace, events };
    let inherited = parent.as_ref().map_or(&[][..], |parent| &parent.shared.context.overrides);
    let overrides = requests.overrides(&chain, inherited);
    let (constraints, wants_web_search) = (requests.constraints(), requests.wants_web_search());
    let context = Arc::new(SessionContext {
        id: records.id.clone(),
        settings: settings.clone(),
        services: services.clone(),
        events: events.clone(),
        agent: Arc::new(agent),
        site: site.clone(),
        hooks,
        policy: admission.policy,
        budget_usd,
        overrides,
        wants_web_search,
        depth: parent.as_ref().map_or(0, |parent| parent.shared.context.depth + 1),
    });
    let mut servers = if settings.is_inspection() { ServerList::default() } else { servers };
    let skipped = settings.test_run().map(|test| servers.skip_unless_allowed(test));
    let mut servers = servers.connect(&opener, &site.outside).await;
    let share = |tools| {
        Arc::new(SubAgentContext {
            context: context.clone(),
            tools,
            costs: inbox.shared.costs.clone(),
            trust: admission.trust,
            changes: records.changes.clone(),
            models: chain.specs.clone().into(),
            named: Default::default(),
            start,
        })
    };
    let skipped = skipped.unwrap_or_default();
    let (toolbox, sub_agents) =
        setup.toolbox(&context.agent, &extensions, &memory, servers.as_mut(), &skipped, share)?;

    let instruction = output.as_ref().map(|it| it.instruction.as_str());
    let of_servers = servers.as_mut().and_then(|it| it.instructions());
    let system_prompt = SystemPrompt::new(
        &context,
        &toolbox.names(),
        extensions.layers,
        of_servers.as_deref(),
        instruction,
        environment,
    );
    let system = system_prompt.build(&context.agent, &site, memory, &context.agent.skills);
    if settings.is_inspection() {
        events.event(Event::Inspected(inspect::describe(&context, &chain, &system)));
        return Ok(None);
    }
    events.event(Event::Loaded(Box::new(Loaded {
        session_id: context.id.clone(),
        folders: site.folders.clone(),
        manifest: context.agent.manifest_json.clone(),
        agent: context.agent.clone(),
        model: chain.first().label(),
        model_spec: chain.first_spec(),
        effort: constraints.effort,
        addresses: chain.custom_addresses(),
        tools: toolbox.names().into_iter().map(str::to_owned).collect(),
        mcp_prompts: servers.iter().flat_map(|it| it.prompts()).map(|it| it.command).collect(),
        scaffolded,

        sandbox: site.sandbox.clone(),
        last_exchange: records.past.as_ref().and_then(last_exchange),
    })));
    let model_setup = Setup {
        session_id: context.id.clone(),
        system: system.into(),
        tools: toolbox.specs(),
        constraints,
        web_search: context.check_web_search(),
        overrides: context.overrides.clone(),
    };

    Ok(Some(Box::new(Session {
        lifecycle: Lifecycle::new(first_notices(&context, &chain)),
        recorder: Recorder::new(records, &context, inbox.shared.costs.clone()),
        models: Models::new(chain, model_setup, context.clone()),
        tools: Tools { toolbox, servers, sub_agents },
        context,
        system_prompt,
        subfolder_notes: Default::default(),
        output,
        answers: settings.options.approvals.clone(),
        adjusted: Arc::default(),
        _user_lock: user_lock,
    })))
}

impl Opener {
    async fn prepare_main(&self) -> Result<(Prepared, Arc<WorkSite>)> {
        let prepare = |opener: &Self| {
            let prepared = opener.prepare()?;
            let project = ProjectMemory::of(&prepared.1.home, &Project::of(&prepared.1.workspace));
            Result::<_>::Ok((prepared, project))
        };
        let ((prepared, folders, mut workspace), project) = self.blocking(prepare).await?;
        let mut sandbox = None;
        if let Some(wanted) = &self.settings.options.sandbox {
            let (code, host) = (prepared.agent.code_paths(), &self.services.host);
            let opening = sandbox::open(&mut workspace, &folders, wanted, code, host, &self.abort);
            sandbox = Some(opening.await?);
            let top = repository_top(&workspace.dir).filter(|top| *top != workspace.dir);
            if let Some(top) = top.filter(|_| !workspace.is_remote() && folders.is_separate()) {
                let top = top.display();
                self.events.warn(&format!(
                    "The sandbox shows only this folder, so git does not work in it. For that, start in {top}."
                ));
            }
        }
        let (home, workspace) = (Arc::new(folders.home.clone()), Arc::new(workspace));
        let outside = match self.settings.test_run() {
            Some(_) => Arc::new(workspace.on_host(&workspace.dir)),
            None => workspace.clone(),
        };
        Ok((prepared, Arc::new(WorkSite { folders, home, project, workspace, outside, sandbox })))
    }

    /// Reads the memory, and opens the audit log and the journal. A sandbox must be open by now,
    /// since it changes the variables with which git may be run. The default agent has none of these.
    fn start_records(
        &self,
        mut prepared: Prepared,
        site: &WorkSite,
        is_main: bool,
    ) -> Result<(Prepared, Option<system_prompt::Remembered>)> {
        let Self { settings, events, .. } = self;
        let (Prepared { agent, records, .. }, secrets) = (&mut prepared, &site.workspace.secrets);
        if !agent.has_manifest && site.home.user.is_none() && self.services.store.is_none() {
            return Ok((prepared, None));
        }
        let memory = system_prompt::Remembered::read(site)
            .inspect_err(|it| events.warn(&it.to_string()))
            .ok()
            .filter(|_| agent.has_manifest);
        // A sub-agent has the same memory, so its parent has warned already.
        if let Some(memory) = memory.as_ref().filter(|_| is_main) {
            memory.warnings(site).for_each(|warning| events.warn(&warning));
        }
        let (compliance, state) = (&agent.compliance, &site.home.state);
        if compliance.audit_logging && !settings.is_inspection() {
            let opened = match &self.services.store {
                Some(store) => store.audit(&records.id, secrets.clone()),
                None => state
                    .ensure()
                    .and_then(|state| {
                        Audit::open(state, &records.id, compliance.retention_days, secrets.clone())
                    })
                    .map_err(Into::into),
            };
            events.set_audit(opened.map_err(|error| {
                let cause =
                    format!("The audit log cannot be written, so the agent does not run: {error}");
                ErrorKind::Storage.error(cause)
            })?);
        }

        if let Err(error) = self.begin_journal(records, &agent.manifest.name, site) {
            let folder = state.show("");
            let warning =
                format!("This session is not recorded, since {folder} cannot be written: {error}");
            events.warn(&events.hinted(&warning, Hint::NameStateDir));
        }
        if let (None, Some(journal)) = (&records.changes, records.journal.clone()) {
            let (past, name) = (records.past.as_ref(), records.workspace.clone());
            records.changes = Some(ChangeRecorder::start(journal, past, name, site, events));
        }
        Ok((prepared, memory))
    }
}

fn first_notices(context: &SessionContext, chain: &ModelChain) -> Vec<Message> {
    let warnings = context.agent.compliance.warnings.iter();
    let warnings = warnings.map(|rule| {
        let details = Details::Compliance(rule.clone());
        Message::system(Subtype::ComplianceWarning, rule.message, Some(details))
    });
    warnings.chain(chain.opening_fallback()).collect()
}

fn last_exchange(log: &Log) -> Option<(String, String)> {
    log.current().fold(None, |last, line| match &line.entry {
        Entry::Prompt(prompt) => Some((prompt.as_typed().into_owned(), String::new())),
        Entry::Reply(reply) if !reply.text().is_empty() => Some((last?.0, reply.text())),
        Entry::Compaction(compaction) if compaction.is_clearing() => None,
        _ => last,
    })
}
