//! HTTP for everything that talks to a server. Proxies and certificates come from the query's
//! [`Env`], a redirect never leaves its origin, and no process-wide TLS state is set.

pub mod sse;
mod tls;

use std::collections::HashMap;
use std::error::Error as _;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{NoProxy, Proxy, Request, Response, StatusCode, redirect};
use url::{Host, Url};

use crate::env::Env;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;

/// Lets a higher layer, such as telemetry, see a request before it is sent and add headers to it.
pub type Watch = Arc<dyn Fn(&mut Request) -> Report + Send + Sync>;
/// Called with the result. If the request is cancelled, it is dropped without being called.
pub type Report = Box<dyn FnOnce(&Result<Response, Error>) + Send>;

/// Connection pools, built on first use. Clones share them.
#[derive(Clone, Default)]
pub struct Http {
    pools: Arc<Mutex<HashMap<PoolKey, Arc<Pool>>>>,
}

/// The settings that a pool is built with. Queries that agree on them share connections.
#[derive(PartialEq, Eq, Hash)]
struct PoolKey {
    /// `None` for plain HTTP, because loading the system's certificates is slow.
    roots: Option<tls::ExtraRoots>,
    /// The name and value of the proxy variable that applies.
    proxy: Option<(&'static str, String)>,
    no_proxy: String,
}

struct Pool {
    client: reqwest::Client,
    has_responded: AtomicBool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A proxy or certificate setting that cannot work.
    #[error("{0}")]
    Settings(String),
    #[error("cannot connect to {server}: {cause}")]
    Connect { server: String, cause: String },
    #[error("no secure connection to {server}: {cause}")]
    Tls { server: String, cause: String },
    #[error("the connection to {server} broke: {cause}")]
    Broken { server: String, cause: String },
}

impl Http {
    /// Retries once if a reused connection fails. A redirect that is not followed is returned as
    /// the response.
    pub async fn send(&self, request: Request, env: &Env) -> Result<Response, Error> {
        let url = request.url().clone();
        let pool = self.pool(PoolKey::new(&url, env))?;
        let retry = request.try_clone().filter(|_| pool.has_responded.load(Ordering::Relaxed));
        let result = match (pool.client.execute(request).await, retry) {
            // The server may have closed a kept-alive connection just as it was picked.
            (Err(error), Some(retry)) if !error.is_connect() => pool.client.execute(retry).await,
            (result, _) => result,
        };
        let response = result.map_err(|error| explain(&error, &url, &PoolKey::new(&url, env)))?;
        pool.has_responded.store(true, Ordering::Relaxed);
        Ok(response)
    }

    /// The pooled client for the origin of `url`, for requests that must not be retried and for
    /// libraries that send their own.
    pub fn client(&self, url: &Url, env: &Env) -> Result<reqwest::Client, Error> {
        Ok(self.pool(PoolKey::new(url, env))?.client.clone())
    }

    /// One GET that follows no redirect. Unless a proxy applies, it connects only to `addresses`, so
    /// a second answer of the DNS cannot lead elsewhere.
    pub async fn get_at(
        url: &Url,
        addresses: &[SocketAddr],
        accept: &str,
        env: &Env,
    ) -> Result<Response, Error> {
        let key = PoolKey::new(url, env);
        let builder = key.builder()?.redirect(redirect::Policy::none());
        let builder = builder.resolve_to_addrs(url.host_str().unwrap_or_default(), addresses);
        let request = build(builder)?.get(url.clone()).header("accept", accept);
        request.send().await.map_err(|error| explain(&error, url, &key))
    }

