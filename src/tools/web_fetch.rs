//! `web_fetch`: gives a web page as Markdown. An address inside this machine or its network is
//! fetched only with a rule or an approval.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use schemars::JsonSchema;
use serde::Deserialize;
use url::{Host, Url};

use super::cli::{OutputKind, format_output};
use super::{Access, Context, Output, Tool};
use crate::http::{Http, root_cause};
use crate::process::Captured;
use crate::protocol::{ErrorContext, Object, Result, ToolSpec, bail};

const MAX_BYTES: usize = 5 << 20;
const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
/// The converter recurses, and its parser takes quadratic time on elements that stay open.
const MAX_NESTING: usize = 500;
const CONVERTER_STACK_BYTES: usize = 64 << 20;
const ACCEPT: &str = "text/markdown, text/html;q=0.9, */*;q=0.5";

pub struct WebFetch {
    /// The session has no other way to the network, so every address needs a rule or an approval.
    pub is_confined: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    url: String,
}

static SPEC: LazyLock<ToolSpec> =
    LazyLock::new(|| super::spec_of::<Args>("web_fetch", "Get a web page as Markdown."));

#[async_trait]
impl Tool for WebFetch {
    fn reaches_outside(&self) -> bool {
        true
    }

    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn access(&self, _: &Object) -> Access {
        Access::ReadOnly
    }

    fn requires_confirmation(&self) -> bool {
        self.is_confined
    }

    async fn reaches_private_network(&self, args: &Object) -> bool {
        let Ok(url) = parse(args.clone()) else { return false };
        is_private_place(&url, &look_up(&url).await)
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let url = parse(args)?;
        let fetched = tokio::time::timeout(MAX_TIME, fetch(url.clone(), context)).await;
        let text = fetched
            .map_err(|_| format!("{url} gave no whole answer in {} s", MAX_TIME.as_secs()))??;
        let page = Captured::new(text.into_bytes(), MAX_BYTES * 2);
        format_output(page, OutputKind::Data, context).await.map(Output::from)
    }
}

fn parse(args: Object) -> Result<Url> {
    let Args { url } = super::arguments(&SPEC.name, args)?;
    let parsed = Url::parse(url.trim()).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
    parsed.ok_or_else(|| format!("{url} is not a URL that starts with https:// or http://").into())
}

/// Empty if the name is not known here. A proxy may know it all the same.
async fn look_up(url: &Url) -> Vec<SocketAddr> {
    let port = url.port_or_known_default().unwrap_or_default();
    match url.host() {
        Some(Host::Ipv4(ip)) => vec![(ip, port).into()],
        Some(Host::Ipv6(ip)) => vec![(ip, port).into()],
        Some(Host::Domain(name)) => {
            tokio::net::lookup_host((name, port)).await.into_iter().flatten().collect()
        }
        None => Vec::new(),
    }
}

fn is_private_place(url: &Url, addresses: &[SocketAddr]) -> bool {
    crate::http::is_local(url) || addresses.iter().any(|address| is_private(address.ip()))
}

fn is_private(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            let [first, second, ..] = ip.octets();
            let is_shared = first == 100 && (64..128).contains(&second);
            ip.is_private()
                || ip.is_loopback()
                || ip.is_link_local()
                || is_shared
                || first == 0
                || first >= 224
        }
        // Translators pass these on to the IPv4 address in their last bytes.
        IpAddr::V6(ip)
            if matches!(
                ip.segments(),
                [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..]
            ) =>
        {
            let [.., a, b, c, d] = ip.octets();
            is_private([a, b, c, d].into())
        }
        // All public addresses are in 2000::/3.
        IpAddr::V6(ip) => ip.segments()[0] >> 13 != 1,
    }
}

