//! The table of providers: wire APIs, base URLs and key variables.

use std::borrow::Cow;

use super::api::Api::{self, Chat, Converse, Gemini, Messages, Responses};
use crate::env::Env;

pub const MODEL_BASE_URL: &str = "GITAGENT_MODEL_BASE_URL";
pub const ANTHROPIC_WORKSPACE: &str = "ANTHROPIC_WORKSPACE_ID";
/// One `Name: value` on each line.
pub const ANTHROPIC_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

pub struct Provider {
    pub id: &'static str,
    /// Each API that it serves, with its base URL. The first is for models that we do not know.
    /// `{NAME}` stands for a variable.
    pub routes: &'static [(Api, &'static str)],
    /// Variables that hold its key; the first that is set wins. Empty means `<ID>_API_KEY`.
    pub keys: &'static [&'static str],
    /// Variables that replace its base URL.
    pub url_variables: &'static [&'static str],
    /// A current model that suits most work.
    pub default_model: Option<&'static str>,
}

impl Provider {
    const fn new(id: &'static str, routes: &'static [(Api, &'static str)]) -> Self {
        Self { id, routes, keys: &[], url_variables: &[], default_model: None }
    }

    const fn keys(self, keys: &'static [&'static str]) -> Self {
        Self { keys, ..self }
    }

    const fn url(self, url_variables: &'static [&'static str]) -> Self {
        Self { url_variables, ..self }
    }

    const fn model(self, id: &'static str) -> Self {
        Self { default_model: Some(id), ..self }
    }
}

pub const AZURE: &str = "azure-openai-responses";
const BEDROCK: &str = "amazon-bedrock";
pub const OLLAMA: &str = "ollama";
pub const VERTEX: &str = "google-vertex";

/// Listed in the order in which a default model is chosen. A provider has no default model if its
/// key is often set for other purposes, or if the available models depend on the account.
#[rustfmt::skip]
pub const PROVIDERS: &[Provider] = &[
    Provider::new("anthropic", &[(Messages, "https://api.anthropic.com")])
        .url(&["ANTHROPIC_BASE_URL"]).model("claude-sonnet-5-6"),
    Provider::new("openai", &[(Responses, "https://api.openai.com/v1")])
        .url(&["OPENAI_BASE_URL"]).model("gpt-6.1-terra"),
    Provider::new("google", &[(Gemini, "https://generativelanguage.googleapis.com/v1beta")])
        .keys(&["GEMINI_API_KEY", "GOOGLE_API_KEY"])
        .url(&["GOOGLE_GEMINI_BASE_URL"]).model("gemini-3.8-flash"),
    Provider::new("xai", &[(Chat, "https://api.x.ai/v1")]).model("grok-4.7"),
    Provider::new("groq", &[(Chat, "https://api.groq.com/openai/v1")]).model("openai/gpt-oss-120b"),
    Provider::new("mistral", &[(Chat, "https://api.mistral.ai/v1")]).model("mistral-medium-latest"),
    Provider::new("openrouter", &[(Chat, "https://openrouter.ai/api/v1")])
        .model("anthropic/claude-sonnet-5.6"),
    Provider::new("deepseek", &[(Chat, "https://api.deepseek.com")]).model("deepseek-flash"),
    Provider::new("cerebras", &[(Chat, "https://api.cerebras.ai/v1")]).model("gpt-oss-120b"),
    Provider::new("together", &[(Chat, "https://api.together.ai/v1")]).model("moonshotai/Kimi-K3"),
    Provider::new("moonshotai", &[(Chat, "https://api.moonshot.ai/v1")])
        .keys(&["MOONSHOT_API_KEY"]).model("kimi-k3"),
    Provider::new("zai", &[(Chat, "https://api.z.ai/api/coding/paas/v4")]).model("glm-5.4"),
    Provider::new("fireworks", &[
        (Messages, "https://api.fireworks.ai/inference"),
        (Chat, "https://api.fireworks.ai/inference/v1"),
    ]).model("accounts/fireworks/models/kimi-k3"),
    Provider::new("kimi-coding", &[
        (Chat, "https://api.kimi.com/coding/v1"),
        (Messages, "https://api.kimi.com/coding"),
    ]).keys(&["KIMI_API_KEY"]).model("kimi-for-coding"),
    Provider::new("minimax", &[(Messages, "https://api.minimax.io/anthropic")]).model("MiniMax-M4"),
    Provider::new("minimax-cn", &[(Messages, "https://api.minimaxi.com/anthropic")])
        .model("MiniMax-M4"),
    Provider::new("vercel-ai-gateway", &[(Messages, "https://ai-gateway.vercel.sh")])
        .keys(&["AI_GATEWAY_API_KEY"]).model("anthropic/claude-sonnet-5.6"),
    Provider::new("opencode", &[
        (Chat, "https://opencode.ai/inference/openai/v1"),
        (Responses, "https://opencode.ai/inference/openai/v1"),
        (Messages, "https://opencode.ai/inference/anthropic"),
        (Gemini, "https://opencode.ai/inference/google/v1beta"),
    ]).model("claude-sonnet-5-6"),
    Provider::new("opencode-go", &[
        (Chat, "https://opencode.ai/inference/go/openai/v1"),
        (Responses, "https://opencode.ai/inference/go/openai/v1"),
        (Messages, "https://opencode.ai/inference/go/anthropic"),
        (Gemini, "https://opencode.ai/inference/go/google/v1beta"),
    ]).keys(&["OPENCODE_API_KEY"]),
    Provider::new("huggingface", &[(Chat, "https://router.huggingface.co/v1")]).keys(&["HF_TOKEN"]),
    Provider::new("cloudflare-workers-ai", &[
        (Chat, "https://api.cloudflare.com/client/v4/accounts/{CLOUDFLARE_ACCOUNT_ID}/ai/v1"),
    ]).keys(&["CLOUDFLARE_API_KEY"]),
    Provider::new("azure-openai-responses", &[
        (Responses, "https://{AZURE_OPENAI_RESOURCE_NAME}.openai.azure.com/openai/v1"),
        (Chat, "https://{AZURE_OPENAI_RESOURCE_NAME}.openai.azure.com/openai/v1"),
    ]).keys(&["AZURE_OPENAI_API_KEY"]).url(&["AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"]),
    // The credentials of these two complete the address with a project or a region.
    Provider::new("google-vertex", &[(Gemini, "https://aiplatform.googleapis.com/v1")])
        .keys(&["GOOGLE_CLOUD_API_KEY"]).url(&["GOOGLE_VERTEX_BASE_URL"]),
    Provider::new("amazon-bedrock", &[(Converse, "https://bedrock-runtime.us-east-1.amazonaws.com")])
        .keys(&["AWS_BEARER_TOKEN_BEDROCK"])
        .url(&["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"]),
    Provider::new("ollama", &[(Chat, "http://127.0.0.1:11434/v1")]).url(&["OLLAMA_HOST"]),
];

