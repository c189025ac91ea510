//! Lets JavaScript drive a VM one step at a time. `createSandboxContext` uses this, as does the
//! rescue of a session that ended without saving its work.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::machine::Machine;
use super::state::State;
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
    let mask = |text: String| secrets.mask(&text).into_owned();
    let mut machine = Machine::new(state, host);
    match step {
        Step::Prepare { .. } => Ok(json!(machine.vm.state)),
        Step::Start { .. } => match machine.start().await {
            Ok(left) => Ok(json!({ "state": machine.vm.state, "seconds": left.as_secs_f64() })),
            Err(cause) => Err(mask(machine.abort_start(cause.message).await).into()),
        },
        Step::Commit { message, .. } => {
            machine
                .commit(message.map(mask).as_deref(), &by)
                .await
                .map_err(|it| mask(it.message))?;
            Ok(Value::Null)
        }
        Step::Stop { .. } => {
            let mut saved = machine.stop(&by).await;
            for text in saved.warnings.iter_mut().chain(&mut saved.errors) {
                *text = mask(std::mem::take(text));
            }
            Ok(json!(saved))
        }
    }
}
