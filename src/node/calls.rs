//! The SDK's smaller exports, each called by name with one JSON object. `js/engine/calls.js` is the
//! other side.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use gitagent::agent;
use gitagent::chat;
use gitagent::env::Env;
use gitagent::files::off_thread;
use gitagent::folders::{self, AgentHome};
use gitagent::protocol::{self, ErrorKind, Result};
use gitagent::sandbox::e2b;
use gitagent::schedule::Store;
use gitagent::session::{Services, describe_panic, local_step};
use gitagent::workflow::flows;
use napi::Error;
use napi_derive::napi;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use crate::bridge::{Bridge, Listener};
use crate::{hints, parse, schedule, service, shared};

/// JSON, or the message of the error that JavaScript throws.
type Reply = Result<Box<RawValue>>;

#[derive(Deserialize)]
struct Call {
    name: String,
    args: Box<RawValue>,
}

/// The calls that block. `callSync` runs them on the JavaScript thread, and `call` off it.
fn run_blocking(call: &Call, env: &Env) -> Reply {
    let text = |name| call.arg::<String>(name);
    match call.name.as_str() {
        "appendMessage" => reply(chat::append(&call.args()?, &call.arg("msg")?, env)),
        "loadHistory" => reply(chat::load(&call.args()?, env)),
        "deleteHistory" => reply(chat::delete(&call.args()?, env)),
        "getVoiceContext" => reply(Ok(chat::context(&call.args()?, &chat::FOR_VOICE, env))),
        "getAgentContext" => reply(Ok(chat::context(&call.args()?, &chat::FOR_AGENT, env))),
        "userKey" => reply(Ok(folders::user_key(&text("id")?))),
        "discoverSkills" => reply(Ok(agent::discover_skills(&call.agent_dir(env)?))),
        "discoverWorkflows" => reply(Ok(agent::discover_workflows(&call.agent_dir(env)?))),
        "loadFlowDefinition" => reply(flows::load(&text("filePath")?, env)),
        "saveFlowDefinition" => reply(flows::save(&call.agent_dir(env)?, &call.arg("flow")?)),
        "deleteFlowDefinition" => reply(flows::delete(&call.agent_dir(env)?, &text("name")?)),
        "discoverSchedules" => reply(Ok(schedule::discover(&call.schedules(env)?))),
        "saveSchedule" => reply(call.schedules(env)?.save(&call.arg("schedule")?)),
        "deleteSchedule" => reply(call.schedules(env)?.delete(&text("id")?)),
        "updateScheduleMeta" => {
            reply(call.schedules(env)?.update(&text("id")?, &call.arg("changes")?))
        }
        "localSession" => {
            let runtime = &shared().map_err(|error| error.reason.to_string())?.runtime;
            reply(runtime.block_on(local_step(call.args()?, env)))
        }
        name => Err(format!("The engine has no call named {name}").into()),
    }
}

/// The calls that wait, or ask things of JavaScript. `stop` fires with the caller's signal.
async fn run(
    call: Call,
    services: Services,
    bridge: Arc<Bridge>,
    stop: CancellationToken,
) -> Reply {
    let env = &services.env;
    match call.name.as_str() {
        "service" => service::run(call.args()?, services, bridge, stop).await,
        "summarizeHistory" => reply(chat::summarize(call.args()?, services).await),
        "sandboxStep" => reply(e2b::take_step(call.args()?, env, services.host).await),
        "executeScheduledJob" => {
            let (job, disables) = (call.arg("schedule")?, call.arg("disables")?);
            reply(schedule::execute(&call.schedules(env)?, &job, disables, &bridge).await)
        }
        "startScheduler" => {
            schedule::serve(call.schedules(env)?, env, bridge, stop).await;
            reply(Ok(()))
        }
        _ => off_thread(move || run_blocking(&call, &services.env)).await,
    }
}

impl Call {
    fn agent_dir(&self, env: &Env) -> Result<PathBuf> {
        Ok(env.folder(Some(&self.arg::<PathBuf>("agentDir")?)))
    }

    fn schedules(&self, env: &Env) -> Result<Store> {
        Ok(Store::new(&AgentHome::at(&self.agent_dir(env)?)))
    }

    fn arg<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let args: HashMap<String, Box<RawValue>> = self.args()?;
        let json = args.get(name).map_or("null", |it| it.get());
        parse(json).map_err(|error| self.invalid(&format!("{name}: {}", error.reason)))
    }

    fn invalid(&self, cause: &str) -> protocol::Error {
        ErrorKind::Usage.error(format!("Invalid argument of {}: {cause}", self.name))
    }

    fn args<T: DeserializeOwned>(&self) -> Result<T> {
        parse(self.args.get()).map_err(|error| self.invalid(&error.reason))
    }
}

fn reply(result: Result<impl Serialize>) -> Reply {
    Ok(to_raw_value(&result?)?)
}

#[napi(catch_unwind)]
#[cfg_attr(test, allow(dead_code, reason = "napi registers nothing in a test build"))]
pub fn call_sync(call: String, env: String) -> napi::Result<String> {
    let (call, env) = (parse(&call)?, parse(&env)?);
    let reply = catch_unwind(AssertUnwindSafe(|| run_blocking(&call, &env)))
        .unwrap_or_else(|panic| Err(describe_panic(&*panic).into()));
    Ok(reply.map_err(|error| Error::from_reason(error.text(hints::wording)))?.to_string())
}

#[derive(Serialize)]
#[serde(tag = "event", content = "data", rename_all = "camelCase")]
enum Ending {
    Resolved(Box<RawValue>),
    Rejected(protocol::Error),
}

/// Keeps Node alive until it ends. Collected with its thread, as when a worker is terminated, it
/// drops its work.
#[napi]
pub struct NativeCall {
    task: AbortHandle,
    stop: CancellationToken,
    bridge: Arc<Bridge>,
}

#[napi]
impl NativeCall {
    #[napi(constructor, catch_unwind)]
    pub fn new(call: String, env: String, listener: Listener) -> napi::Result<Self> {
        let (call, env) = (parse(&call)?, parse(&env)?);
        let shared = shared()?;
        let bridge = Bridge::new(&listener)?;
        let services = shared.services(env, bridge.clone());
        let stop = CancellationToken::new();
        let work = shared.runtime.spawn(run(call, services, bridge.clone(), stop.clone()));
        let (task, sender) = (work.abort_handle(), bridge.clone());
        shared.runtime.spawn(async move {
            let reply = work.await.unwrap_or_else(|failure| match failure.try_into_panic() {
                Ok(panic) => Err(ErrorKind::Internal.error(describe_panic(&*panic))),
                Err(dropped) => Err(ErrorKind::Aborted.error(dropped.to_string())),
            });
            sender.post(&match reply {
                Ok(value) => Ending::Resolved(value),
                Err(error) => Ending::Rejected(error.kind.error(error.text(hints::wording))),
            });
            sender.close();
        });
        Ok(Self { task, stop, bridge })
    }

    #[napi(catch_unwind)]
    pub fn stop(&self) {
        self.stop.cancel();
    }

    #[napi(catch_unwind)]
    pub fn answer(&self, answer: String) -> napi::Result<()> {
        parse(&answer).map(|answer| self.bridge.answer(answer))
    }
}

impl Drop for NativeCall {
    fn drop(&mut self) {
        self.task.abort();
    }
}
