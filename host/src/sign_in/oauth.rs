//! Tokens from an OAuth server, by the client credentials grant, or from a file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;

use super::token::{RetryAfter, Token, TokenSource, renewed_early};
use crate::http_client::{self, Trust};
use crate::runtime::now_ms;
use crate::text_file::read_secret;

const TIMEOUT: Duration = Duration::from_secs(5);
/// For a token that does not say.
const ASSUMED_LIFE_MS: i64 = 600_000;
/// After a 429 that gives no number.
const THROTTLED_SECONDS: u64 = 10;
const READ_FILE_EVERY: Duration = Duration::from_millis(500);

fn jwt_expiry_ms(token: &str) -> Option<i64> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    Some((serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? * 1000.0) as i64)
}

pub fn from_server(
    url: String,
    (id, secret): (String, String),
    scope: Option<String>,
    trust: &Trust,
) -> Result<TokenSource> {
    let is_plain = (url.starts_with("https://") || url.starts_with("http://")) && !url.contains('@');
    ensure!(is_plain, "sasl.oauthbearer.token.endpoint.url must be an https:// URL, with no user or password");
    let agent = http_client::agent(&url, trust, TIMEOUT)?;
    let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}")));
    let server = format!("the token server at {}", url.split('?').next().unwrap_or_default());
    Ok(Box::new(move || {
        let form =
            [("grant_type", "client_credentials")].into_iter().chain(scope.as_deref().map(|scope| ("scope", scope)));
        let (asked_ms, sent) = (now_ms(), agent.post(&url).header("authorization", &authorization).send_form(form));
        let mut reply = sent.with_context(|| format!("{server} cannot be reached"))?;
        let body = reply
            .body_mut()
            .with_config()
            .limit(1 << 20)
            .read_to_vec()
            .with_context(|| format!("{server} broke off"))?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let Some(value) = body["access_token"].as_str().filter(|_| reply.status() == 200) else {
            // Only the standard's codes are repeated. Other text may quote the secret.
            let is_code =
                |code: &&str| ["invalid_", "unauthorized_", "unsupported_"].iter().any(|start| code.starts_with(start));
            let code = body["error"].as_str().filter(is_code).filter(|code| code.len() < 30 && !code.contains(' '));
            let status = reply.status().as_u16();
            let refusal = format!("{server} answers {status} and gives no token ({})", code.unwrap_or("no reason"));
            let seconds = reply.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
            return Err(match seconds.or((status == 429).then_some(THROTTLED_SECONDS)) {
                Some(seconds) => anyhow!(RetryAfter(seconds)).context(refusal),
                None => anyhow!(refusal),
            });
        };
        let stated = body["expires_in"].as_f64().map(|seconds| asked_ms.saturating_add((seconds * 1000.0) as i64));
        let expires_ms = stated.into_iter().chain(jwt_expiry_ms(value)).min().unwrap_or(asked_ms + ASSUMED_LIFE_MS);
        Ok(renewed_early(Token { value: value.to_owned(), expires_ms }))
    }))
}

pub fn from_file(path: PathBuf) -> TokenSource {
    Box::new(move || {
        let value = read_secret(&path)?.trim().to_owned();
        ensure!(!value.is_empty(), "the token file {} is empty", path.display());
        // In steps, so that an unchanged file mostly gives an equal token.
        let expires_ms = jwt_expiry_ms(&value).unwrap_or((now_ms() / ASSUMED_LIFE_MS + 2) * ASSUMED_LIFE_MS);
        ensure!(expires_ms > now_ms(), "the token in {} has expired", path.display());
        Ok((Token { value, expires_ms }, READ_FILE_EVERY))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_server_that_throttles_says_when_to_ask_again() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/token", listener.local_addr().unwrap());
        let mut source = from_server(url, ("id".into(), "secret".into()), None, &Trust::default()).unwrap();
        let server = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            std::io::Read::read_exact(&mut stream, &mut [0]).unwrap();
            stream.write_all(b"HTTP/1.1 429 Slow\r\nRetry-After: 60\r\nContent-Length: 0\r\n\r\n").unwrap();
            stream
        });
        let error = source().err().unwrap();
        server.join().unwrap();
        assert_eq!(error.downcast_ref().map(RetryAfter::pause), Some(Duration::from_secs(60)));
    }
}
