//! Who may make a request.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::ensure;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

use super::problem::{ApiError, Result};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Admin,
    Read,
    /// May read `/metrics`, and nothing else.
    Metrics,
}

/// Only digests are kept, and they are of one length, so a comparison tells nothing of a token.
pub struct Tokens(Vec<([u8; 32], Role)>);

impl Tokens {
    pub fn from_environment() -> anyhow::Result<Self> {
        let mut tokens: Vec<([u8; 32], Role)> = Vec::new();
        for (variable, role) in [
            ("ICHIDO_ADMIN_TOKEN", Role::Admin),
            ("ICHIDO_READ_TOKEN", Role::Read),
            ("ICHIDO_METRICS_TOKEN", Role::Metrics),
        ] {
            let Some(token) = std::env::var_os(variable) else {
                continue;
            };
            let token = token.as_encoded_bytes().trim_ascii();
            ensure!(
                !token.is_empty() && token.iter().all(u8::is_ascii_graphic),
                "{variable} is empty, or is not printable ASCII without spaces"
            );
            let digest = Sha256::digest(token).into();
            ensure!(
                tokens.iter().all(|(other, _)| *other != digest),
                "ICHIDO_ADMIN_TOKEN, ICHIDO_READ_TOKEN and ICHIDO_METRICS_TOKEN must differ"
            );
            tokens.push((digest, role));
        }
        Ok(Self(tokens))
    }

    pub fn are_set(&self) -> bool {
        !self.0.is_empty()
    }

    fn role(&self, headers: &HeaderMap) -> Option<Role> {
        let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let digest = Sha256::digest(token.trim());
        let matching = self.0.iter().filter(|(known, _)| known.ct_eq(&digest).into());
        matching.fold(None, |_, (_, role)| Some(*role)).filter(|_| scheme.eq_ignore_ascii_case("bearer"))
    }
}

pub fn is_public(path: &str) -> bool {
    !path.starts_with("/v1") && path != "/metrics"
}

/// Without tokens, being on this machine is the only credential, and a browser lends that to any
/// page. Origin stops a foreign page's requests; Host stops one whose name resolves to loopback.
fn check_browser(headers: &HeaderMap) -> Result<()> {
    let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or("?"));
    let host = text(header::HOST).unwrap_or("localhost");
    let local = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name.eq_ignore_ascii_case("localhost")
                || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()))
    });
    let same_origin = text(header::ORIGIN).is_none_or(|origin| {
        origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
    });
    if local && same_origin {
        return Ok(());
    }
    Err(ApiError::new(
        403,
        "forbidden-origin",
        "without tokens, this host answers only to a loopback Host and to its own Origin",
    ))
}

fn admit(tokens: &Tokens, request: &Request) -> Result<Role> {
    if !tokens.are_set() {
        return check_browser(request.headers()).map(|()| Role::Admin);
    }
    match tokens.role(request.headers()) {
        _ if is_public(request.uri().path()) => Ok(Role::Read),
        None => Err(ApiError::new(401, "unauthorized", "a valid bearer token is needed")),
        Some(Role::Metrics) if request.uri().path() != "/metrics" => {
            Err(ApiError::new(403, "metrics-only", "this token may only read /metrics"))
        }
        Some(Role::Read) if !request.method().is_safe() => {
            Err(ApiError::new(403, "read-only", "this token may only read"))
        }
        Some(role) => Ok(role),
    }
}

pub async fn check(State(tokens): State<Arc<Tokens>>, mut request: Request, next: Next) -> Response {
    let mut response = match admit(&tokens, &request) {
        Ok(role) => {
            request.extensions_mut().insert(role);
            next.run(request).await
        }
        Err(problem) => problem.into_response(),
    };
    let defaults = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in defaults {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
