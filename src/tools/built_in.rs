//! Makes a tool of a function. The type of the function's arguments gives the tool's schema.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Context, Output, Plan, Tool};
use crate::protocol::{Access, Object, Result, ToolSpec};

pub struct BuiltIn {
    spec: ToolSpec,
    access: Access,
    /// The values of the argument `action` with which a call only reads.
    read_only_actions: &'static [&'static str],
    records_own_changes: bool,
    is_listed: Option<Box<dyn Fn() -> bool + Send + Sync>>,
    work: Work,
}

enum Work {
    Run(Handler<Output>),
    Plan(Handler<Plan>),
}

type Handler<T> = Box<dyn Fn(Object, Context) -> BoxFuture<'static, Result<T>> + Send + Sync>;

impl BuiltIn {
    pub(super) fn new<Args, Running>(
        name: &'static str,
        description: &str,
        access: Access,
        run: impl Fn(Args, Context) -> Running + Send + Sync + 'static,
    ) -> Self
    where
        Args: JsonSchema + DeserializeOwned,
        Running: Future<Output = Result<Output>> + Send + 'static,
    {
        Self::of(super::spec_of::<Args>(name, description), access, Work::Run(typed(name, run)))
    }

    fn of(spec: ToolSpec, access: Access, work: Work) -> Self {
        Self {
            spec,
            access,
            read_only_actions: &[],
            records_own_changes: false,
            is_listed: None,
            work,
        }
    }

    /// For a function that blocks, and so runs off the engine's thread.
    pub(super) fn blocking<Args: JsonSchema + DeserializeOwned + Send + 'static>(
        name: &'static str,
        description: &str,
        access: Access,
        run: impl Fn(Args, &Context) -> Result<Output> + Send + Sync + 'static,
    ) -> Self {
        let run = Arc::new(run);
        Self::new(name, description, access, move |args, context| {
            let run = run.clone();
            async move { context.blocking(move |context| run(args, context)).await }
        })
    }

    /// For a tool that changes one file. A call applies the plan, which an approver may see first.
    pub(super) fn editing<Args, Planning>(
        name: &'static str,
        description: &str,
        plan: impl Fn(Args, Context) -> Planning + Send + Sync + 'static,
    ) -> Self
    where
        Args: JsonSchema + DeserializeOwned,
        Planning: Future<Output = Result<Plan>> + Send + 'static,
    {
        let spec = super::spec_of::<Args>(name, description);
        Self::of(spec, Access::EditsFile, Work::Plan(typed(name, plan))).recording_own_changes()
    }

    pub(super) fn listed_if(self, is_listed: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_listed: Some(Box::new(is_listed)), ..self }
    }

    pub(super) fn read_only_for(self, read_only_actions: &'static [&'static str]) -> Self {
        Self { read_only_actions, ..self }
    }

    /// See [`Tool::records_own_changes`].
    pub(super) fn recording_own_changes(self) -> Self {
        Self { records_own_changes: true, ..self }
    }
}

fn typed<
    Args: DeserializeOwned,
    T: 'static,
    Running: Future<Output = Result<T>> + Send + 'static,
>(
    name: &'static str,
    work: impl Fn(Args, Context) -> Running + Send + Sync + 'static,
) -> Handler<T> {
    Box::new(move |args, context| {
        let running = super::arguments(name, args).map(|args| work(args, context));
        Box::pin(async move { running?.await })
    })
}

#[async_trait]
impl Tool for BuiltIn {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self, args: &Object) -> Access {
        let action = args.get("action").and_then(|action| action.as_str()).unwrap_or_default();
        if self.read_only_actions.contains(&action) { Access::ReadOnly } else { self.access }
    }

    fn is_listed(&self) -> bool {
        self.is_listed.as_ref().is_none_or(|is_listed| is_listed())
    }

    fn records_own_changes(&self) -> bool {
        self.records_own_changes
    }

    async fn plan(&self, args: &Object, context: &Context) -> Result<Option<Plan>> {
        let Work::Plan(plan) = &self.work else { return Ok(None) };
        plan(args.clone(), context.clone()).await.map(Some)
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        match &self.work {
            Work::Run(run) => run(args, context.clone()).await,
            Work::Plan(plan) => plan(args, context.clone()).await?.apply(context).await,
        }
    }
}