/// Back ends that serve only their makers' own clients, each with the provider to use instead.
pub const SUBSCRIPTIONS: [(&str, &str); 4] = [
    ("github-copilot", "openrouter"),
    ("openai-codex", "openai"),
    ("google-gemini-cli", "google"),
    ("google-antigravity", "google"),
];

pub fn find(id: &str) -> Option<&'static Provider> {
    let id = match id {
        "azure" => AZURE,
        "bedrock" => BEDROCK,
        "vertex" => VERTEX,
        "gemini" => "google",
        other => other,
    };
    PROVIDERS.iter().find(|provider| provider.id == id)
}

/// The name of `api` in the SDK and the journal.
pub fn api_name(api: Api, provider: &str) -> &'static str {
    match (api, provider) {
        (Chat, _) => "openai-completions",
        (Responses, AZURE) => "azure-openai-responses",
        (Responses, _) => "openai-responses",
        (Messages, _) => "anthropic-messages",
        (Gemini, VERTEX) => "google-vertex",
        (Gemini, _) => "google-generative-ai",
        (Converse, _) => "bedrock-converse-stream",
        (Api::Ollama, _) => "ollama-chat",
    }
}

/// The variables that may hold the key of a provider, known or not.
pub fn key_variables(id: &str) -> Vec<Cow<'static, str>> {
    match find(id).map(|provider| provider.keys) {
        Some(keys @ [_, ..]) => keys.iter().map(|&name| name.into()).collect(),
        _ => {
            let name = format!("{}_API_KEY", id.to_ascii_uppercase());
            let mut names = vec![name.replace(['-', '.'], "_").into(), name.into()];
            names.dedup();
            names
        }
    }
}

pub fn is_known_provider(id: &str) -> bool {
    find(id).is_some()
}

/// A current model of that provider, as a model string.
pub fn default_of(id: &str) -> Option<String> {
    Some(format!("{id}:{}", find(id)?.default_model?))
}

/// `template` with its variable filled in, or the name of that variable.
pub fn fill(template: &'static str, env: &Env) -> Result<String, &'static str> {
    let Some((before, rest)) = template.split_once('{') else { return Ok(template.into()) };
    let (name, after) = rest.split_once('}').unwrap_or((rest, ""));
    let value = env.get(name).map(str::trim).filter(|value| is_host_label(value)).ok_or(name)?;
    Ok(format!("{before}{value}{after}"))
}

/// Whether `text` is a single DNS label, so that inserting it cannot change a URL's domain.
pub fn is_host_label(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Whether this variable can change who receives a model's requests or credentials, or name a
/// program to run for them. An untrusted `.env` must not set one.
pub fn is_endpoint_variable(name: &str) -> bool {
    const OTHERS: [&str; 15] = [
        MODEL_BASE_URL,
        // A gateway's headers can say where it is to send the request.
        ANTHROPIC_HEADERS,
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NODE_EXTRA_CA_CERTS",
        "SSL_CERT_FILE",
        "AZURE_OPENAI_RESOURCE_NAME",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "CLOUDSDK_CONFIG",
        "GCE_METADATA_HOST",
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    ];
    let name = name.to_ascii_uppercase();
    OTHERS.contains(&name.as_str())
        || name.starts_with("AWS_ENDPOINT_URL")
        || name.starts_with("AWS_CONTAINER_")
        || PROVIDERS.iter().any(|provider| provider.url_variables.contains(&name.as_str()))
}
