//! Credentials for Bedrock and Vertex AI. Every look-up goes to a stand-in on loopback.

use std::collections::HashMap;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use gitagent::model::{Failure, FailureKind, Model, Role};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::scripts::Wire;
use super::server::{Answer, Seen, Server};
use super::talk::{Talk, assert_says, env, pem};

fn home(files: &[(&str, &str)]) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let path = folder.path().display().to_string();
    (folder, path)
}

fn form(request: &Seen) -> HashMap<String, String> {
    url::form_urlencoded::parse(request.body.as_bytes()).into_owned().collect()
}

/// The second of two requests to a cloud's stand-in.
async fn sent(wire: Wire, vars: &[(&str, &str)]) -> Result<Seen, Failure> {
    let server = Server::start(vec![wire.whole(); 2]).await;
    let (spec, variable) = match wire {
        Wire::Converse => ("bedrock:m:0", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
        _ => ("vertex:m", "GOOGLE_VERTEX_BASE_URL"),
    };
    let mut talk = Talk::new(spec, &[vars, &[(variable, &server.url)]].concat());
    let reply = talk.next().await?;
    talk.answer(&reply, &[]);
    talk.next().await?;
    Ok(server.last())
}

/// The key id and region that a request to Bedrock is signed with.
async fn signer(vars: &[(&str, &str)]) -> String {
    let request = sent(Wire::Converse, vars).await.unwrap();
    let scope: Vec<_> = request.headers["authorization"].split(['=', '/']).collect();
    format!("{} {}", scope[1], scope[3])
}

fn temporary(id: &str, expiration: &str) -> Value {
    json!({ "AccessKeyId": id, "SecretAccessKey": "s", "Token": "t", "Expiration": expiration })
}

#[tokio::test]
async fn bedrock_requests_are_signed() {
    let vars = [
        ("AWS_ACCESS_KEY_ID", "AKID"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_SESSION_TOKEN", "token"),
        ("AWS_REGION", "eu-west-1"),
    ];
    let Seen { headers, body, .. } = sent(Wire::Converse, &vars).await.unwrap();
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let hash = |text: &str| hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref());
    let (host, time, names) =
        (&headers["host"], &headers["x-amz-date"], "host;x-amz-date;x-amz-security-token");
    let canonical = format!(
        "POST\n/model/m%253A0/converse-stream\n\nhost:{host}\nx-amz-date:{time}\nx-amz-security-token:token\n\n{names}\n{}",
        hash(&body)
    );
    let scope = format!("{}/eu-west-1/bedrock/aws4_request", &time[..8]);
    let to_sign = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash(&canonical));
    let mut key = b"AWS4secret".to_vec();
    for step in [&time[..8], "eu-west-1", "bedrock", "aws4_request", &to_sign] {
        key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), step.as_bytes()).as_ref().into();
    }
    assert_eq!(
        headers["authorization"],
        format!(
            "AWS4-HMAC-SHA256 Credential=AKID/{scope}, SignedHeaders={names}, Signature={}",
            hex(&key)
        )
    );
}

#[tokio::test]
async fn aws_variables_win_over_profiles() {
    let credentials = "\u{feff}[default]\r\naws_access_key_id = HOME\r\naws_secret_access_key=s\r\n\
        [work] # mine\r\nAWS_ACCESS_KEY_ID = WORK ; new\r\naws_secret_access_key = s\r\n";
    let (_folder, home) = home(&[
        (".aws/credentials", credentials),
        (".aws/config", "[profile work]\nregion = ap-south-1\n"),
    ]);
    let (home, work) = (("HOME", home.as_str()), ("AWS_PROFILE", "work"));
    assert_eq!(signer(&[home]).await, "HOME us-east-1");
    assert_eq!(signer(&[home, work]).await, "WORK ap-south-1");
    let keys = [
        ("AWS_ACCESS_KEY_ID", "VAR"),
        ("AWS_SECRET_ACCESS_KEY", "s"),
        ("AWS_DEFAULT_REGION", "us-west-2"),
    ];
    assert_eq!(signer(&[&[home, work], &keys[..]].concat()).await, "VAR us-west-2");
    let misspelt =
        Model::resolve("bedrock:m", Role::Preferred, &env(&[home, ("AWS_PROFILE", "wrok")]));
    assert_says(misspelt.unwrap().check_key().unwrap_err(), &["AWS_PROFILE"]);
    assert_says(
        sent(Wire::Converse, &[("AWS_REGION", "a.b/")]).await.err().unwrap(),
        &["AWS_REGION"],
    );
}

