//! Asks the client whether a call may run. An approval holds only for the change that was shown.

use serde::Deserialize;

use crate::host::Request;
use crate::policy::Policy;
use crate::protocol::{Object, Result, bail};
use crate::tools::{Context, Plan, Tool};

/// The answer to `Request::Approve`.
#[derive(Deserialize)]
#[serde(
    tag = "behavior",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    expecting = "an object such as { behavior: \"allow\" }"
)]
enum Approval {
    Allow {
        updated_input: Option<Object>,
        #[serde(default)]
        always: bool,
    },
    Deny {
        message: Option<String>,
    },
}

/// The arguments to run with, and the plan to carry out in place of the call, if there is one.
/// Nobody is asked about a change that cannot be made. `grant` is what "always" would allow.
pub(super) async fn ask(
    tool: &dyn Tool,
    args: Object,
    grant: Option<String>,
    policy: &Policy,
    context: &Context,
) -> Result<(Object, Option<Plan>)> {
    let name = &tool.spec().name;
    let plan = tool.plan(&args, context).await?;
    let change = plan.as_ref().map(|plan| plan.change.clone());
    let grant = grant.filter(|it| context.workspace.secrets.mask(it) == **it);
    let request = Request::Approve {
        always: grant.clone(),
        call_id: context.call_id.clone(),
        tool: name.clone(),
        args: args.clone(),
        change,
    };
    match context.host.ask_for(request).await {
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
