//! Error responses, each named by its remedy.

use std::time::Duration;

use gitagent::model::FailureKind::{self, Overflow, Permanent, Transient};
use serde_json::{Value, json};

use super::server::{Answer, Ending, Server};
use super::talk::{TRANSIENT, Talk, assert_says, outcome};

fn error(status: u16, message: &str) -> Answer {
    Answer::json(status, json!({ "error": { "message": message } }))
}

fn after(milliseconds: u64) -> FailureKind {
    Transient { retry_after: Some(Duration::from_millis(milliseconds)) }
}

fn google_quota(id: &str) -> Answer {
    let details = json!([{ "violations": [{ "quotaId": id }] }, { "retryDelay": "26s" }]);
    let message = "You exceeded your current quota, please check your plan and billing details.";
    Answer::json(429, json!([{ "error": { "code": 429, "message": message, "details": details } }]))
}

#[tokio::test]
async fn each_error_has_its_remedy() {
    let coded = |status, code: &str| {
        Answer::json(status, json!({ "error": { "message": "No", "code": code } }))
    };
    let cases = [
        (error(408, "No"), TRANSIENT),
        (error(409, "No"), TRANSIENT),
        (error(529, "Overloaded"), TRANSIENT),
        (Answer::new(502, "text/html", "<html>Bad gateway</html>"), TRANSIENT),
        (Answer::new(503, "text/plain", ""), TRANSIENT),
        (error(429, "No").header("retry-after", "2"), after(2000)),
        (error(429, "No").header("retry-after", "9").header("retry-after-ms", "250"), after(250)),
        (error(429, "No").header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"), after(0)),
        (error(429, "No").header("retry-after", "-1"), TRANSIENT),
        (error(429, "Rate limit: reduce the length of your prompts"), TRANSIENT),
        (error(500, "No").header("x-should-retry", "false"), Permanent),
        (error(400, "No").header("x-should-retry", "true"), TRANSIENT),
        (google_quota("RequestsPerMinutePerProject"), after(26_000)),
        (google_quota("RequestsPerDayPerProject"), Permanent),
        (coded(429, "insufficient_quota"), Permanent),
        (error(400, "Your credit balance is too low"), Permanent),
        (error(402, "No"), Permanent),
        (error(401, "No"), FailureKind::Auth),
        (error(400, "No"), Permanent),
        (error(413, "No"), Overflow),
        (coded(400, "context_length_exceeded"), Overflow),
        (error(400, "prompt is too long: 200001 tokens > 200000 maximum"), Overflow),
        (
            error(
                400,
                "The input token count (9) exceeds the maximum number of tokens allowed (8).",
            ),
            Overflow,
        ),
        (error(400, "This model's maximum prompt length is 8"), Overflow),
        (error(400, "This endpoint's maximum context length is 8 tokens"), Overflow),
        (error(500, "the request exceeds the available context size"), Overflow),
    ];
    for (at, (answer, kind)) in cases.into_iter().enumerate() {
        let failure = outcome("local", answer).await.unwrap_err();
        assert_eq!(failure.kind, kind, "case {at}: {failure}");
    }
}

#[tokio::test]
async fn the_servers_words_are_found_in_any_shape_of_body() {
    let bodies: [Value; 6] = [
        json!({ "error": { "message": "Out of order" } }),
        json!({ "error": "Out of order" }),
        json!({ "message": { "detail": "Out of order" } }),
        json!({ "detail": "Out\nof order" }),
        json!([{ "error": { "message": "Out of order" } }]),
        json!({ "error": { "message": "Provider returned error", "metadata": { "raw": "Out of order" } } }),
    ];
    let page = Answer::new(500, "text/html", "<html><title>Out of order</title></html>");
    for answer in bodies.map(|body| Answer::json(500, body)).into_iter().chain([page]) {
        assert_says(
            outcome("local", answer).await.unwrap_err(),
            &["local:m", "500", "Out of order"],
        );
    }
}

#[tokio::test]
async fn an_endless_error_gives_a_short_message() {
    for more in ["🙂 ", "🙂"] {
        let answer =
            Answer::new(500, "text/plain", "").ending(Ending::Repeat(more.repeat(999).into()));
        let message = outcome("local", answer).await.unwrap_err().message;
        assert!(message.len() < 700 && message.contains("500"), "{message}");
    }
}

#[tokio::test]
async fn a_rejected_key_names_its_variable_and_is_not_shown() {
    let key = "sk-0123456789abcdef";
    let server = Server::start(vec![error(401, &format!("Wrong key {key}")); 2]).await;
    let spec = format!("acme:m@{}", server.url);
    let failure = Talk::new(&spec, &[("ACME_API_KEY", key)]).next().await.unwrap_err();
    assert_says(&failure, &["401", "Wrong key", "Check the key in ACME_API_KEY"]);
    assert!(!failure.message.contains(key));
    assert_says(Talk::new(&spec, &[]).next().await.unwrap_err(), &["set ACME_API_KEY"]);
    let mangled = Talk::new(&spec, &[("ACME_API_KEY", "sk-1\n2")]).next().await.unwrap_err();
    assert_says(mangled, &["ACME_API_KEY", "line break"]);
}

#[tokio::test]
async fn a_retired_model_is_given_a_successor() {
    let body = json!({ "error": { "type": "not_found_error", "message": "model: x" } });
    let server = Server::start([Answer::json(404, body)]).await;
    let mut talk =
        Talk::new("anthropic:claude-sonnet-4-5-20250929", &[("ANTHROPIC_BASE_URL", &server.url)]);
    let failure = talk.next().await.unwrap_err();
    assert_eq!(failure.kind, Permanent);
    assert_says(failure, &["retired", "A current one is anthropic:claude-sonnet-"]);
    let ollama = Server::start([(); 2].map(|()| error(404, "model not found"))).await;
    let mut talk = Talk::new(&format!("ollama:m@{}", ollama.url), &[]);
    assert_says(talk.next().await.unwrap_err(), &["ollama pull m"]);
    assert_says(outcome("local", error(404, "Not found")).await.unwrap_err(), &["base URL"]);
}
