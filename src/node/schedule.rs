//! The native half of the schedule exports. `js/sdk/schedules.js` is the other side.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use gitagent::env::Env;
use gitagent::folders::AgentHome;
use gitagent::schedule::{
    self, Changes, Files, Job, NextRun, Run, Runner, Schedule, ScheduleEvent, Store,
};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::bridge::Bridge;
use gitagent::protocol::Result;

/// An agent's folder, and the arguments that came with it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InAgent<T> {
    agent_dir: PathBuf,
    given: T,
}

impl<T> InAgent<T> {
    fn store(&self, env: &Env) -> Store {
        Store::new(&AgentHome::at(&env.folder(Some(&self.agent_dir))))
    }
}

#[derive(Deserialize)]
pub struct Update {
    id: String,
    changes: Changes,
}

#[derive(Deserialize)]
pub struct Execution {
    schedule: Job,
    disables: bool,
}

pub fn discover(args: InAgent<()>, env: &Env) -> Vec<Schedule> {
    args.store(env).list().found.into_iter().map(|found| found.schedule).collect()
}

pub fn save(args: InAgent<serde_json::Value>, env: &Env) -> Result<PathBuf> {
    args.store(env).save(&args.given)
}

pub fn delete(args: InAgent<String>, env: &Env) -> Result<()> {
    let store = args.store(env);
    store
        .delete(&args.given)?
        .then_some(())
        .ok_or_else(|| store.not_found_message(&args.given).into())
}

pub fn update(args: InAgent<Update>, env: &Env) -> Result<()> {
    let (store, Update { id, changes }) = (args.store(env), &args.given);
    store.update(id, changes)?.then_some(()).ok_or_else(|| store.not_found_message(id).into())
}

pub async fn execute(args: InAgent<Execution>, env: &Env, bridge: &Bridge) -> Result<()> {
    let Execution { schedule: job, disables } = &args.given;
    if let Some(run) = Run::begin(&args.store(env), &job.id)? {
        // The callbacks have heard how it went.
        run.execute(job, *disables, bridge).await.ok();
    }
    Ok(())
}

pub async fn serve(args: InAgent<()>, env: &Env, bridge: Arc<Bridge>, stop: CancellationToken) {
    let zone = schedule::local_zone(env, |text| bridge.warn(text));
    schedule::serve(args.store(env), zone, Files::ReadOnce, bridge, stop).await;
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum Request<'a> {
    RunPrompt { prompt: &'a str },
    Announce { message: &'a ScheduleEvent<'a> },
    Warn { text: &'a str },
    Armed,
}

#[async_trait]
impl Runner for Bridge {
    async fn run_prompt(&self, job: &Job) -> Result<String> {
        let answer = self.request(Request::RunPrompt { prompt: &job.prompt }).await?;
        serde_json::from_value(answer).map_err(Into::into)
    }

    fn on_event(&self, message: &ScheduleEvent) {
        self.notify(Request::Announce { message });
    }

    fn warn(&self, text: &str) {
        self.notify(Request::Warn { text });
    }

    fn on_upcoming(&self, _: &[NextRun]) {
        self.notify(Request::Armed);
    }
}
