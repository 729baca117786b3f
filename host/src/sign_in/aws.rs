//! Tokens for Amazon MSK's IAM sign-in: a presigned URL, in base64. `reqsign` finds the credentials.
//! It cannot sign this URL, since it signs every presigned one as S3 has them, with no payload hash.

use std::time::Duration;

use anyhow::{Context as _, Result};
use base64::Engine;
use bytes::Bytes;
use openssl::hash::MessageDigest;
use openssl::sha::{sha1, sha256};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ECSCredentialProvider,
    EMPTY_STRING_SHA256, IMDSv2CredentialProvider, ProcessCredentialProvider,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, HttpSend, OsEnv, ProvideCredentialDyn};
use ureq::http::{Request, Response};

use super::token::{Token, TokenSource, renewed_early};
use crate::http_client::{self, Trust};
use crate::runtime::now_ms;

const LIFE_SECONDS: i64 = 900;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What `reqsign` asks of its host.
#[derive(Debug)]
struct Platform;

fn failed(error: impl Into<anyhow::Error>) -> reqsign_core::Error {
    reqsign_core::Error::unexpected("cannot fetch credentials").with_source(error)
}

fn hmac<const N: usize>(digest: MessageDigest, key: &[u8], input: &[u8]) -> Result<[u8; N]> {
    let key = openssl::pkey::PKey::hmac(key)?;
    Ok(openssl::sign::Signer::new(digest, &key)?.sign_oneshot_to_vec(input)?[..].try_into()?)
}

impl HttpSend for Platform {
    async fn http_send(&self, request: Request<Bytes>) -> reqsign_core::Result<Response<Bytes>> {
        let agent = http_client::agent(&request.uri().to_string(), &Trust::default(), Duration::from_secs(5))
            .map_err(failed)?;
        let (parts, mut body) = agent.run(request.map(Vec::from)).map_err(failed)?.into_parts();
        Ok(Response::from_parts(parts, body.read_to_vec().map_err(failed)?.into()))
    }
}

impl CommandExecute for Platform {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        args: &'a [&'a str],
    ) -> reqsign_core::Result<CommandOutput> {
        let output = crate::child::command(program).args(args).output().map_err(failed)?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

impl CryptoProvider for Platform {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        Ok(sha1(input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        Ok(sha256(input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        hmac(MessageDigest::sha1(), key, input).map_err(failed)
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        hmac(MessageDigest::sha256(), key, input).map_err(failed)
    }
}

/// MSK's brokers are named `….kafka.REGION.amazonaws.com`, or with `kafka-serverless`.
fn region_in(brokers: &str) -> Option<String> {
    Some(brokers.split_once(".amazonaws.com")?.0.rsplit_once('.')?.1.to_owned())
}

fn sign(credential: &Credential, region: &str, at_ms: i64) -> Result<String> {
    let time = jiff::Timestamp::from_millisecond(at_ms)?.strftime("%Y%m%dT%H%M%SZ").to_string();
    let (host, scope) =
        (format!("kafka.{region}.amazonaws.com"), format!("{}/{region}/kafka-cluster/aws4_request", &time[..8]));
    // In the order of their names, as the signature needs.
    let parameters = [
        ("Action", Some("kafka-cluster:Connect".to_owned())),
        ("X-Amz-Algorithm", Some("AWS4-HMAC-SHA256".into())),
        ("X-Amz-Credential", Some(format!("{}/{scope}", credential.access_key_id))),
        ("X-Amz-Date", Some(time.clone())),
        ("X-Amz-Expires", Some(LIFE_SECONDS.to_string())),
        ("X-Amz-Security-Token", credential.session_token.clone()),
        ("X-Amz-SignedHeaders", Some("host".into())),
    ];
    let pairs = parameters
        .iter()
        .filter_map(|(name, value)| Some(format!("{name}={}", utf8_percent_encode(value.as_ref()?, ESCAPED))));
    let query = pairs.collect::<Vec<_>>().join("&");
    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{EMPTY_STRING_SHA256}");
    let signed = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex::encode(sha256(request.as_bytes())));
    let key = format!("AWS4{}", credential.secret_access_key).into_bytes();
    let signature = scope
        .split('/')
        .chain([&*signed])
        .try_fold(key, |key, part| hmac::<32>(MessageDigest::sha256(), &key, part.as_bytes()).map(Vec::from))?;
    let agent = concat!("ichido%2F", env!("CARGO_PKG_VERSION"));
    let url = format!("https://{host}/?{query}&X-Amz-Signature={}&User-Agent={agent}", hex::encode(signature));
    Ok(base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(url))
}

pub fn source(region: Option<String>, brokers: &str) -> Result<TokenSource> {
    let from_environment = || ["AWS_REGION", "AWS_DEFAULT_REGION"].iter().find_map(|name| std::env::var(name).ok());
    let region = region.or_else(|| region_in(brokers)).or_else(from_environment);
    let region = region.context("the brokers' names show no AWS region; set sasl.aws.region, or AWS_REGION")?;
    let context = Context::new().with_env(OsEnv).with_file_read(reqsign_file_read_tokio::TokioFileRead);
    let context = context.with_http_send(Platform).with_command_execute(Platform).with_crypto(Platform);
    // reqsign's own chain goes on after an error, so a broken role would fall back to the machine's, unseen.
    let providers: [Box<dyn ProvideCredentialDyn<Credential = Credential>>; 5] = [
        Box::new(DefaultCredentialProvider::builder().no_web_identity().no_process().no_ecs().no_imds().build()),
        Box::new(AssumeRoleWithWebIdentityCredentialProvider::new()),
        Box::new(ProcessCredentialProvider::new()),
        Box::new(ECSCredentialProvider::new()),
        Box::new(IMDSv2CredentialProvider::new()),
    ];
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(Box::new(move || {
        let found = providers
            .iter()
            .find_map(|provider| executor.block_on(provider.provide_credential_dyn(&context)).transpose());
        let credential = found
            .transpose()
            .context("cannot get AWS credentials")?
            .context("there are no AWS credentials in the environment, a profile, or a role of this machine")?;
        let at_ms = now_ms();
        let credential_ends = credential.expires_in.map_or(i64::MAX, |time| time.as_second() * 1000);
        let expires_ms = credential_ends.min(at_ms + 1000 * LIFE_SECONDS);
        Ok(renewed_early(Token { value: sign(&credential, &region, at_ms)?, expires_ms }))
    }))
}
