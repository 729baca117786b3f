//! TLS to brokers. As in librdkafka, names are verified, and against the system's authorities unless others are given.

use std::path::Path;
use std::pin::Pin;

use anyhow::{Context, Result};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::ssl::{SslConnector, SslConnectorBuilder, SslFiletype, SslMethod, SslVerifyMode};
use openssl::x509::store::{X509Lookup, X509StoreBuilder};
use openssl::x509::verify::X509VerifyFlags;
use openssl::x509::{X509, X509VerifyResult};
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use super::given::Given;
use crate::kafka::{self, Cause, Error};

pub struct Tls {
    connector: SslConnector,
    verifies_names: bool,
}

/// Calls `apply` with a setting's value, if it has one.
fn with(given: &Given, name: &str, apply: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    given.text(name).map_or(Ok(()), apply).with_context(|| format!("the Kafka setting {name} cannot be used"))
}

fn trust(given: &Given, builder: &mut SslConnectorBuilder) -> Result<()> {
    let location = given.text("ssl.ca.location").filter(|location| *location != "probe");
    if location.or(given.text("ssl.ca.pem")).is_some() {
        builder.set_cert_store(X509StoreBuilder::new()?.build());
    }
    with(given, "ssl.ca.location", |_| match location.map(Path::new) {
        Some(folder) if folder.is_dir() => Ok(builder.load_verify_locations(None, Some(folder))?),
        Some(file) => Ok(builder.set_ca_file(file)?),
        None => Ok(()),
    })?;
    let store = builder.cert_store_mut();
    with(given, "ssl.ca.pem", |pem| {
        Ok(X509::stack_from_pem(pem.as_bytes())?.into_iter().try_for_each(|authority| store.add_cert(authority))?)
    })?;
    with(given, "ssl.crl.location", |file| {
        store.add_lookup(X509Lookup::file())?.load_crl_file(file, SslFiletype::PEM)?;
        Ok(store.set_flags(X509VerifyFlags::CRL_CHECK)?)
    })
}

fn identify(given: &Given, builder: &mut SslConnectorBuilder) -> Result<()> {
    let password = given.text("ssl.key.password").unwrap_or_default().as_bytes();
    with(given, "ssl.certificate.location", |file| Ok(builder.set_certificate_chain_file(file)?))?;
    with(given, "ssl.certificate.pem", |pem| {
        let mut chain = X509::stack_from_pem(pem.as_bytes())?.into_iter();
        builder.set_certificate(&*chain.next().context("it holds no certificate")?)?;
        Ok(chain.try_for_each(|issuer| builder.add_extra_chain_cert(issuer))?)
    })?;
    let mut set_key =
        |pem: &[u8]| Ok(builder.set_private_key(&*PKey::private_key_from_pem_passphrase(pem, password)?)?);
    with(given, "ssl.key.location", |file| set_key(&std::fs::read(file)?))?;
    with(given, "ssl.key.pem", |pem| set_key(pem.as_bytes()))?;
    with(given, "ssl.keystore.location", |file| {
        let password = given.text("ssl.keystore.password").unwrap_or_default();
        let store = Pkcs12::from_der(&std::fs::read(file)?)?.parse2(password)?;
        builder.set_certificate(&*store.cert.context("it holds no certificate")?)?;
        builder.set_private_key(&*store.pkey.context("it holds no key")?)?;
        Ok(store.ca.into_iter().flatten().try_for_each(|issuer| builder.add_extra_chain_cert(issuer))?)
    })
}

pub fn denial(detail: impl std::fmt::Display) -> Error {
    Error::new(Cause::Denied, format!("{detail} (check the TLS certificates)"))
}

/// Under TLS 1.3 a refused certificate shows only as the next read fails.
pub fn is_alert(error: &impl ToString) -> bool {
    error.to_string().contains("alert")
}

impl Tls {
    pub fn new(given: &Given) -> Result<Self> {
        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        trust(given, &mut builder)?;
        identify(given, &mut builder)?;
        with(given, "ssl.cipher.suites", |list| Ok(builder.set_cipher_list(list)?))?;
        with(given, "ssl.curves.list", |list| Ok(builder.set_groups_list(list)?))?;
        with(given, "ssl.sigalgs.list", |list| Ok(builder.set_sigalgs_list(list)?))?;
        if matches!(given.word(&["enable.ssl.certificate.verification"]).as_deref(), Some("false" | "f" | "0")) {
            builder.set_verify(SslVerifyMode::NONE);
        }
        let verifies_names = given.word(&["ssl.endpoint.identification.algorithm"]).as_deref() != Some("none");
        Ok(Self { connector: builder.build(), verifies_names })
    }

    pub async fn connect(&self, host: &str, socket: TcpStream) -> kafka::Result<SslStream<TcpStream>> {
        let configuration = self.connector.configure().map(|fresh| fresh.verify_hostname(self.verifies_names));
        let session = configuration.and_then(|configuration| configuration.into_ssl(host.trim_end_matches('.')));
        let mut stream = session.and_then(|session| SslStream::new(session, socket)).map_err(denial)?;
        match Pin::new(&mut stream).connect().await {
            Ok(()) => Ok(stream),
            Err(error) if is_alert(&error) || stream.ssl().verify_result() != X509VerifyResult::OK => {
                Err(denial(format!("the TLS handshake failed: {error}")))
            }
            Err(error) => Err(Error::unavailable(format!("the TLS handshake failed: {error}"))),
        }
    }
}
