//! Requests to the providers' own services, which are built here and never sent.

use serde_json::{Value, json};

use super::*;
use crate::model::Role;
use crate::model::api_error::ApiError;
use crate::model::auth::Signer;
use crate::protocol::{Item, Prompt};

fn env(vars: &[(&str, &str)]) -> Env {
    let vars = vars.iter().map(|&(name, value)| (name.into(), value.into()));
    Env::new(vars.collect(), "/nonexistent".into(), "/nonexistent".into())
}

fn resolve(spec: &str, env: &Env) -> Model {
    Model::resolve(spec, Role::Preferred, env).unwrap()
}

#[test]
fn each_service_gets_only_the_fields_that_it_takes() {
    let constraints = json!({ "max_tokens": 99, "top_k": 5, "stop_sequences": ["END"] });
    let setup = Setup {
        session_id: "s".into(),
        system: "".into(),
        tools: [].into(),
        constraints: serde_json::from_value(constraints).unwrap(),
        ..Setup::default()
    };
    let mut history = History::default();
    history.push(Item::Prompt(Prompt::text("Hi")));
    for (spec, expected) in [
        ("openai:gpt-4o", "model stream store prompt_cache_key max_output_tokens input"),
        (
            "openai:gpt-5.5",
            "model stream store include reasoning prompt_cache_key max_output_tokens input",
        ),
        ("xai:grok-4.7", "model stream stream_options max_completion_tokens messages"),
        ("groq:m", "model stream stream_options max_completion_tokens stop messages"),
        ("mistral:m", "model stream max_tokens stop messages"),
        ("openrouter:m", "model stream stream_options max_tokens top_k stop messages"),
        ("minimax:m", "model stream max_tokens top_k stop_sequences messages"),
    ] {
        let plan = RequestPlan::new(resolve(spec, &env(&[])), setup.clone());
        let body: Value = serde_json::from_slice(&plan.body(&history, &mut None)).unwrap();
        let fields: Vec<_> = body.as_object().unwrap().keys().cloned().collect();
        assert_eq!(fields.join(" "), expected, "{spec}");
    }
}

#[tokio::test]
async fn each_service_has_its_address() {
    let bedrock = ("AWS_BEARER_TOKEN_BEDROCK", "k");
    #[rustfmt::skip]
    let cases = [
        ("fireworks:m", &[][..], "https://api.fireworks.ai/inference/v1/messages"),
        ("opencode:claude-sonnet-5", &[], "https://opencode.ai/inference/anthropic/v1/messages"),
        ("opencode:m", &[], "https://opencode.ai/inference/openai/v1/chat/completions"),
        ("azure:m", &[("AZURE_OPENAI_RESOURCE_NAME", "r")], "https://r.openai.azure.com/openai/v1/responses"),
        ("cloudflare-workers-ai:@cf/m", &[("CLOUDFLARE_ACCOUNT_ID", "a")], "https://api.cloudflare.com/client/v4/accounts/a/ai/v1/chat/completions"),
        ("bedrock:eu.m", &[bedrock], "https://bedrock-runtime.eu-central-1.amazonaws.com/model/eu.m/converse-stream"),
        ("bedrock:m", &[bedrock, ("AWS_REGION", "us-west-2")], "https://bedrock-runtime.us-west-2.amazonaws.com/model/m/converse-stream"),
        ("bedrock:arn:aws:bedrock:sa-east-1:1:p/m", &[bedrock, ("AWS_REGION", "us-west-2")], "https://bedrock-runtime.sa-east-1.amazonaws.com/model/arn%3Aaws%3Abedrock%3Asa-east-1%3A1%3Ap%2Fm/converse-stream"),
    ];
    for (spec, vars, url) in cases {
        let (env, mut signer) = (env(vars), Signer::default());
        let request = signer.request(&resolve(spec, &env), "".into(), &Http::default(), &env).await;
        assert_eq!(request.unwrap().url().as_str(), url);
    }
}

#[test]
fn a_model_that_a_service_does_not_know_is_given_a_current_one() {
    for spec in ["openai:gpt-5-mini", "anthropic:claude-3-opus-20240229", "google:x", "bedrock:x"] {
        let error = ApiError::from_response(404, &Default::default(), b"");
        let message = error.into_failure(&resolve(spec, &env(&[]))).message;
        let named = message.split_once("A current one is ").unwrap().1.split_once(';').unwrap().0;
        let row = resolve(named, &env(&[])).row.unwrap();
        assert!(!row.has(crate::model::catalog::Flag::Legacy), "{message}");
    }
}
