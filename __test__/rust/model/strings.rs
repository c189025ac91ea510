//! Model strings, keys and the catalogue. Nothing here sends a request to a provider.

use std::collections::BTreeSet;

use gitagent::model::{Model, Role, default_model, is_endpoint_variable, list_models};
use serde_json::json;

use super::server::{Answer, Server};
use super::talk::{Talk, assert_says, env};

fn resolve(spec: &str, vars: &[(&str, &str)]) -> Model {
    Model::resolve(spec, Role::Preferred, &env(vars)).unwrap()
}

#[test]
fn a_string_names_a_provider_an_id_and_an_address() {
    #[rustfmt::skip]
    let cases = [
        (" OpenAI:gpt-4o ", "openai:gpt-4o", "https://api.openai.com/v1"),
        ("openrouter:acme/big:free", "openrouter:acme/big:free", "https://openrouter.ai/api/v1"),
        ("ollama:tiny:4b", "ollama:tiny:4b", "http://127.0.0.1:11434/v1"),
        ("ollama:tiny:4b@http://h:1/v1", "ollama:tiny:4b", "http://h:1/v1"),
        ("x:@cf/m@2@https://h/a@b", "x:@cf/m@2", "https://h/a@b"),
        ("vertex:m@2025", "google-vertex:m@2025", "https://aiplatform.googleapis.com/v1"),
        ("claude-sonnet-4-6", "anthropic:claude-sonnet-4-6", "https://api.anthropic.com"),
        ("claude-unheard-of", "anthropic:claude-unheard-of", "https://api.anthropic.com"),
        ("anthropic/claude-opus-4.6", "anthropic:claude-opus-4-6", "https://api.anthropic.com"),
        ("o3-mini", "openai:o3-mini", "https://api.openai.com/v1"),
        ("llama-3.3-70b-versatile", "groq:llama-3.3-70b-versatile", "https://api.groq.com/openai/v1"),
        ("google/gemini-2.5-flash", "google:gemini-2.5-flash", "https://generativelanguage.googleapis.com/v1beta"),
    ];
    for (spec, label, url) in cases {
        let info = resolve(spec, &[]).info;
        assert_eq!((info.label().as_str(), info.base_url.as_str()), (label, url));
    }
}

#[test]
fn a_string_that_cannot_work_says_what_to_write() {
    for (spec, phrase) in [
        ("", "provider:id"),
        ("openai:", "provider:id"),
        (":gpt-4o", "provider:id"),
        ("http://me:hunter2@h/v1", "provider:id@base-url"),
        ("mystery", "ollama:mystery"),
        ("acme/big", "openrouter:acme/big"),
        ("glm-5.3", "zai:glm-5.3"),
        ("opnai:gpt-4o", "Unknown provider \"opnai\""),
        ("openai:m@localhost:8080/v1", "http://"),
        ("openai:m@ftp://h", "http://"),
        ("openai:m@http://", "http://"),
        ("openai:m@https://me:hunter2@h/v1", "password"),
        ("github-copilot:gpt-4o", "subscription"),
        ("openai-codex:gpt-5.5", "subscription"),
        ("google-gemini-cli:m", "subscription"),
        ("google-antigravity:m", "subscription"),
    ] {
        let message =
            Model::resolve(spec, Role::Preferred, &env(&[])).err().expect(spec).to_string();
        assert!(message.contains(phrase) && !message.contains("hunter2"), "{spec}: {message}");
    }
}

#[test]
fn the_shared_address_yields_to_an_inline_one_and_skips_fallbacks() {
    let env = env(&[
        ("GITAGENT_MODEL_BASE_URL", "http://shared/v1"),
        ("OPENAI_BASE_URL", "http://own/v1"),
    ]);
    let url = |spec, role| Model::resolve(spec, role, &env).unwrap().info.base_url;
    assert_eq!(url("openai:m", Role::Preferred), "http://shared/v1");
    assert_eq!(url("openai:m@http://inline/v1", Role::Preferred), "http://inline/v1");
    assert_eq!(url("openai:m", Role::Fallback), "http://own/v1");
    assert_eq!(url("groq:m", Role::Fallback), "https://api.groq.com/openai/v1");
    assert!(
        ["GITAGENT_MODEL_BASE_URL", "OPENAI_BASE_URL", "https_proxy"]
            .into_iter()
            .all(is_endpoint_variable)
    );
    assert!(!is_endpoint_variable("OPENAI_API_KEY"));
}

#[test]
fn ollama_host_is_read_as_ollama_reads_it() {
    for (value, url) in [
        ("0.0.0.0", "http://0.0.0.0:11434/v1"),
        (":9", "http://127.0.0.1:9/v1"),
        ("box:9", "http://box:9/v1"),
        ("https://box/v1/", "https://box/v1"),
    ] {
        assert_eq!(resolve("ollama:m", &[("OLLAMA_HOST", value)]).info.base_url, url);
    }
}

