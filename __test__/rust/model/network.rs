//! Addresses, keys, redirects, proxies and certificates.

use std::io::{Read, Write};
use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use gitagent::model::{FailureKind, ModelClient};
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::json;

use super::chat::{delta, says};
use super::scripts::Wire;
use super::server::{Answer, Ending, Server, sse};
use super::talk::{TRANSIENT, Talk, assert_says, pem};

#[tokio::test]
async fn each_request_goes_to_its_path_with_its_own_key_and_no_other() {
    use Wire::{Chat, Converse, Gemini, Messages, Responses};
    let gemini = "/v1beta/models/m:streamGenerateContent?alt=sse";
    // `~` stands for the server, and a key's value is its variable's name.
    #[rustfmt::skip]
    let cases = [
        ("openai:m@~/v1", "", Chat, "/v1/chat/completions", "authorization: Bearer OPENAI_API_KEY"),
        ("openai:m@~/v1/chat/completions?v=1", "", Chat, "/v1/chat/completions?v=1", "authorization: Bearer OPENAI_API_KEY"),
        ("ollama:m@~/v1", "", Chat, "/v1/chat/completions", ""),
        ("ollama:m", "OLLAMA_HOST", Chat, "/v1/chat/completions", ""),
        ("deepseek:m@~", "", Chat, "/chat/completions", "authorization: Bearer DEEPSEEK_API_KEY"),
        ("my-llm:m@~", "", Chat, "/chat/completions", "authorization: Bearer MY_LLM_API_KEY"),
        ("gpt-4o@~", "", Chat, "/chat/completions", ""),
        ("anthropic:m", "GITAGENT_MODEL_BASE_URL", Chat, "/chat/completions", "authorization: Bearer ANTHROPIC_API_KEY"),
        ("anthropic:m@~", "", Messages, "/v1/messages", "x-api-key: ANTHROPIC_API_KEY"),
        ("anthropic:m@~/v1/", "", Messages, "/v1/messages", "x-api-key: ANTHROPIC_API_KEY"),
        ("google:m", "GOOGLE_GEMINI_BASE_URL", Gemini, gemini, "x-goog-api-key: GOOGLE_API_KEY"),
        ("google:models/m@~/v1beta", "", Gemini, gemini, "x-goog-api-key: GOOGLE_API_KEY"),
        ("google-vertex:m", "GOOGLE_VERTEX_BASE_URL", Gemini, "/v1/publishers/google/models/m:streamGenerateContent?alt=sse", "x-goog-api-key: GOOGLE_CLOUD_API_KEY"),
        ("azure-openai-responses:m", "AZURE_OPENAI_BASE_URL", Responses, "/openai/v1/responses", "api-key: AZURE_OPENAI_API_KEY"),
        ("amazon-bedrock:a/m:0", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", Converse, "/model/a%2Fm%3A0/converse-stream", "authorization: Bearer AWS_BEARER_TOKEN_BEDROCK"),
    ];
    let keys = [
        "OPENAI_API_KEY",
        "DEEPSEEK_API_KEY",
        "MY_LLM_API_KEY",
        "ANTHROPIC_API_KEY",
        "GOOGLE_API_KEY",
        "GOOGLE_CLOUD_API_KEY",
        "AZURE_OPENAI_API_KEY",
        "AWS_BEARER_TOKEN_BEDROCK",
    ];
    for (spec, variable, wire, path, key) in cases {
        // Ollama is first asked about the model, which a server with only `/v1` refuses.
        let probe = spec.starts_with("ollama").then(|| Answer::json(404, json!({})));
        let server = Server::start(probe.into_iter().chain([wire.whole()])).await;
        let mut vars = keys.map(|name| (name, name)).to_vec();
        vars.push((variable, &server.url));
        Talk::new(&spec.replace('~', &server.url), &vars).next().await.unwrap();
        let request = server.last();
        let sent =
            request.headers.iter().filter(|(_, value)| keys.iter().any(|key| value.contains(key)));
        assert_eq!(
            sent.map(|(name, value)| format!("{name}: {value}")).collect::<String>(),
            key,
            "{spec}"
        );
        assert_eq!(request.line, format!("POST {path}"), "{spec}");
        assert_eq!(request.header("anthropic-version").is_some(), wire == Messages);
    }
}

#[tokio::test]
async fn anthropic_takes_a_gateways_token_but_never_sends_a_subscriptions() {
    for (variable, value, expected) in [
        ("ANTHROPIC_AUTH_TOKEN", "gateway", Some("Bearer gateway")),
        ("ANTHROPIC_AUTH_TOKEN", "sk-ant-oat01-x", None),
        ("ANTHROPIC_API_KEY", "sk-ant-oat01-x", None),
        ("ANTHROPIC_OAUTH_TOKEN", "x", None),
    ] {
        let server = Server::start([Wire::Messages.whole()]).await;
        Talk::new(&format!("anthropic:m@{}", server.url), &[(variable, value)])
            .next()
            .await
            .unwrap();
        let request = server.last();
        assert_eq!(
            (request.header("authorization"), request.header("x-api-key")),
            (expected, None)
        );
    }
}

#[tokio::test]
async fn azure_is_sent_the_deployment() {
    let server = Server::start([Wire::Responses.whole()]).await;
    let map = ("AZURE_OPENAI_DEPLOYMENT_NAME_MAP", "other=x, gpt-4o = prod");
    let reply = Talk::new("azure:gpt-4o", &[("AZURE_OPENAI_ENDPOINT", &server.url), map])
        .next()
        .await
        .unwrap();
    assert_eq!(
        (server.last().json()["model"].as_str(), &*reply.origin.model),
        (Some("prod"), "gpt-4o")
    );
}

#[tokio::test]
async fn openai_base_url_speaks_whichever_api_the_server_has() {
    let absent = || Answer::new(404, "text/plain", "Not Found");
    let (chat, responses) = ("POST /chat/completions", "POST /responses");
    for (id, wire, paths) in [
        ("gpt-5.5", Wire::Responses, &[responses, responses][..]),
        ("gpt-5.5", Wire::Chat, &[responses, chat, chat]),
        ("qwen", Wire::Chat, &[chat, chat]),
        ("qwen", Wire::Responses, &[chat, responses, responses]),
    ] {
        let answers = vec![absent(); paths.len() - 2].into_iter().chain(vec![wire.whole(); 2]);
        let server = Server::start(answers).await;
        let mut talk = Talk::new(&format!("openai:{id}"), &[("OPENAI_BASE_URL", &server.url)]);
        let reply = talk.next().await.unwrap();
        talk.answer(&reply, &[]);
        assert_eq!(talk.next().await.unwrap().origin, talk.client.info().origin());
        assert_eq!(server.seen().iter().map(|it| it.line.as_str()).collect::<Vec<_>>(), paths);
    }
    let no_model = Answer::json(404, json!({ "error": { "message": "No model named qwen" } }));
    let server = Server::start([no_model, absent()]).await;
    let failure =
        Talk::new("openai:qwen", &[("OPENAI_BASE_URL", &server.url)]).next().await.unwrap_err();
    assert_says(failure, &["No model named qwen"]);
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let elsewhere = Server::start([]).await;
    let redirect = |to: &str| Answer::new(307, "text/plain", "").header("location", to);
    let server =
        Server::start([redirect("/new"), Wire::Messages.whole(), redirect(&elsewhere.url)]).await;
    let mut talk = Talk::new(&format!("anthropic:m@{}", server.url), &[("ANTHROPIC_API_KEY", "k")]);
    talk.next().await.unwrap();
    assert_eq!(
        (server.last().line.as_str(), server.last().header("x-api-key")),
        ("POST /new", Some("k"))
    );
    let failure = talk.next().await.unwrap_err();
    assert_eq!((failure.kind, elsewhere.seen().len()), (FailureKind::Permanent, 0));
    assert_says(failure, &["redirects", &elsewhere.url]);
}

#[tokio::test]
async fn only_a_kept_alive_connection_gets_a_silent_second_try() {
    let hang_up = || says("").ending(Ending::HangUp);
    let server = Server::start([hang_up(), says("one"), hang_up(), says("two")]).await;
    let mut talk = Wire::Chat.talk(&server);
    assert_eq!(talk.next().await.unwrap_err().kind, TRANSIENT);
    assert_eq!(talk.next().await.unwrap().text(), "one");
    assert_eq!(talk.next().await.unwrap().text(), "two");
}

#[tokio::test]
async fn a_closed_port_is_unreachable() {
    // Bound but not listening, so that no other server can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let failure = Talk::new(&format!("local:m@{url}/v1"), &[]).next().await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Unreachable);
    assert_says(failure, &[&url, "server is running"]);
}

#[tokio::test]
async fn the_querys_proxy_carries_everything_but_loopback() {
    let (proxy, server) = (Server::start([says("far")]).await, Server::start([says("near")]).await);
    let address = proxy.url.replace("http://", "me:pw@");
    let vars = [("HTTP_PROXY", address.as_str()), ("NO_PROXY", "*.other.invalid")];
    assert_eq!(
        Talk::new(&format!("local:m@{}", server.url), &vars).next().await.unwrap().text(),
        "near"
    );
    assert_eq!(
        Talk::new("local:m@http://model.invalid", &vars).next().await.unwrap().text(),
        "far"
    );
    assert_eq!(proxy.last().line, "POST http://model.invalid/chat/completions");
    assert_eq!(proxy.last().header("proxy-authorization"), Some("Basic bWU6cHc="));
    let socks = proxy.url.replace("http://", "socks5://me:secret@");
    let failure = Talk::new("local:m@http://model.invalid", &[("ALL_PROXY", &socks)])
        .next()
        .await
        .unwrap_err();
    assert!(
        failure.message.contains("ALL_PROXY") && !failure.message.contains("secret"),
        "{failure}"
    );
}

#[tokio::test]
async fn https_asks_its_proxy_for_a_tunnel_and_shows_it_no_key() {
    let proxy = Server::start([Answer::new(403, "text/plain", "")]).await;
    let vars = [("https_proxy", proxy.url.as_str()), ("LOCAL_API_KEY", "k")];
    assert_says(
        Talk::new("local:m@https://model.invalid", &vars).next().await.unwrap_err(),
        &["https_proxy"],
    );
    let request = proxy.last();
    assert_eq!(
        (request.line.as_str(), request.header("authorization")),
        ("CONNECT model.invalid:443", None)
    );
}

/// The least that X.509 allows: a certificate for 127.0.0.1 that its own key signs.
fn self_signed(key: &EcdsaKeyPair) -> Vec<u8> {
    let der = |tag: u8, parts: &[&[u8]]| {
        let body = parts.concat();
        let length = match body.len() {
            short @ ..128 => vec![short as u8],
            middle @ ..256 => vec![0x81, middle as u8],
            long => vec![0x82, (long >> 8) as u8, long as u8],
        };
        [&[tag], &length[..], &body].concat()
    };
    let list = |parts: &[&[u8]]| der(0x30, parts);
    let ecdsa_sha256 = list(&[b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02"]);
    let p256 =
        list(&[b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"]);
    let name = list(&[&der(0x31, &[&list(&[b"\x06\x03\x55\x04\x03\x0c\x04test"])])]);
    let validity = list(&[b"\x17\x0d200101000000Z\x17\x0d491231000000Z"]);
    let public_key = list(&[&p256, &der(3, &[&[0], key.public_key().as_ref()])]);
    let address = list(&[b"\x06\x03\x55\x1d\x11", &der(4, &[&list(&[&[0x87, 4, 127, 0, 0, 1]])])]);
    let extensions = der(0xa3, &[&list(&[&address])]);
    let version_and_serial = b"\xa0\x03\x02\x01\x02\x02\x01\x01";
    let body = list(&[
        version_and_serial,
        &ecdsa_sha256,
        &name,
        &validity,
        &name,
        &public_key,
        &extensions,
    ]);
    let signature = key.sign(&aws_lc_rs::rand::SystemRandom::new(), &body).unwrap();
    list(&[&body, &ecdsa_sha256, &der(3, &[&[0], signature.as_ref()])])
}

/// Serves `count` connections over TLS, and returns its URL and its certificate as PEM.
fn serve_tls(count: usize) -> (String, String) {
    let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap();
    let certificate = self_signed(&key);
    let private = PrivatePkcs8KeyDer::from(key.to_pkcs8v1().unwrap().as_ref().to_vec());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = builder
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.clone().into()], private.into());
    let config = Arc::new(config.unwrap());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let body = sse(&[delta(json!({ "content": "safe" })), json!("[DONE]")]);
        let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        for socket in listener.incoming().take(count) {
            let connection = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut tls = rustls::StreamOwned::new(connection, socket.unwrap());
            if tls.read(&mut [0]).is_ok() {
                tls.write_all(response.as_bytes()).unwrap();
                tls.read_to_end(&mut Vec::new()).ok();
            }
        }
    });
    (url, pem("CERTIFICATE", &certificate))
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "other systems ask more of a certificate")]
async fn a_private_authority_is_trusted_only_by_a_query_that_names_it() {
    let (url, certificate) = serve_tls(4);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ca.pem").display().to_string();
    let talk = async |variable: &str| {
        Talk::new(&format!("local:m@{url}"), &[(variable, &path)]).next().await
    };
    assert_says(talk("NODE_EXTRA_CA_CERTS").await.unwrap_err(), &[&path, "cannot be used"]);
    std::fs::write(&path, certificate).unwrap();
    assert_eq!(talk("NODE_EXTRA_CA_CERTS").await.unwrap().text(), "safe");
    assert_eq!(talk("SSL_CERT_FILE").await.unwrap().text(), "safe");
    let failure = talk("UNRELATED").await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Permanent);
    assert_says(failure, &["certificate", "NODE_EXTRA_CA_CERTS"]);
}
