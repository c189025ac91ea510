//! The trait that every tool implements.

use async_trait::async_trait;

use super::{Context, Output, Plan};
use crate::protocol::{Access, Object, Result, ToolSpec};

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    fn access(&self, args: &Object) -> Access;

    /// Whether the model is told of it now. One that it is not told of can still be called.
    fn is_listed(&self) -> bool {
        true
    }

    /// The MCP server that offers it. When such tools are many, the model has to search for them.
    fn server(&self) -> Option<&str> {
        None
    }

    /// Whether the call's changes to files are recorded for a rewind.
    fn may_change_files(&self, args: &Object) -> bool {
        matches!(self.access(args), Access::EditsFile | Access::Concurrent | Access::Changes)
    }

    /// Whether it changes files only through the workspace, which records each one. Any other tool
    /// that may change files needs a snapshot of the whole folder before and after its call.
    fn records_own_changes(&self) -> bool {
        false
    }

    /// Whether the call would connect to this machine or its network. Finding out may ask the DNS.
    async fn reaches_private_network(&self, _args: &Object) -> bool {
        false
    }

    /// Whether it acts beyond what a sandbox confines: on a server, a device or in the host program.
    fn reaches_outside(&self) -> bool {
        false
    }

    /// It runs its argument `command` in the workspace's shell, and does nothing else.
    fn is_shell(&self) -> bool {
        false
    }

    fn requires_confirmation(&self) -> bool {
        false
    }

    /// The change that the call would make to a file, if it can be known beforehand.
    async fn plan(&self, _args: &Object, _context: &Context) -> Result<Option<Plan>> {
        Ok(None)
    }

    /// Whether the arguments are passed unchanged to external code, which may accept more than
    /// the schema lists. A built-in tool uses only those that are listed.
    fn forwards_arguments(&self) -> bool {
        false
    }

    /// An error is a result for the model. Dropping the future stops the call.
    async fn call(&self, args: Object, context: &Context) -> Result<Output>;
}