#[tokio::test]
async fn a_containers_credentials_are_kept_until_they_near_expiry() {
    let answers =
        [temporary("OLD", "2001-01-01T00:00:00Z"), temporary("NEW", "2999-01-01T00:00:00Z")];
    let agent = Server::start(
        [&answers[..], &answers[1..]].concat().into_iter().map(|it| Answer::json(200, it)),
    )
    .await;
    let vars = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.url.as_str()),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod"),
    ];
    assert_eq!((signer(&vars).await.as_str(), agent.seen().len()), ("NEW us-east-1", 2));
    assert_eq!((signer(&vars).await.as_str(), agent.seen().len()), ("NEW us-east-1", 3));
    assert_eq!(agent.last().header("authorization"), Some("pod"));
}

#[tokio::test]
async fn a_web_identity_is_exchanged_for_a_role() {
    let xml = "<R><Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
        <SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></R>";
    let denied = Answer::new(403, "text/xml", "<Error><Message>Not authorized</Message></Error>");
    let sts = Server::start([Answer::new(200, "text/xml", xml), denied]).await;
    let (_folder, home) = home(&[("jwt", "identity\n")]);
    let vars = [
        ("HOME", home.as_str()),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "~/jwt"),
        ("AWS_ROLE_ARN", "arn:role"),
        ("AWS_ENDPOINT_URL_STS", &sts.url),
    ];
    assert_eq!(signer(&vars).await, "ROLE us-east-1");
    let fields = form(&sts.last());
    assert_eq!([&fields["WebIdentityToken"], &fields["RoleArn"]], ["identity", "arn:role"]);
    let failure = sent(Wire::Converse, &vars).await.err().unwrap();
    assert_eq!(failure.kind, FailureKind::Permanent);
    assert_says(failure, &["403", "Not authorized"]);
}

#[tokio::test]
async fn an_instances_role_is_used_when_a_variable_asks() {
    let text = |text: &str| Answer::new(200, "text/plain", text);
    let role = Answer::json(200, temporary("EC2", "2999-01-01T00:00:00Z"));
    let metadata = Server::start([text("session"), text("web"), role]).await;
    let endpoint = ("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.url.as_str());
    let off =
        sent(Wire::Converse, &[endpoint, ("AWS_EC2_METADATA_DISABLED", "true")]).await.unwrap();
    assert_eq!((off.header("authorization"), metadata.seen().len()), (None, 0));
    assert_eq!(signer(&[endpoint]).await, "EC2 us-east-1");
    assert_eq!(metadata.last().line, "GET /latest/meta-data/iam/security-credentials/web");
    assert_eq!(metadata.last().header("x-aws-ec2-metadata-token"), Some("session"));
}

#[tokio::test]
async fn a_fetched_token_is_hidden_when_a_server_quotes_it() {
    let mut credentials = temporary("ID", "2999-01-01T00:00:00Z");
    credentials["Token"] = "session-token-123".into();
    let quoted =
        Answer::json(403, json!({ "message": "Expected x-amz-security-token:session-token-123" }));
    let server = Server::start([Answer::json(200, credentials), quoted]).await;
    let vars = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.url.as_str()),
        ("AWS_ENDPOINT_URL", &server.url),
    ];
    assert_says(
        Talk::new("bedrock:m", &vars).next().await.unwrap_err(),
        &["token:[masked]", "credentials"],
    );
}

fn access_token() -> Answer {
    Answer::json(200, json!({ "access_token": "ya29", "expires_in": 3599 }))
}

#[tokio::test]
async fn a_persons_google_login_is_refreshed_once() {
    let oauth = Server::start([access_token()]).await;
    let file = json!({ "type": "authorized_user", "client_id": "c", "client_secret": "s",
        "refresh_token": "1//r", "quota_project_id": "payer", "token_uri": oauth.url });
    let (_folder, home) =
        home(&[(".config/gcloud/application_default_credentials.json", &file.to_string())]);
    let vars = [
        ("HOME", home.as_str()),
        ("GOOGLE_CLOUD_PROJECT", "p"),
        ("GOOGLE_CLOUD_LOCATION", "us-east5"),
    ];
    let request = sent(Wire::Gemini, &vars).await.unwrap();
    assert_eq!(
        request.line,
        "POST /v1/projects/p/locations/us-east5/publishers/google/models/m:streamGenerateContent?alt=sse"
    );
    assert_eq!(request.header("authorization"), Some("Bearer ya29"));
    assert_eq!(request.header("x-goog-user-project"), Some("payer"));
    assert_eq!(form(&oauth.last())["refresh_token"], "1//r");
}

