//! What a session gets from the program that runs it.

use std::sync::Arc;

use super::models::ModelProvider;
use crate::env::Env;
use crate::host::{Editor, Host};
use crate::http::Http;
use crate::journal::JournalStore;
use crate::observe::telemetry::Telemetry;
use crate::protocol::Wording;
use crate::store::Replica;
use crate::tools::CacheBudget;

#[derive(Clone)]
pub struct Services {
    pub env: Env,
    pub http: Http,
    /// For what searches keep in memory.
    pub cache_budget: CacheBudget,
    pub host: Arc<dyn Host>,
    pub editor: Option<Arc<dyn Editor>>,
    pub wording: Wording,
    pub models: Arc<dyn ModelProvider>,
    /// With `None`, journals are files in the state folder.
    pub journals: Option<Arc<dyn JournalStore>>,
    /// Set for a session whose host has a store. It is then also `journals`.
    pub store: Option<Replica>,
    pub telemetry: Option<Telemetry>,
}

impl Services {
    /// With models over HTTP, journals as files, and no telemetry.
    pub fn new(env: Env, http: Http, host: Arc<dyn Host>, wording: Wording) -> Self {
        let models = Arc::new(http.clone());
        Self {
            env,
            http,
            cache_budget: CacheBudget::default(),
            host,
            editor: None,
            wording,
            models,
            journals: None,
            store: None,
            telemetry: None,
        }
    }
}
