//! Asks the client whether a call may run. An approval holds only for the change that was shown.

use serde::Deserialize;
use serde_json::json;

use crate::files::text;
use crate::host::Request;
use crate::journal::Entry;
use crate::policy::Policy;
use crate::protocol::{ErrorKind, Object, Result, bail};
use crate::tools::{Context, Plan, Tool};

/// The answer to `Request::Approve`.
#[derive(Clone, Deserialize)]
#[serde(
    tag = "behavior",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    expecting = "an object such as { behavior: \"allow\" }"
)]
pub enum Approval {
    Allow {
        updated_input: Option<Object>,
        #[serde(default)]
        always: bool,
    },
    Deny {
        message: Option<String>,
    },
    /// The answer comes later, perhaps to another process.
    Defer,
}

/// What is known of a call that was deferred.
#[derive(Clone)]
pub(super) struct Waited {
    pub answer: Option<Approval>,
    /// The hash of the change that was shown then.
    pub change: Option<String>,
}

/// The arguments to run with, and the plan to carry out in place of the call, if there is one.
/// Nobody is asked about a change that cannot be made, or one that `waited` and has its answer. `grant` is what
/// "always" would allow.
pub(super) async fn ask(
    tool: &dyn Tool,
    args: Object,
    grant: Option<String>,
    waited: Option<Waited>,
    note: impl FnOnce(&Entry),
    policy: &Policy,
    context: &Context,
) -> Result<(Object, Option<Plan>)> {
    let name = &tool.spec().name;
    let plan = tool.plan(&args, context).await?;
    let change = plan.as_ref().map(|plan| plan.change.clone());
    let hash = change.as_ref().map(|change| text::digest(&json!(change).to_string()));
    let grant = grant.filter(|it| context.workspace.secrets.mask(it) == **it);
    let request = Request::Approve {
        always: grant.clone(),
        call_id: context.call_id.clone(),
        tool: name.clone(),
        args: args.clone(),
        change,
    };
    let answer = match waited {
        Some(Waited { answer: Some(Approval::Allow { .. }), change }) if change != hash => {
            bail!(
                "Tool \"{name}\" did not run: the file has changed since approval was asked. Read it again."
            )
        }
        Some(Waited { answer: Some(answer), .. }) => Ok(answer),
        _ => {
            note(&Entry::Approval { call_id: context.call_id.clone(), change: hash });
            context.host.ask_for(request).await
        }
    };
    match answer {
        Ok(Approval::Defer) => Err(ErrorKind::Deferred.error(format!(
            "Tool \"{name}\" did not run: it needs an approval, and this session cannot wait for one"
        ))),
        Ok(Approval::Allow { updated_input: Some(updated), .. }) if updated != args => {
            // The approver chose these arguments for the file as it was shown.
            if let Some(plan) = plan {
                plan.verify(context).await?;
            }
            Ok((updated, None))
        }
        Ok(Approval::Allow { always, .. }) => {
            if let Some(Err(cause)) = grant.filter(|_| always).map(|it| policy.grants.add(it)) {
                (context.warn)(&format!("{cause}, so you will be asked again"));
            }
            Ok((args, plan))
        }
        Ok(Approval::Deny { message }) => {
            bail!("Tool \"{name}\" was denied: {}", message.as_deref().unwrap_or("no reason given"))
        }
        Err(cause) => Err(format!("Tool \"{name}\" was not approved: {cause}").into()),
    }
}