    fn pool(&self, key: PoolKey) -> Result<Arc<Pool>, Error> {
        let mut pools = self.pools.lock();
        if let Some(pool) = pools.get(&key) {
            return Ok(pool.clone());
        }
        let pool = Pool { client: build(key.builder()?)?, has_responded: AtomicBool::new(false) };
        Ok(pools.entry(key).or_insert(Arc::new(pool)).clone())
    }
}

impl PoolKey {
    fn new(url: &Url, env: &Env) -> Self {
        let is_https = url.scheme() == "https";
        let [lower, upper] =
            if is_https { ["https_proxy", "HTTPS_PROXY"] } else { ["http_proxy", "HTTP_PROXY"] };
        let no_proxy = env.get("no_proxy").or(env.get("NO_PROXY")).unwrap_or_default();
        let proxy = [lower, upper, "all_proxy", "ALL_PROXY"]
            .into_iter()
            .find_map(|name| Some((name, env.get(name)?.trim().to_owned())))
            .filter(|_| !is_local(url) && no_proxy.trim() != "*");
        let needs_tls = is_https || proxy.as_ref().is_some_and(|(_, to)| to.starts_with("https:"));
        Self {
            roots: needs_tls.then(|| tls::ExtraRoots::new(env)),
            // `*.corp.example` is a common way to write `.corp.example`.
            no_proxy: proxy.as_ref().map(|_| no_proxy.replace("*.", ".")).unwrap_or_default(),
            proxy,
        }
    }

    fn builder(&self) -> Result<reqwest::ClientBuilder, Error> {
        let tls = tls::config(self.roots.as_ref()).map_err(|error| {
            Error::Settings(format!(
                "cannot load certificates: {error}. Install the system's CA certificates, or name \
                 a PEM file in NODE_EXTRA_CA_CERTS"
            ))
        })?;
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("gitagent/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::custom(follow_within_origin))
            .no_proxy();
        if let Some((name, address)) = &self.proxy {
            let is_http = address.starts_with("http") || !address.contains("://");
            // The value stays out of the message: it may hold a password.
            let proxy = Proxy::all(address).ok().filter(|_| is_http).ok_or_else(|| {
                Error::Settings(format!("{name} must be the URL of an http:// or https:// proxy"))
            })?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.no_proxy)));
        }
        Ok(builder)
    }
}

fn build(builder: reqwest::ClientBuilder) -> Result<reqwest::Client, Error> {
    builder.build().map_err(|error| Error::Settings(root_cause(&error)))
}

/// Follows only 307 and 308 redirects within one origin. Other statuses drop the body, and another
/// origin would receive headers such as `x-api-key`.
fn follow_within_origin(attempt: redirect::Attempt) -> redirect::Action {
    let keeps_body =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().iter().all(|from| from.origin() == attempt.url().origin());
    if keeps_body && stays && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// Whether the host is a loopback or link-local address, which a proxy could not reach.
pub fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified() || ip.is_link_local(),
        Some(Host::Ipv6(ip)) => ip.is_loopback() || ip.is_unspecified(),
        None => false,
    }
}

/// Reads at most `limit` bytes of the body. If the connection breaks, returns what has arrived.
pub async fn read_up_to(response: &mut Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body.truncate(limit);
    body
}

/// The whole body, or `None` if it is longer than `limit`.
pub async fn read_whole(response: &mut Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body).filter(|body| body.len() <= limit))
}

/// The innermost error says what happened; the outer ones only say where.
pub fn root_cause(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(error.source(), |&error| error.source());
    chain.last().map_or_else(|| error.to_string(), ToString::to_string)
}

/// Describes an error from [`Http::client`] with the same message as [`Http::send`].
pub fn describe(error: &reqwest::Error, env: &Env) -> String {
    match error.url() {
        Some(url) => explain(error, url, &PoolKey::new(url, env)).to_string(),
        None => format!("the connection broke: {}", root_cause(error)),
    }
}

fn explain(error: &reqwest::Error, url: &Url, key: &PoolKey) -> Error {
    let server = url.origin().ascii_serialization();
    let mut cause = root_cause(error);
    if let Some(failure) = tls::failure_in(error) {
        return Error::Tls { server, cause: tls::explain(failure, key.roots.as_ref()) };
    }
    if let Some((name, _)) = key.proxy {
        cause += &format!(" ({name} is set)");
    }
    if error.is_connect() {
        Error::Connect { server, cause }
    } else {
        Error::Broken { server, cause }
    }
}
