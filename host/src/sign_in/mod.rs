//! Where the tokens for SASL/OAUTHBEARER come from: an OAuth server, a file, or AWS's credentials.

mod aws;
mod oauth;
mod token;

use anyhow::{Context, Result, bail, ensure};

use crate::http_client::Trust;
pub use token::{RetryAfter, Token, TokenSource};

pub struct SignIn {
    pub source: TokenSource,
    /// Names and values in turn.
    pub extensions: Vec<String>,
}

/// Takes the settings that Ichido serves itself out of the list. librdkafka's own OAuth would need
/// curl, and would fetch a token for each of a host's hundreds of clients.
pub fn take_from(settings: &mut Vec<(String, String)>, brokers: &str) -> Result<Option<SignIn>> {
    let names_mechanism = |name: &str| matches!(name, "sasl.mechanism" | "sasl.mechanisms");
    let mechanism = settings.iter().rfind(|(name, _)| names_mechanism(name)).map(|(_, value)| value.to_uppercase());
    let mut take = |name: &str| settings.extract_if(.., |(given, _)| given == name).last().map(|(_, value)| value);
    let [method, id, secret, url, scope, extensions, file] =
        ["method", "client.id", "client.secret", "token.endpoint.url", "scope", "extensions", "token.file"]
            .map(|name| take(&format!("sasl.oauthbearer.{name}")));
    let (ca, region) = (take("https.ca.location"), take("sasl.aws.region"));
    let is_oidc = match method.map(|method| method.to_lowercase()).as_deref() {
        None | Some("default") => false,
        Some("oidc") => true,
        Some(_) => bail!("the Kafka setting sasl.oauthbearer.method must be oidc or default"),
    };
    let needed = |value: Option<String>, name| {
        value.with_context(|| format!("sasl.oauthbearer.method=oidc needs sasl.oauthbearer.{name}"))
    };
    let source = match (mechanism.as_deref(), file) {
        (Some("AWS_MSK_IAM"), _) => {
            settings.retain(|(name, _)| !names_mechanism(name));
            settings.push(("sasl.mechanism".into(), "OAUTHBEARER".into()));
            aws::source(region, brokers)?
        }
        (Some("OAUTHBEARER"), Some(file)) => {
            ensure!(!is_oidc, "give sasl.oauthbearer.method=oidc or sasl.oauthbearer.token.file, not both");
            oauth::from_file(file.into())
        }
        (Some("OAUTHBEARER"), None) if is_oidc => {
            let client = (needed(id, "client.id")?, needed(secret, "client.secret")?);
            oauth::from_server(
                needed(url, "token.endpoint.url")?,
                client,
                scope,
                &Trust { ca: ca.map(Into::into), identity: None },
            )?
        }
        (Some("OAUTHBEARER"), None) => {
            bail!("sasl.mechanism=OAUTHBEARER needs sasl.oauthbearer.method=oidc, or sasl.oauthbearer.token.file")
        }
        (_, file) => {
            ensure!(!is_oidc && file.is_none(), "the sasl.oauthbearer settings need sasl.mechanism=OAUTHBEARER");
            return Ok(None);
        }
    };
    let uses_sasl =
        settings.iter().any(|(name, value)| name == "security.protocol" && value.to_lowercase().starts_with("sasl"));
    ensure!(uses_sasl, "signing in with a token needs security.protocol=SASL_SSL");
    let mut pairs = Vec::new();
    for pair in extensions.iter().flat_map(|list| list.split(',')) {
        let (name, value) = pair.split_once('=').context("sasl.oauthbearer.extensions takes NAME=VALUE,NAME=VALUE")?;
        pairs.extend([name.trim().to_owned(), value.trim().to_owned()]);
    }
    Ok(Some(SignIn { source, extensions: pairs }))
}
