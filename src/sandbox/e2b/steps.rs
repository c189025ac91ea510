//! Lets JavaScript drive a VM one step at a time. `createSandboxContext` uses this, as does the
//! rescue of a session that ended without saving its work.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::state::State;
use super::vm::Vm;
use crate::env::Env;
use crate::host::Host;
use crate::protocol::Result;
use crate::remote::without_model;
use crate::sandbox::Options;

#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "camelCase")]
pub enum Step {
    /// Returns the state.
    Prepare {
        options: Options,
        dir: PathBuf,
    },
    /// Returns `{state, seconds}`, the new state and the time that is left for work.
    Start {
        state: State,
    },
    Commit {
        state: State,
        message: Option<String>,
    },
    /// Returns `{isPushed, warnings, errors}`.
    Stop {
        state: State,
    },
}

pub async fn take_step(step: Step, env: &Env, host: Arc<dyn Host>) -> Result<Value> {
    let state = match &step {
        Step::Prepare { options, dir } => State::new(options, dir, env).await?,
        Step::Start { state } | Step::Commit { state, .. } | Step::Stop { state } => state.clone(),
    };
    let (secrets, by) = (state.access_and_env()?.1.secrets(), without_model(&state.branch));
    let mask = |text: &str| secrets.mask(text).into_owned();
    let mut vm = Vm { state, host };
    match step {
        Step::Prepare { .. } => Ok(json!(vm.state)),
        Step::Start { .. } => match vm.start().await {
            Ok(left) => Ok(json!({ "state": vm.state, "seconds": left.as_secs_f64() })),
            Err(cause) => Err(vm.abort_start(cause).await.reword(mask)),
        },
        Step::Commit { message, .. } => {
            let committed = vm.commit(message.as_deref().map(mask).as_deref(), &by).await;
            committed.map(|()| Value::Null).map_err(|error| error.reword(mask))
        }
        Step::Stop { .. } => {
            let mut saved = vm.stop(&by).await;
            for text in saved.warnings.iter_mut().chain(&mut saved.errors) {
                *text = mask(text);
            }
            Ok(json!(saved))
        }
    }
}