async fn fetch(mut url: Url, context: &Context) -> Result<String> {
    for _ in 0..=MAX_REDIRECTS {
        let addresses = look_up(&url).await;
        if is_private_place(&url, &addresses) && !context.may_reach_private_network {
            bail!("{url} leads to a private address, which needs a rule or an approval");
        }
        let response = Http::get_at(&url, &addresses, ACCEPT, &context.workspace.env).await;
        let response = response.map_err(|error| format!("{url}: {error}"))?;
        let location =
            response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        let Some(next) = location.and_then(|it| url.join(it.to_str().ok()?).ok()) else {
            return read(response, &url).await;
        };
        // Another server gets a call of its own, which rules and hooks judge.
        let is_upgrade = next.scheme() == "https" && next.port().is_none() && url.port().is_none();
        if next.origin() != url.origin() && !(is_upgrade && next.host() == url.host()) {
            return Ok(format!("{url} redirects to another server, which was not fetched: {next}"));
        }
        url = next;
    }
    Err(format!("{url}: more than {MAX_REDIRECTS} redirects").into())
}

async fn read(mut response: reqwest::Response, url: &Url) -> Result<String> {
    let status = response.status();
    let kind = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let kind = kind.unwrap_or_default().to_lowercase();
    let body = crate::http::read_whole(&mut response, MAX_BYTES).await;
    let body = body.map_err(|error| format!("{url} broke off: {}", root_cause(&error)))?;
    let body =
        body.ok_or_else(|| format!("{url} is larger than the limit of {} MB", MAX_BYTES >> 20))?;
    let charset = kind.split_once("charset=").map(|(_, name)| name.trim_matches(['"', ' ', ';']));
    let encoding = charset.and_then(|name| encoding_rs::Encoding::for_label(name.as_bytes()));
    let text = encoding.unwrap_or(encoding_rs::UTF_8).decode(&body).0.into_owned();
    if text.contains('\0') {
        bail!("{url} is not text, but {kind} ({} bytes)", body.len());
    }
    let text = if kind.contains("html") { to_markdown(text).await.context(url)? } else { text };
    if !status.is_success() {
        bail!("HTTP {status}\n{}", crate::files::text::head(&text, 1_000));
    }
    Ok(text)
}

pub async fn to_markdown(html: String) -> Result<String> {
    if nesting(&html) > MAX_NESTING {
        bail!("its elements are nested past the limit of {MAX_NESTING} levels");
    }
    let (sender, converted) = tokio::sync::oneshot::channel();
    let convert = move || {
        let skipped = vec!["head", "script", "style", "noscript", "svg", "template"];
        // The call may have been dropped meanwhile.
        sender.send(htmd::HtmlToMarkdown::builder().skip_tags(skipped).build().convert(&html)).ok();
    };
    std::thread::Builder::new().stack_size(CONVERTER_STACK_BYTES).spawn(convert)?;
    converted.await.map_err(|_| "it could not be converted")?.map_err(Into::into)
}

/// About how deep the elements go. Those whose end tag may be left out do not count.
fn nesting(html: &str) -> usize {
    const UNCLOSED: &str = "area base br col dd dt embed hr img input li link meta option p path source td th tr track wbr";
    let (mut open, mut deepest) = (Vec::new(), 0);
    for tag in html.split('<').skip(1) {
        let (is_end, rest) = tag.strip_prefix('/').map_or((false, tag), |rest| (true, rest));
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        if is_end {
            let start = open.iter().rposition(|it: &&str| it.eq_ignore_ascii_case(name));
            open.truncate(start.unwrap_or(open.len()));
        } else if name.starts_with(|c: char| c.is_ascii_alphabetic())
            && !UNCLOSED.split(' ').any(|it| it.eq_ignore_ascii_case(name))
        {
            open.push(name);
            deepest = deepest.max(open.len());
        }
        if deepest > MAX_NESTING {
            break;
        }
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::is_private;

    #[test]
    fn addresses_inside_a_machine_or_its_network_are_private() {
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::7f00:1";
        for (list, expected) in
            [(private, true), ("8.8.8.8 172.32.0.1 2606:4700::1 64:ff9b::808:808", false)]
        {
            list.split(' ')
                .for_each(|ip| assert_eq!(is_private(ip.parse().unwrap()), expected, "{ip}"));
        }
    }
}