#[test]
fn a_missing_key_names_its_variable_and_a_custom_endpoint_needs_none() {
    let key = ("OPENAI_API_KEY", "k");
    for (spec, vars, missing) in [
        ("openai:m", &[("OPENAI_API_KEY", " ")][..], Some("OPENAI_API_KEY")),
        ("openai:m", &[key], None),
        ("openai:m", &[("OPENAI_BASE_URL", "http://h")], None),
        (
            "openai:m",
            &[("OPENAI_BASE_URL", "https://eu.api.openai.com/v1")],
            Some("OPENAI_API_KEY"),
        ),
        ("openai:m@http://h", &[], None),
        ("ollama:m", &[], None),
        ("deepseek:m", &[key], Some("DEEPSEEK_API_KEY")),
        ("minimax-cn:m", &[], Some("MINIMAX_CN_API_KEY")),
        ("google:m", &[("GEMINI_API_KEY", "k")], None),
        ("google:m", &[("GOOGLE_API_KEY", "k")], None),
        ("anthropic:m", &[("ANTHROPIC_OAUTH_TOKEN", "t")], Some("subscription")),
        ("anthropic:m", &[("ANTHROPIC_OAUTH_TOKEN", "t"), ("ANTHROPIC_API_KEY", "k")], None),
        ("azure:m", &[("AZURE_OPENAI_API_KEY", "k")], Some("AZURE_OPENAI_RESOURCE_NAME")),
        (
            "azure:m",
            &[("AZURE_OPENAI_RESOURCE_NAME", "other.example/")],
            Some("AZURE_OPENAI_RESOURCE_NAME"),
        ),
        ("azure:m", &[("AZURE_OPENAI_RESOURCE_NAME", "mine")], Some("AZURE_OPENAI_API_KEY")),
        ("cloudflare-workers-ai:m", &[("CLOUDFLARE_API_KEY", "k")], Some("CLOUDFLARE_ACCOUNT_ID")),
        ("bedrock:m", &[], Some("AWS_ACCESS_KEY_ID")),
        ("bedrock:m", &[("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "s")], None),
        ("vertex:m", &[], Some("GOOGLE_APPLICATION_CREDENTIALS")),
    ] {
        match (resolve(spec, vars).check_key(), missing) {
            (Err(error), Some(phrase)) => assert_says(error, &[phrase]),
            (result, _) => assert!(result.is_ok() && missing.is_none(), "{spec} {vars:?}"),
        }
    }
}

#[test]
fn every_default_model_is_current_and_belongs_to_the_key() {
    let models = list_models(&env(&[]));
    let variables: BTreeSet<_> = models.iter().map(|it| it.key_variable.as_str()).collect();
    let mut defaults = 0;
    for variable in variables {
        let Ok(spec) = default_model(&env(&[(variable, "k")])) else { continue };
        let listed = models.iter().find(|it| it.info.label() == spec).expect(&spec);
        assert!(!listed.is_legacy && listed.key_variable == variable, "{spec}");
        defaults += 1;
    }
    assert!(defaults >= 10);
    assert_says(
        default_model(&env(&[("HF_TOKEN", "t")])).unwrap_err(),
        &["ANTHROPIC_API_KEY", "ollama:"],
    );
}

#[test]
fn every_row_of_the_catalogue_is_listed_and_resolves() {
    let env = env(&[("GROQ_API_KEY", "k")]);
    let models = list_models(&env);
    assert_eq!(
        models.len() + 1,
        include_str!("../../../src/model/catalog/models.tsv").lines().count()
    );
    for listed in &models {
        assert_eq!(listed.has_key, listed.info.provider == "groq");
        let info = Model::resolve(&listed.info.label(), Role::Fallback, &env).unwrap().info;
        assert_eq!(
            (info.api, &info.name, &info.prices),
            (listed.info.api, &listed.info.name, &listed.info.prices)
        );
        assert!(info.context_window > 0 && info.max_tokens > 0, "{}", info.label());
    }
}

#[test]
fn a_model_serialises_as_the_sdk_shows_it() {
    assert_eq!(
        json!(resolve("anthropic:claude-sonnet-4-5-20250929", &[]).info),
        json!({ "id": "claude-sonnet-4-5-20250929", "name": "Claude Sonnet 4.5",
            "api": "anthropic-messages", "provider": "anthropic", "baseUrl": "https://api.anthropic.com",
            "reasoning": true, "input": ["text", "image"], "contextWindow": 200_000, "maxTokens": 64_000,
            "cost": { "input": 3.0, "output": 15.0, "cacheRead": 0.3, "cacheWrite": 3.75 } })
    );
    let unknown = resolve("openai:gpt-4o@http://h/v1", &[]).info;
    assert!(!unknown.has_price());
    assert_eq!(
        json!(unknown),
        json!({ "id": "gpt-4o", "name": "gpt-4o", "api": "openai-completions", "provider": "openai",
            "baseUrl": "http://h/v1", "reasoning": false, "input": ["text", "image"],
            "contextWindow": 128_000, "maxTokens": 32_000,
            "cost": { "input": 0.0, "output": 0.0, "cacheRead": 0.0, "cacheWrite": 0.0 } })
    );
}

#[tokio::test]
async fn the_size_of_the_whole_prompt_picks_the_price() {
    let prices = resolve("google:gemini-3.1-pro-preview", &[]).info.prices;
    let [low, high] = prices[..] else { panic!("{prices:?}") };
    for (prompt, price) in [(high.above, low), (high.above + 1, high)] {
        let usage = json!({ "promptTokenCount": prompt, "cachedContentTokenCount": 1000, "candidatesTokenCount": 10 });
        let event = json!({ "candidates": [{ "finishReason": "STOP" }], "usageMetadata": usage });
        let server = Server::start([Answer::events(&[event])]).await;
        let mut talk =
            Talk::new("google:gemini-3.1-pro-preview", &[("GOOGLE_GEMINI_BASE_URL", &server.url)]);
        let expected =
            (prompt - 1000) as f64 * price.input + 1000.0 * price.cache_read + 10.0 * price.output;
        assert!((talk.next().await.unwrap().usage.cost_usd - expected / 1e6).abs() < 1e-9);
    }
}