#[tokio::test]
async fn a_service_account_signs_its_request_for_a_token() {
    let oauth = Server::start([access_token()]).await;
    let key = RsaKeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
    let file = json!({ "type": "service_account", "client_email": "bot@p.example", "project_id": "own",
        "private_key": pem("PRIVATE KEY", key.as_der().unwrap().as_ref()), "token_uri": oauth.url });
    let (_folder, home) = home(&[("key.json", &file.to_string())]);
    let request =
        sent(Wire::Gemini, &[("HOME", &home), ("GOOGLE_APPLICATION_CREDENTIALS", "~/key.json")])
            .await;
    assert_says(request.unwrap().line, &["/projects/own/locations/global/"]);

    let fields = form(&oauth.last());
    let (signed, signature) = fields["assertion"].rsplit_once('.').unwrap();
    let public_key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key());
    public_key.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).unwrap()).unwrap();
    let claims = URL_SAFE_NO_PAD.decode(signed.split_once('.').unwrap().1).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!([&claims["iss"], &claims["aud"]], ["bot@p.example", &oauth.url]);
}

#[tokio::test]
async fn googles_metadata_server_is_asked_when_a_variable_names_it() {
    let metadata = Server::start([access_token(), Answer::new(200, "text/plain", "vm")]).await;
    let request =
        sent(Wire::Gemini, &[("GCE_METADATA_HOST", &metadata.url["http://".len()..])]).await;
    assert_says(request.unwrap().line, &["/projects/vm/"]);
    assert_eq!(metadata.last().header("metadata-flavor"), Some("Google"));
}

#[tokio::test]
async fn a_google_key_file_that_cannot_work_is_named_and_not_quoted() {
    let bad_key = r#"{"type":"service_account","project_id":"p","private_key":"hunter2"}"#;
    let (_folder, home) = home(&[("string.json", "\"hunter2\""), ("key.json", bad_key)]);
    for name in ["absent.json", "string.json", "key.json"] {
        let path = format!("{home}/{name}");
        let failure =
            sent(Wire::Gemini, &[("GOOGLE_APPLICATION_CREDENTIALS", &path)]).await.err().unwrap();
        assert!(
            failure.message.contains(&path) && !failure.message.contains("hunter2"),
            "{failure}"
        );
    }
}

#[tokio::test]
async fn programs_supply_the_credentials_that_only_they_can() {
    let config = "[profile tool]\ncredential_process = /bin/cat \"$HOME/keys.json\"\n\
        [profile sso]\nsso_session = corp\n[profile old]\nrole_arn = arn:role\n";
    let keys = temporary("TOOL", "2999-01-01T00:00:00+00:00").to_string();
    let files = [
        (".aws/config", config),
        ("keys.json", &keys),
        ("pool.json", r#"{"type":"external_account"}"#),
    ];
    // `sh` stands in for both programs, and takes their first argument as the name of its script.
    let aws =
        r#"[ "$3" = --profile=sso ] && exec /bin/cat keys.json; echo Token expired >&2; exit 1"#;
    let (folder, home) =
        home(&[&files[..], &[("configure", aws), ("auth", "echo pooled")]].concat());
    let profile = |name| [("HOME", home.as_str()), ("PATH", &home), ("AWS_PROFILE", name)];
    assert_eq!(signer(&profile("tool")).await, "TOOL us-east-1");
    assert_says(sent(Wire::Converse, &profile("sso")).await.err().unwrap(), &["`aws`", "AWS CLI"]);
    for program in ["aws", "gcloud"] {
        std::os::unix::fs::symlink("/bin/sh", folder.path().join(program)).unwrap();
    }
    assert_eq!(signer(&profile("sso")).await, "TOOL us-east-1");
    assert_says(sent(Wire::Converse, &profile("old")).await.err().unwrap(), &["Token expired"]);

    let pool = [("GOOGLE_APPLICATION_CREDENTIALS", "~/pool.json"), ("GOOGLE_CLOUD_PROJECT", "p")];
    let request = sent(Wire::Gemini, &[&profile("")[..], &pool].concat()).await.unwrap();
    assert_eq!(request.header("authorization"), Some("Bearer pooled"));
}
