//! Replays streams recorded from real services. They are other projects' files, so they are not
//! here: `GITAGENT_RECORDINGS` names their folder.

use gitagent::model::FailureKind::Permanent;
use gitagent::protocol::{Part, Reply};

use super::scripts::Wire;
use super::server::{Answer, Server};
use super::talk::{TRANSIENT, assert_says, calls, counts};

const WEATHER: &str = r#"weather {"location":"San Francisco"}"#;
const FORECAST: &str =
    r#"json {"elements":[{"location":"San Francisco","temperature":58,"condition":"sunny"}]}"#;

/// Characters of thinking, signature and text; the calls; uncached, cached and output tokens.
type Expected = ([usize; 3], &'static [&'static str], [u64; 3]);

fn expected(name: &str) -> Expected {
    match name {
        "chat-openai-text" => ([0, 0, 32], &[], [78, 0, 9]),
        "chat-openai-parallel" => {
            ([0; 3], &["get_country {}", "get_product_name {}"], [364, 0, 40])
        }
        "chat-groq-error" => ([412, 0, 0], &[], [0; 3]),
        "chat-openrouter-error" => ([42, 0, 0], &[], [43, 0, 10]),
        "chat-xai-tool" => ([18, 0, 0], &[WEATHER], [1, 290, 222]),
        "chat-mistral-tool" => ([0; 3], &[WEATHER], [124, 0, 22]),
        "chat-mistral-thinking" => ([60, 0, 9], &[], [10, 0, 46]),
        "chat-deepseek-tool" => ([191, 0, 0], &[WEATHER], [19, 320, 83]),
        "responses-text" => ([0, 0, 31], &[], [278, 0, 9]),
        "responses-reasoning-tool" => {
            ([0, 1080, 52], &[r#"get_capital {"country":"PotatoLand"}"#], [63, 0, 69])
        }
        "responses-quota-error" => ([0; 3], &[], [0; 3]),
        "anthropic-thinking" => ([75, 332, 13], &[], [69, 0, 53]),
        "anthropic-text-tool" => ([0, 0, 35], &[FORECAST], [849, 0, 47]),
        "anthropic-parallel" => ([0; 3], &["pelican_name_generator {}"; 2], [542, 0, 62]),
        "gemini-thinking" => ([1575, 6152, 1938], &[], [34, 0, 1256]),
        "gemini-tool" => ([0, 1408, 0], &["get_country {}"], [29, 0, 212]),
        _ => panic!("no result is known for {name}"),
    }
}

fn signature_length(reply: &Reply) -> usize {
    let echoes = reply.parts.iter().filter_map(|part| match part {
        Part::Text { echo, .. } | Part::Thinking { echo, .. } | Part::Search { echo, .. } => {
            echo.as_ref()
        }
        Part::Call(call) => call.echo.as_ref(),
    });
    echoes
        .filter_map(|it| it["signature"].as_str().or(it["encrypted_content"].as_str()))
        .map(str::len)
        .sum()
}

async fn check(name: &str, answer: Answer) {
    let wire = match name.split('-').next() {
        Some("responses") => Wire::Responses,
        Some("anthropic") => Wire::Messages,
        Some("gemini") => Wire::Gemini,
        _ => Wire::Chat,
    };
    let server = Server::start([answer]).await;
    let mut talk = wire.talk(&server);
    let (signature, made, usage) = match (talk.next().await, name) {
        (Ok(reply), _) if !name.ends_with("error") => {
            (signature_length(&reply), calls(&reply), reply.usage)
        }
        (result, _) => {
            let failure = result.expect_err(name);
            let (kind, words) = match name {
                "chat-groq-error" => (TRANSIENT, "Tool call validation failed"),
                "chat-openrouter-error" => (Permanent, "Token limit reached"),
                "responses-quota-error" => (Permanent, "exceeded your current quota"),
                _ => panic!("{name}: {failure}"),
            };
            assert_eq!(failure.kind, kind, "{name}");
            assert_says(&failure, &[words]);
            (0, Vec::new(), failure.usage)
        }
    };
    let (lengths, wanted, [input, cached, output]) = expected(name);
    assert_eq!(
        [talk.thinking.chars().count(), signature, talk.text.chars().count()],
        lengths,
        "{name}"
    );
    assert_eq!(made, wanted, "{name}");
    assert_eq!(counts(&usage), [input, cached, 0, output], "{name}");
}

#[tokio::test]
async fn every_recording_gives_its_result_whole_and_split() {
    #[expect(clippy::disallowed_methods, reason = "this sets up the test, not a query")]
    let Some(folder) = std::env::var_os("GITAGENT_RECORDINGS").filter(|it| !it.is_empty()) else {
        return;
    };
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == "sse")).collect();
    assert!(!paths.is_empty(), "GITAGENT_RECORDINGS holds no .sse file");
    for path in paths {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let answer = Answer::stream(std::fs::read(&path).unwrap());
        check(name, answer.clone()).await;
        for seed in 0..8 {
            check(name, answer.clone().split(seed)).await;
        }
    }
}
