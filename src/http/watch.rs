//! Lets a higher layer, such as telemetry, observe each request and its response.

use std::sync::Arc;

use reqwest::{Request, Response};

use super::{Error, Http};
use crate::env::Env;

/// Called before each request, to which it may add headers.
pub type Watch = Arc<dyn Fn(&mut Request) -> Report + Send + Sync>;
/// Called with the result. If the request is cancelled, it is dropped without being called.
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
