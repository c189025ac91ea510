//! AWS Signature Version 4, for Bedrock only. The `aws-sigv4` crate would add some 25 crates and a
//! second crypto library.
//! <https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_sigv-create-signed-request.html>

use aws_lc_rs::{digest, hmac};
use url::{Position, Url};

use super::aws::Credentials;
use crate::files::text::hex;
use crate::model::urls::encode_segment;

/// The headers that sign a POST to Bedrock.
pub fn headers(
    credentials: &Credentials,
    region: &str,
    url: &Url,
    body: &[u8],
) -> Vec<(&'static str, String)> {
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
    let scope = format!("{}/{region}/bedrock/aws4_request", &time[..8]);
    // Must be sorted by name.
    let mut signed = vec![
        ("host", url[Position::BeforeHost..Position::AfterPort].to_owned()),
        ("x-amz-date", time.clone()),
    ];
    signed.extend(credentials.session_token.clone().map(|token| ("x-amz-security-token", token)));
    let names = signed.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let lines: String = signed.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    // Every service except S3 expects the path to be percent-encoded twice.
    let path = url.path().split('/').map(encode_segment).collect::<Vec<_>>().join("/");
    let mut query: Vec<_> =
        url.query_pairs().map(|(key, it)| (encode_segment(&key), encode_segment(&it))).collect();
    query.sort();
    let query = query.iter().map(|(key, it)| format!("{key}={it}")).collect::<Vec<_>>().join("&");
    let canonical = format!("POST\n{path}\n{query}\n{lines}\n{names}\n{}", sha256(body));
    let to_sign = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(canonical.as_bytes()));
    let secret = format!("AWS4{}", credentials.secret_access_key).into_bytes();
    let signature = scope.split('/').chain([to_sign.as_str()]).fold(secret, |key, text| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    });
    let authorization = format!(
        "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={}",
        credentials.access_key_id,
        hex(&signature)
    );
    // The HTTP client writes `host` itself.
    signed[0] = ("authorization", authorization);
    signed
}

fn sha256(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}
