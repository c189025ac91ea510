//! Google's application default credentials, for Vertex AI.
//! <https://cloud.google.com/docs/authentication/application-default-credentials>

use std::path::PathBuf;

use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::fetch::{self, Fetcher};
use crate::env::Env;
use crate::model::failure::Failure;
use crate::model::provider::is_host_label;
use crate::model::urls::encode_segment;

pub const HOW_TO_SIGN_IN: &str = "Set GOOGLE_CLOUD_API_KEY or GOOGLE_APPLICATION_CREDENTIALS, or \
    run `gcloud auth application-default login`; on Google Cloud, set \
    GCE_METADATA_HOST=metadata.google.internal";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// `gcloud` does not say how long its token lasts.
const ASSUMED_SECONDS: i32 = 600;

pub enum Source<'e> {
    File(PathBuf),
    Metadata(&'e str),
}

pub struct AccessToken {
    pub token: String,
    pub expiry: Timestamp,
    /// The project that is billed for requests made with user credentials.
    pub quota_project: Option<String>,
    project: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KeyFile {
    #[serde(rename = "type")]
    kind: String,
    token_uri: Option<String>,
    project_id: Option<String>,
    quota_project_id: Option<String>,
    client_id: String,
    client_secret: String,
    refresh_token: String,
    client_email: String,
    private_key: String,
}

#[derive(Deserialize)]
struct Token {
    access_token: String,
    expires_in: Option<i32>,
}

/// Finds where credentials come from. The metadata server is used only if a variable names it.
pub fn source(env: &Env) -> Option<Source<'_>> {
    if let Some(path) = env.get("GOOGLE_APPLICATION_CREDENTIALS") {
        return Some(Source::File(env.resolve(env.cwd(), path)));
    }
    let on_windows = env.get("APPDATA").filter(|_| cfg!(windows)).map(|it| format!("{it}/gcloud"));
    let folder = env.get("CLOUDSDK_CONFIG").or(on_windows.as_deref()).unwrap_or("~/.config/gcloud");
    let path = env.resolve(env.cwd(), folder).join("application_default_credentials.json");
    if path.exists() {
        Some(Source::File(path))
    } else {
        env.get("GCE_METADATA_HOST").map(Source::Metadata)
    }
}

impl Source<'_> {
    pub async fn load(self, fetch: &Fetcher<'_>) -> Result<AccessToken, Failure> {
        let env = fetch.env;
        let named = env.get("GOOGLE_CLOUD_PROJECT").or(env.get("GCLOUD_PROJECT")).map(String::from);
        let (token, project, quota_project) = match self {
            Self::File(path) => {
                let name = path.display().to_string();
                let file: KeyFile = fetch::parse(&fetch::read(&path)?, &name)?;
                let project = named.or(file.project_id.clone()).or(file.quota_project_id.clone());
                let project = project.ok_or_else(|| {
                    Failure::permanent("Vertex AI needs a project. Set GOOGLE_CLOUD_PROJECT.")
                })?;
                (file.exchange(&name, fetch).await?, project, file.quota_project_id)
            }
            Self::Metadata(host) => {
                let get = async |path: &str| {
                    let host = host.trim_start_matches("http://");
                    let url = format!("http://{host}/computeMetadata/v1/{path}");
                    fetch.send(Method::GET, &url, &[("metadata-flavor", "Google")], None).await
                };
                let answer = get("instance/service-accounts/default/token").await?;
                let project = match named {
                    Some(project) => project,
                    None => get("project/project-id").await?,
                };
                (fetch::parse(&answer, "the metadata server's answer")?, project, None)
            }
        };
        let Token { access_token: token, expires_in } = token;
        let lifetime = SignedDuration::from_secs(expires_in.unwrap_or(ASSUMED_SECONDS).into());
        Ok(AccessToken { token, expiry: Timestamp::now() + lifetime, quota_project, project })
    }
}

impl KeyFile {
    async fn exchange(&self, name: &str, fetch: &Fetcher<'_>) -> Result<Token, Failure> {
        let url = self.token_uri.as_deref().unwrap_or(TOKEN_URL);
        let answer = match self.kind.as_str() {
            "authorized_user" => {
                let fields = [
                    ("grant_type", "refresh_token"),
                    ("client_id", &self.client_id),
                    ("client_secret", &self.client_secret),
                    ("refresh_token", &self.refresh_token),
                ];
                fetch.post_form(url, &fields).await?
            }
            "service_account" => {
                let assertion = self.assertion(url).ok_or_else(|| {
                    Failure::permanent(format!(
                        "the private_key in {name} is no RSA key in PEM form."
                    ))
                })?;
                let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
                fetch.post_form(url, &[("grant_type", grant), ("assertion", &assertion)]).await?
            }
            _ => {
                let args = ["auth", "application-default", "print-access-token"];
                let next_step = format!("The kind of credentials in {name} needs the gcloud CLI.");
                let token = fetch.run("gcloud", &args, &next_step).await?;
                return Ok(Token { access_token: token.trim().into(), expires_in: None });
            }
        };
        fetch::parse(&answer, "the token server's answer")
    }

    /// A signed JWT: <https://developers.google.com/identity/protocols/oauth2/service-account>
    fn assertion(&self, audience: &str) -> Option<String> {
        let der = PrivatePkcs8KeyDer::from_pem_slice(self.private_key.as_bytes()).ok()?;
        let key = RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok()?;
        let now = Timestamp::now().as_second();
        let claims = json!({
            "iss": self.client_email,
            "scope": SCOPE,
            "aud": audience,
            "iat": now,
            "exp": now + 3600,
        });
        let parts = [json!({ "alg": "RS256", "typ": "JWT" }), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public_modulus_len()];
        let random = aws_lc_rs::rand::SystemRandom::new();
        key.sign(&RSA_PKCS1_SHA256, &random, signed.as_bytes(), &mut signature).ok()?;
        Some(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

impl AccessToken {
    /// Adds the project and location to the path of `base`. Also sets the regional host, unless the
    /// user configured the URL.
    pub fn project_url(&self, base: &Url, is_custom: bool, env: &Env) -> Result<Url, Failure> {
        let location = env.get("GOOGLE_CLOUD_LOCATION").map_or("global", str::trim);
        let invalid = || {
            Failure::permanent(format!(
                "\"{location}\" is not a location. Check GOOGLE_CLOUD_LOCATION."
            ))
        };
        let mut url = Some(base.clone()).filter(|_| is_host_label(location)).ok_or_else(invalid)?;
        if !is_custom {
            let host = match location {
                "global" => "aiplatform.googleapis.com".into(),
                "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
                _ => format!("{location}-aiplatform.googleapis.com"),
            };
            url.set_host(Some(&host)).map_err(|_| invalid())?;
        }
        let start = base.path().trim_end_matches('/');
        let version = if start.contains("/v1") { "" } else { "/v1" };
        let project = encode_segment(self.project.trim());
        url.set_path(&format!("{start}{version}/projects/{project}/locations/{location}"));
        Ok(url)
    }
}
