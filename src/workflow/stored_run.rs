//! A run whose finished steps are in a store, one to a record. They stay, so that asking for the
//! run again gives its result and repeats nothing.

use serde::{Deserialize, Serialize};

use super::definition::Step;
use super::progress::StepResult;
use crate::env::Secrets;
use crate::files::off_thread;
use crate::protocol::{Result, bail};
use crate::store::{Client, log_name};

const VERSION: u32 = 1;

pub struct StoredRun<'a> {
    pub id: &'a str,
    pub client: Client,
}

#[derive(Serialize, Deserialize)]
struct Record {
    v: u32,
    #[serde(flatten)]
    step: StepResult,
}

impl StoredRun<'_> {
    pub(super) async fn finished_steps(&self, written: &[Step]) -> Result<Vec<StepResult>> {
        let (client, log) = (self.client.clone(), log_name("workflow", self.id));
        let records = off_thread(move || client.read_log(&log)).await?;
        let read = |(index, record): (usize, &String)| match serde_json::from_str(record) {
            Ok(Record { v: ..=VERSION, step })
                if written.get(index).is_some_and(|it| it.id == step.id) =>
            {
                Ok(step)
            }
            _ => bail!(InvalidAgent, "its steps are not those that this run began with"),
        };
        records.iter().enumerate().map(read).collect()
    }

    pub(super) async fn save(
        &self,
        index: usize,
        step: StepResult,
        secrets: &Secrets,
    ) -> Result<()> {
        let (client, log) = (self.client.clone(), log_name("workflow", self.id));
        let mut record = serde_json::to_string(&Record { v: VERSION, step })?;
        secrets.mask_json(&mut record);
        if !off_thread(move || client.append_one(&log, index, record)).await? {
            bail!(Conflict, "the run goes on elsewhere");
        }
        Ok(())
    }
}
