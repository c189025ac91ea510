//! The native half of `initTelemetry`, whose handle is the process's: worker threads share it.

use std::pin::Pin;
use std::sync::Arc;

use gitagent::env::Env;
use gitagent::observe::telemetry::{Parent, Telemetry, Trace};
use napi::bindgen_prelude::AsyncTask;
use napi::{Error, Result, Task};
use napi_derive::napi;
use parking_lot::Mutex;

use crate::{parse, shared};

static CURRENT: Mutex<Option<Telemetry>> = Mutex::new(None);

pub fn current() -> Option<Telemetry> {
    CURRENT.lock().clone().filter(Telemetry::is_on)
}

#[napi]
pub struct NativeTelemetry {
    telemetry: Telemetry,
}

#[napi]
impl NativeTelemetry {
    /// Gives nothing if it is on already.
    #[napi(catch_unwind)]
    pub fn start(options: String, env: String) -> Result<Option<NativeTelemetry>> {
        let mut current = CURRENT.lock();
        if current.as_ref().is_some_and(Telemetry::is_on) {
            return Ok(None);
        }
        let (options, env, shared) = (parse(&options)?, parse(&env)?, shared()?);
        let _runtime = shared.runtime.enter();
        let telemetry =
            Telemetry::start(&options, "sdk", &env, &shared.http).map_err(Error::from_reason)?;
        *current = Some(telemetry.clone());
        Ok(Some(Self { telemetry }))
    }

    #[napi(catch_unwind)]
    pub fn current() -> Option<NativeTelemetry> {
        current().map(|telemetry| Self { telemetry })
    }

    #[napi(catch_unwind)]
    pub fn is_on(&self) -> bool {
        self.telemetry.is_on()
    }

    #[napi(catch_unwind)]
    pub fn take_pending(&self) -> Result<String> {
        serde_json::to_string(&self.telemetry.take_pending())
            .map_err(|error| Error::from_reason(error.to_string()))
    }

    /// The session span of a query that never reached the engine.
    #[napi(catch_unwind)]
    pub fn record_refusal(&self, parent: String, env: String) -> Result<()> {
        let (parent, env): (Option<Parent>, Env) = (parse(&parent)?, parse(&env)?);
        Trace::start(Some(&self.telemetry), parent.as_ref(), &env, Arc::default()).end();
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn shut_down(&self) -> AsyncTask<LastExport> {
        AsyncTask::new(LastExport(Box::pin(self.telemetry.shut_down())))
    }

    /// Blocks, for an `exit` listener, after which no promise settles.
    #[napi(catch_unwind)]
    pub fn leave(&self, shuts_down: bool) -> Result<()> {
        let runtime = &shared()?.runtime;
        if shuts_down {
            runtime.block_on(self.telemetry.shut_down());
        } else {
            runtime.block_on(self.telemetry.flush());
        }
        Ok(())
    }
}

pub struct LastExport(Pin<Box<dyn Future<Output = ()> + Send>>);

#[napi]
impl Task for LastExport {
    type Output = ();
    type JsValue = ();

    fn compute(&mut self) -> Result<()> {
        shared().map(|shared| shared.runtime.block_on(&mut self.0))
    }

    fn resolve(&mut self, _: napi::Env, (): ()) -> Result<()> {
        Ok(())
    }
}
