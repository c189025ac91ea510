//! One queue to JavaScript, for events and requests alike, so that their order is kept.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use gitagent::host::{Host, Request};
use gitagent::protocol::Result;
use napi::Status;
use napi::bindgen_prelude::Function;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

pub type Listener<'env> = Function<'env, String, ()>;

pub struct Bridge {
    /// A JSON array that lacks its `]`. JavaScript takes all that has gathered when it wakes.
    batch: Arc<Mutex<Vec<u8>>>,
    waker: Arc<Waker>,
    runtime: Handle,
    pending: Mutex<Pending>,
}

/// Wakes JavaScript, and keeps Node alive until `close`.
struct Waker(Mutex<Option<ThreadsafeFunction<(), (), String, Status, false>>>);

impl Waker {
    fn wake(&self) {
        if let Some(listener) = &*self.0.lock() {
            listener.call((), ThreadsafeFunctionCallMode::NonBlocking);
        }
    }
}

#[derive(Default)]
struct Pending {
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Value>>>,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
enum Outgoing<R> {
    Ask { id: u64, request: R },
    Tell { request: R },
    Withdraw { id: u64 },
}

#[derive(Deserialize)]
pub struct Answer {
    id: u64,
    #[serde(default)]
    value: Value,
    error: Option<String>,
}

impl Bridge {
    pub fn new(listener: &Listener) -> napi::Result<Arc<Self>> {
        let batch = Arc::new(Mutex::new(Vec::new()));
        let gathered = batch.clone();
        let waker = listener.build_threadsafe_function::<()>().build_callback(move |_| {
            let mut json = std::mem::take(&mut *gathered.lock());
            json.extend(if json.is_empty() { &b"[]"[..] } else { b"]" });
            String::from_utf8(json).map_err(|error| napi::Error::from_reason(error.to_string()))
        })?;
        let (waker, runtime) =
            (Arc::new(Waker(Mutex::new(Some(waker)))), crate::shared()?.runtime.clone());
        Ok(Arc::new(Self { batch, waker, runtime, pending: Mutex::default() }))
    }

    pub fn post(&self, item: &impl Serialize) {
        let mut batch = self.batch.lock();
        let start = batch.len();
        batch.push(if start == 0 { b'[' } else { b',' });
        if serde_json::to_writer(&mut *batch, item).is_err() {
            return batch.truncate(start);
        }
        drop(batch);
        if start == 0 {
            // A wake costs as much as dozens of messages, so the engine first does what else is ready.
            let waker = self.waker.clone();
            self.runtime.spawn(async move {
                tokio::task::yield_now().await;
                waker.wake();
            });
        }
    }

    /// What was posted is still delivered.
    pub fn close(&self) {
        self.waker.wake();
        self.waker.0.lock().take();
    }

    pub fn notify(&self, request: impl Serialize) {
        self.post(&Outgoing::Tell { request });
    }

    pub async fn request(&self, request: impl Serialize) -> Result<Value> {
        let (sender, receiver) = oneshot::channel();
        let id = {
            let mut pending = self.pending.lock();
            pending.last_id += 1;
            let id = pending.last_id;
            pending.waiting.insert(id, sender);
            id
        };
        // Fires the handler's abort signal if its answer is no longer wanted.
        let _withdrawal = scopeguard::guard(id, |id| {
            let was_waiting = self.pending.lock().waiting.remove(&id).is_some();
            if was_waiting {
                self.post(&Outgoing::<()>::Withdraw { id });
            }
        });
        self.post(&Outgoing::Ask { id, request });
        receiver.await.map_err(|error| error.to_string())?
    }

    pub fn answer(&self, Answer { id, value, error }: Answer) {
        if let Some(waiting) = self.pending.lock().waiting.remove(&id) {
            // The asker may be withdrawing at this very moment.
            waiting.send(error.map_or(Ok(value), |cause| Err(cause.into()))).ok();
        }
    }
}

#[async_trait]
impl Host for Bridge {
    async fn ask(&self, request: Request) -> Result<Value> {
        self.request(request).await
    }

    fn tell(&self, request: Request) {
        self.notify(request);
    }
}
