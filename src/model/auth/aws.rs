//! AWS credentials and region, looked for in the order of AWS's own tools.
//! <https://docs.aws.amazon.com/sdkref/latest/guide/standardized-credentials.html>

use std::collections::HashMap;

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use url::Url;

use super::fetch::{self, Fetcher};
use crate::env::Env;
use crate::http;
use crate::model::failure::Failure;
use crate::model::provider::is_host_label;

pub const HOW_TO_SIGN_IN: &str = "Set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and \
    AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for an EC2 instance's role, set \
    AWS_EC2_METADATA_DISABLED=false";
const CONTAINER_AGENT: &str = "http://169.254.170.2";
const POD_AGENT_V6: &str = "[fd00:ec2::23]";
const INSTANCE_METADATA: &str = "http://169.254.169.254";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    #[serde(alias = "Token")]
    pub session_token: Option<String>,
    expiration: Option<String>,
}

impl Credentials {
    pub fn expiry(&self) -> Option<Timestamp> {
        self.expiration.as_ref()?.parse().ok()
    }
}

pub enum Source<'e> {
    Keys(Credentials),
    /// A profile's `credential_process`.
    Process(String),
    /// A profile that signs in or assumes a role, which the `aws` program knows how to do.
    Profile(&'e str),
    WebIdentity {
        role: &'e str,
        token_file: &'e str,
    },
    Container(String),
    Instance(&'e str),
}

/// Finds where credentials come from. Reads variables and files, but not the network.
pub fn source(env: &Env) -> Option<Source<'_>> {
    let keys = |get: &dyn Fn(&str) -> Option<String>| {
        Some(Source::Keys(Credentials {
            access_key_id: get("aws_access_key_id")?,
            secret_access_key: get("aws_secret_access_key")?,
            session_token: get("aws_session_token"),
            expiration: None,
        }))
    };
    if let Some(keys) = keys(&|name| Some(env.get(&name.to_uppercase())?.trim().into())) {
        return Some(keys);
    }
    let profile = profile(env);
    let delegates = ["role_arn", "sso_session", "sso_start_url", "login_session"];
    let from_profile = if delegates.iter().any(|key| profile.contains_key(*key)) {
        Some(Source::Profile(profile_name(env)))
    } else {
        let process = || profile.get("credential_process").cloned().map(Source::Process);
        keys(&|name| profile.get(name).cloned()).or_else(process)
    };
    // If AWS_PROFILE is misspelt, fail instead of falling back to another identity.
    if from_profile.is_some() || (env.get("AWS_PROFILE").is_some() && profile.is_empty()) {
        return from_profile;
    }
    if let Some((role, token_file)) =
        env.get("AWS_ROLE_ARN").zip(env.get("AWS_WEB_IDENTITY_TOKEN_FILE"))
    {
        return Some(Source::WebIdentity { role, token_file });
    }
    let relative = env.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    let container =
        relative.map(|path| format!("{CONTAINER_AGENT}/{}", path.trim_start_matches('/')));
    if let Some(url) = container.or(env.get("AWS_CONTAINER_CREDENTIALS_FULL_URI").map(Into::into)) {
        return Some(Source::Container(url));
    }
    // The instance metadata service is used only if a variable enables it.
    let endpoint = env.get("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    match env.get("AWS_EC2_METADATA_DISABLED").map(str::to_lowercase).as_deref() {
        Some("false") => Some(Source::Instance(endpoint.unwrap_or(INSTANCE_METADATA))),
        Some(_) => None,
        None => endpoint.map(Source::Instance),
    }
}

/// The region in the model's ARN, else the configured one, else a default based on the model's id.
pub fn region(model_id: &str, env: &Env) -> Result<String, Failure> {
    let of_arn = model_id.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2));
    let named = of_arn.filter(|it| !it.is_empty()).or(env.get("AWS_REGION"));
    let named = named.or(env.get("AWS_DEFAULT_REGION")).map(|region| region.trim().to_owned());
    let region = named.or_else(|| profile(env).remove("region")).unwrap_or_else(|| {
        if model_id.starts_with("eu.") { "eu-central-1" } else { "us-east-1" }.into()
    });
    if is_host_label(&region) {
        Ok(region)
    } else {
        Err(Failure::permanent(format!("\"{region}\" is not an AWS region. Check AWS_REGION.")))
    }
}

pub fn service_url(service: &str, region: &str) -> String {
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    format!("https://{service}.{region}.amazonaws.com{country}")
}

