//! The native half of the schedule exports. `js/sdk/schedules.js` is the other side.

use std::sync::Arc;

use async_trait::async_trait;
use gitagent::env::Env;
use gitagent::protocol::Result;
use gitagent::schedule::{
    self, Files, Job, NextRun, Run, Runner, Schedule, ScheduleEvent, ScheduleObserver, Store,
};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::bridge::Bridge;

pub fn discover(store: &Store) -> Vec<Schedule> {
    store.list().found.into_iter().map(|found| found.schedule).collect()
}

pub async fn execute(store: &Store, job: &Job, disables: bool, bridge: &Bridge) -> Result<()> {
    if let Some(run) = Run::begin(store, &job.id)? {
        // The callbacks have heard how it went.
        run.execute(job, disables, bridge).await.ok();
    }
    Ok(())
}

pub async fn serve(store: Store, env: &Env, bridge: Arc<Bridge>, stop: CancellationToken) {
    let zone = schedule::local_zone(env, |text| bridge.warn(text));
    schedule::serve(store, zone, Files::ReadOnce, bridge, stop).await;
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
        Ok(serde_json::from_value(answer)?)
    }

    fn observer(&self) -> &dyn ScheduleObserver {
        self
    }
}

impl ScheduleObserver for Bridge {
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
