//! What a model can call. Each tool is one file; the session gives every call the same road.

mod agent_files;
mod capture_photo;
mod cli;
mod convert;
mod declared;
mod diff;
mod edit;
mod encoding;
mod glob;
mod grep;
mod hash;
mod hosted;
mod learning;
mod memory;
mod plan;
mod read;
mod schema;
mod secrets;
mod toolbox;
mod walk;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use agent_files::ReadWithAgentFiles;
pub use capture_photo::CapturePhoto;
pub use cli::Cli;
pub use declared::Declared;
pub use edit::Edit;
pub use glob::Glob;
pub use grep::Grep;
pub use hosted::{Hosted, HostedDefinition};
pub use learning::{SkillLearner, SkillSearch, TaskTracker, Tasks};
pub use memory::MemoryTool;
pub use plan::Plan;
pub use read::Read;
pub use schema::Schema;
pub use secrets::check_secrets;
pub use toolbox::{Offered, Toolbox};
pub use write::Write;

use crate::folders::AgentHome;
use crate::git::Provenance;
use crate::host::Host;
use crate::journal::SeenFiles;
use crate::memory::{Committer, NotCommitted, Saved};
pub use crate::protocol::Access;
use crate::protocol::{ABORTED, FileChange, FileVersion, Image, Object, ToolSpec};
use crate::workspace::Workspace;

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    fn access(&self, args: &Object) -> Access;

    /// Whether the call's changes to files are recorded for a rewind.
    fn may_change_files(&self, args: &Object) -> bool {
        matches!(self.access(args), Access::EditsFile | Access::Concurrent | Access::Changes)
    }

    /// Whether it changes files only through the workspace, which records each one. Any other tool
    /// that may change files needs a snapshot of the whole folder before and after its call.
    fn names_its_files(&self) -> bool {
        false
    }

    fn requires_confirmation(&self) -> bool {
        false
    }

    /// The change that the call would make to a file, if it can be known beforehand.
    async fn plan(&self, _args: &Object, _context: &Context) -> Result<Option<Plan>, String> {
        Ok(None)
    }

    /// Whether the arguments go whole to somebody else's code, which may know more of them than
    /// the schema lists. A built-in tool uses only those that are listed.
    fn forwards_arguments(&self) -> bool {
        false
    }

    /// An error is a result for the model. Dropping the future stops the call.
    async fn call(&self, args: Object, context: &Context) -> Result<Output, String>;
}

/// A session shares its tools with its sub-agents.
#[async_trait]
impl Tool for Arc<dyn Tool> {
    fn spec(&self) -> &ToolSpec {
        (**self).spec()
    }

    fn access(&self, args: &Object) -> Access {
        (**self).access(args)
    }

    fn may_change_files(&self, args: &Object) -> bool {
        (**self).may_change_files(args)
    }

    fn names_its_files(&self) -> bool {
        (**self).names_its_files()
    }

    fn requires_confirmation(&self) -> bool {
        (**self).requires_confirmation()
    }

    async fn plan(&self, args: &Object, context: &Context) -> Result<Option<Plan>, String> {
        (**self).plan(args, context).await
    }

    fn forwards_arguments(&self) -> bool {
        (**self).forwards_arguments()
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output, String> {
        (**self).call(args, context).await
    }
}

pub type OnProgress = dyn Fn(&str, &str) + Send + Sync;

#[derive(Clone)]
pub struct Context {
    pub call_id: String,
    pub workspace: Arc<Workspace>,
    pub home: Arc<AgentHome>,
    pub host: Arc<dyn Host>,
    pub provenance: Provenance,
    /// The history's generation: the model has lost the results of earlier ones.
    pub generation: u64,
    pub seen: SeenFiles,
    /// Shows the user a warning.
    pub warn: Arc<dyn Fn(&str) + Send + Sync>,
    /// Takes a call's id and a line about it.
    pub on_progress: Arc<OnProgress>,
    /// For work on other threads, which dropping the call's future does not stop.
    pub cancel: CancellationToken,
}

impl Context {
    /// Tells the user how a long call is getting on. The model is not sent it.
    pub fn progress(&self, text: &str) {
        (self.on_progress)(&self.call_id, text);
    }

    /// Runs file or git work off the engine's thread, which every query shares.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let context = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            context.check_cancelled()?;
            work(&context)
        });
        task.await.map_err(|panic| format!("Internal error: {panic}"))?
    }

    /// Reaches the folder in which memory and skills are saved.
    fn learning(&self) -> Arc<Workspace> {
        self.workspace.reaching(&self.home.learning)
    }

    /// Takes the lock under which the agent's own files are committed.
    fn committer(&self) -> Result<Committer<'_>, String> {
        Committer::lock(&self.home, &self.workspace.env, &*self.warn)
    }

    fn commit(&self, path: &str, subject: &str) -> Result<(), NotCommitted> {
        self.committer()?.commit(&[Saved::Whole(path)], subject, &self.provenance)
    }

    fn check_cancelled(&self) -> Result<(), String> {
        if self.cancel.is_cancelled() { Err(ABORTED.into()) } else { Ok(()) }
    }
}

#[derive(Debug, Default, Deserialize)]
pub struct Output {
    pub text: String,
    #[serde(default)]
    pub images: Vec<Image>,
    /// The file that the call changed, as the model named it.
    #[serde(skip)]
    pub changed: Option<String>,
    #[serde(skip)]
    pub change: Option<FileChange>,
    /// The version of the file that the call read or wrote.
    #[serde(skip)]
    pub version: Option<FileVersion>,
}

impl Output {
    fn changed(path: String, text: String) -> Self {
        Self { changed: Some(path), ..text.into() }
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// Makes `schema` the object schema that every API wants, keeping all that it says.
pub fn spec(name: &str, description: &str, schema: Value) -> ToolSpec {
    let mut parameters = match schema {
        Value::Object(schema) => schema,
        _ => Object::new(),
    };
    parameters.entry("type").or_insert_with(|| "object".into());
    parameters.entry("properties").or_insert_with(|| Object::new().into());
    ToolSpec { name: name.into(), description: description.into(), parameters: parameters.into() }
}

/// The model's arguments have passed the schema by now, but a hook's replacements have not.
pub fn arguments<T: DeserializeOwned>(spec: &ToolSpec, args: Object) -> Result<T, String> {
    serde_json::from_value(args.into()).map_err(|error| invalid_arguments(&spec.name, error))
}

pub fn invalid_arguments(tool: &str, cause: impl std::fmt::Display) -> String {
    format!("Validation failed for tool \"{tool}\": {cause}")
}