impl Source<'_> {
    pub async fn load(self, region: &str, fetch: &Fetcher<'_>) -> Result<Credentials, Failure> {
        let (json, origin) = match self {
            Self::Keys(credentials) => return Ok(credentials),
            Self::WebIdentity { role, token_file } => {
                return assume_role(role, token_file, region, fetch).await;
            }
            Self::Process(command) => {
                let next_step = "Check the profile's credential_process.";
                (
                    fetch.run("/bin/sh", &["-c", &command], next_step).await?,
                    "credential_process's output",
                )
            }
            Self::Profile(name) => {
                let profile = format!("--profile={name}");
                let args = ["configure", "export-credentials", "--format=process", &profile];
                let next_step = "This kind of profile needs version 2 of the AWS CLI, signed in.";
                (fetch.run("aws", &args, next_step).await?, "the AWS CLI's output")
            }
            Self::Container(url) => {
                (fetch_from_container(&url, fetch).await?, "the container agent's answer")
            }
            Self::Instance(url) => {
                (fetch_from_instance(url, fetch).await?, "the instance's metadata")
            }
        };
        fetch::parse(&json, origin)
    }
}

async fn assume_role(
    role: &str,
    token_file: &str,
    region: &str,
    fetch: &Fetcher<'_>,
) -> Result<Credentials, Failure> {
    let env = fetch.env;
    let token = fetch::read(&env.resolve(env.cwd(), token_file))?;
    let named = env.get("AWS_ENDPOINT_URL_STS").or(env.get("AWS_ENDPOINT_URL"));
    let url = named.map_or_else(|| service_url("sts", region), Into::into);
    let fields = [
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", role),
        ("RoleSessionName", env.get("AWS_ROLE_SESSION_NAME").unwrap_or("gitagent")),
        ("WebIdentityToken", &token),
    ];
    let xml = fetch.post_form(&url, &fields).await?;
    let field = |name| fetch::element(&xml, name).map(String::from);
    let (access_key_id, secret_access_key) = field("AccessKeyId")
        .zip(field("SecretAccessKey"))
        .ok_or_else(|| Failure::permanent("the answer from AWS STS holds no credentials."))?;
    let (session_token, expiration) = (field("SessionToken"), field("Expiration"));
    Ok(Credentials { access_key_id, secret_access_key, session_token, expiration })
}

async fn fetch_from_container(url: &str, fetch: &Fetcher<'_>) -> Result<String, Failure> {
    let is_safe = |url: Url| {
        url.scheme() == "https" || http::is_local(&url) || url.host_str() == Some(POD_AGENT_V6)
    };
    if !Url::parse(url).is_ok_and(is_safe) {
        return Err(Failure::permanent(
            "AWS_CONTAINER_CREDENTIALS_FULL_URI must be an https:// URL or one on this machine.",
        ));
    }
    let env = fetch.env;
    let token = match env.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        Some(file) => Some(fetch::read(&env.resolve(env.cwd(), file))?),
        None => env.get("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(Into::into),
    };
    let header = token.as_deref().map(|token| ("authorization", token));
    fetch.send(Method::GET, url, header.as_slice(), None).await
}

async fn fetch_from_instance(endpoint: &str, fetch: &Fetcher<'_>) -> Result<String, Failure> {
    let base = format!("{}/latest", endpoint.trim_end_matches('/'));
    let lifetime = [("x-aws-ec2-metadata-token-ttl-seconds", "60"), ("content-length", "0")];
    let token = fetch.send(Method::PUT, &format!("{base}/api/token"), &lifetime, None).await?;
    let headers = [("x-aws-ec2-metadata-token", token.trim())];
    let roles = format!("{base}/meta-data/iam/security-credentials/");
    let role = fetch.send(Method::GET, &roles, &headers, None).await?;
    fetch.send(Method::GET, &format!("{roles}{}", role.trim()), &headers, None).await
}

fn profile_name(env: &Env) -> &str {
    env.get("AWS_PROFILE").map_or("default", str::trim)
}

/// The selected profile's settings. As in AWS's tools, an unreadable file is treated as empty.
fn profile(env: &Env) -> HashMap<String, String> {
    let name = profile_name(env);
    let mut settings = HashMap::new();
    for (variable, usual) in [
        ("AWS_CONFIG_FILE", "~/.aws/config"),
        ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
    ] {
        let path = env.resolve(env.cwd(), env.get(variable).unwrap_or(usual));
        let mut is_inside = false;
        for line in fetch::read(&path).unwrap_or_default().lines() {
            let line = [" #", " ;"]
                .iter()
                .fold(line, |line, mark| line.split(mark).next().unwrap_or(line));
            if let Some((section, _)) =
                line.trim().strip_prefix('[').and_then(|it| it.split_once(']'))
            {
                is_inside = section.trim().trim_start_matches("profile ").trim() == name;
            } else if let Some((key, value)) = line.split_once('=')
                && is_inside
                && !value.trim().is_empty()
            {
                settings.insert(key.trim().to_lowercase(), value.trim().to_owned());
            }
        }
    }
    settings
}
