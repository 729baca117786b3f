//! How to reach a broker.

use std::net::SocketAddr;
use std::num::NonZero;
use std::time::Duration;

use anyhow::{Result, bail};
use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::given::Given;
use super::sasl::{Bearer, Sasl};
use super::tls::Tls;

/// Every other setting for TLS or SASL is refused. Ignoring one could leave a connection less safe than it was meant to be.
const HONOURED: &[&str] = &[
    "enable.ssl.certificate.verification",
    "sasl.mechanism",
    "sasl.mechanisms",
    "sasl.password",
    "sasl.username",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.cipher.suites",
    "ssl.crl.location",
    "ssl.curves.list",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.key.pem",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.sigalgs.list",
];

const REMEMBERED_ADDRESSES: NonZero<usize> = NonZero::new(256).unwrap();

pub struct Options {
    pub(super) client_id: String,
    pub(super) request_timeout: Duration,
    pub(super) setup_timeout: Duration,
    /// `None` takes addresses of both kinds.
    pub(super) is_ipv4: Option<bool>,
    pub(super) send_buffer: Option<u32>,
    pub(super) receive_buffer: Option<u32>,
    pub(super) tls: Option<Tls>,
    pub(super) sasl: Option<Sasl>,
    /// When each address last failed, unless it has worked since.
    pub(super) failed: Mutex<LruCache<SocketAddr, Instant>>,
}

impl Options {
    pub fn check_names(given: &Given) -> Result<()> {
        let is_of_security = |name: &str| name.split('.').take(2).any(|part| matches!(part, "ssl" | "sasl"));
        if let Some((name, _)) = given.0.iter().find(|(name, _)| is_of_security(name) && !HONOURED.contains(&&**name)) {
            bail!("the Kafka setting {name} is not supported; docs/security.md lists those for TLS and SASL that are");
        }
        Ok(())
    }

    /// `given` has a value for `client.id` and for both time-outs.
    pub fn new(given: &Given, bearer: Option<Bearer>) -> Result<Self> {
        let protocol = given.word(&["security.protocol"]).unwrap_or_default();
        let family = given.word(&["broker.address.family"]).filter(|family| family != "any");
        let buffer = |name| given.number(name).map(|bytes| bytes.filter(|bytes| *bytes > 0));
        Ok(Self {
            client_id: given.text("client.id").unwrap_or_default().to_owned(),
            request_timeout: given.millis("socket.timeout.ms")?.unwrap_or_default(),
            setup_timeout: given.millis("socket.connection.setup.timeout.ms")?.unwrap_or_default(),
            is_ipv4: family.map(|family| family == "v4"),
            send_buffer: buffer("socket.send.buffer.bytes")?,
            receive_buffer: buffer("socket.receive.buffer.bytes")?,
            tls: protocol.ends_with("ssl").then(|| Tls::new(given)).transpose()?,
            failed: Mutex::new(LruCache::new(REMEMBERED_ADDRESSES)),
            sasl: protocol.starts_with("sasl").then(|| Sasl::new(given, bearer)).transpose()?,
        })
    }
}
