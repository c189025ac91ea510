//! Lets a higher layer see a request leave and its answer come.

use std::sync::Arc;

use reqwest::{Request, Response};

use super::{Error, Http};
use crate::env::Env;

/// Called before each request, to which it may add headers.
pub type Watch = Arc<dyn Fn(&mut Request) -> Report + Send + Sync>;
/// Dropped uncalled if the request is given up.
pub type Report = Box<dyn FnOnce(&Result<Response, Error>) + Send>;

impl Http {
    pub async fn send_watched(
        &self,
        mut request: Request,
        env: &Env,
        watch: Option<&Watch>,
    ) -> Result<Response, Error> {
        let report = watch.map(|watch| watch(&mut request));
        let result = self.send(request, env).await;
        if let Some(report) = report {
            report(&result);
        }
        result
    }
}
