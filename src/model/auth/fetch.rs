//! Gets short-lived credentials from a server, a file or a program. Error messages never quote
//! output that may contain them.

use std::path::Path;
use std::time::Duration;

use reqwest::header::HeaderValue;
use reqwest::{Method, Request};
use serde::de::DeserializeOwned;
use url::Url;

use crate::env::Env;
use crate::files;
use crate::http::{self, Http};
use crate::model::failure::{Failure, quote};
use crate::process::{self, Children, Ending, Finished, Job};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_ANSWER: usize = 1 << 20;

pub struct Fetcher<'a> {
    pub http: &'a Http,
    pub env: &'a Env,
}

impl Fetcher<'_> {
    pub async fn send(
        &self,
        method: Method,
        url: &str,
        headers: &[(&'static str, &str)],
        body: Option<String>,
    ) -> Result<String, Failure> {
        let url = Url::parse(url).map_err(|error| {
            Failure::permanent(format!("the address for credentials is not a URL: {error}."))
        })?;
        let server = url.origin().ascii_serialization();
        let mut request = Request::new(method, url);
        for (name, value) in headers {
            request.headers_mut().insert(*name, secret_header(value, name)?);
        }
        *request.body_mut() = body.map(Into::into);
        *request.timeout_mut() = Some(TIMEOUT);
        let mut response = self.http.send(request, self.env).await?;
        let answer = http::read_up_to(&mut response, MAX_ANSWER + 1).await;
        let fits = files::check_size(answer.len() as u64, MAX_ANSWER as u64);
        let (status, answer) = (response.status(), String::from_utf8_lossy(&answer));
        if status.is_success() {
            let refuse = |error| Failure::permanent(format!("{server}'s answer is {error}."));
            return fits.map(|()| answer.into()).map_err(refuse);
        }
        let words = quote(element(&answer, "Message").unwrap_or(&answer));
        let message = format!("{server} gave no credentials: HTTP {}: {words}.", status.as_u16());
        Err(if status.is_server_error() || status.as_u16() == 429 {
            Failure::transient(message)
        } else {
            Failure::permanent(message + " Sign in again, or check the credentials.")
        })
    }

    pub async fn post_form(&self, url: &str, fields: &[(&str, &str)]) -> Result<String, Failure> {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        self.send(Method::POST, url, &headers, Some(body)).await
    }

    /// Runs a program and returns its stdout. `next_step` is added to the message if it fails.
    pub async fn run(
        &self,
        program: &str,
        args: &[&str],
        next_step: &str,
    ) -> Result<String, Failure> {
        let failure = |cause: String| {
            Failure::permanent(format!("`{program}` gave no credentials ({cause}). {next_step}"))
        };
        let command = process::program(&[&[program], args].concat(), self.env.home(), self.env)
            .map_err(|error| failure(error.to_string()))?;
        let job = Job::new(command, TIMEOUT, MAX_ANSWER);
        let cause = match process::run(job, &Children::default()).await {
            Ok(Finished { stdout, .. }) if stdout.truncated => {
                format!("it printed more than the limit of {} MB", MAX_ANSWER >> 20)
            }
            Ok(Finished { ending: Ending::Exited(0), stdout, .. }) => {
                return Ok(String::from_utf8_lossy(&stdout.bytes).into());
            }
            Ok(Finished { ending: Ending::TimedOut, .. }) => {
                format!("no answer in {} s", TIMEOUT.as_secs())
            }
            Ok(Finished { stderr, .. }) => quote(&String::from_utf8_lossy(&stderr.bytes)),
            Err(error) => error.to_string(),
        };
        Err(failure(cause))
    }
}

pub fn read(path: &Path) -> Result<String, Failure> {
    let bytes = files::read(path, MAX_ANSWER as u64)
        .and_then(|bytes| bytes.ok_or_else(|| std::io::ErrorKind::NotFound.into()))
        .map_err(|error| Failure::permanent(format!("cannot read {}: {error}.", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().into())
}

pub fn parse<T: DeserializeOwned>(json: &str, source: &str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        Failure::permanent(format!(
            "{source} holds no credentials in the usual JSON form ({place})."
        ))
    })
}

/// The text of the first XML element of this name.
pub fn element<'x>(xml: &'x str, name: &str) -> Option<&'x str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once("</")?.0.trim())
}

pub fn secret_header(value: &str, source: &str) -> Result<HeaderValue, Failure> {
    let mut header = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii()).ok_or_else(|| {
        Failure::permanent(format!(
            "{source} holds a line break or another character that no key has. Copy the key again."
        ))
    })?;
    header.set_sensitive(true);
    Ok(header)
}
