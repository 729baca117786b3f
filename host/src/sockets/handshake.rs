//! Opens a connection: TCP, TLS, the broker's versions, and signing in.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, SaslAuthenticateRequest, SaslHandshakeRequest};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio::time::{Instant, timeout};

use super::framing::{Decoder, Framer, read_reply};
use super::options::Options;
use super::sasl::{Mechanism, Sasl};
use super::tls;
use crate::kafka::{Cause, Error, Result};
use crate::protocol::{Abilities, Address, error_of};

const SIGNING_IN: &str = "signing in";

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub struct Session {
    pub socket: Box<dyn Socket>,
    pub framer: Framer,
    pub abilities: Abilities,
    /// The broker cuts off a connection whose sign-in has expired (KIP-368). A new one takes over before that.
    pub renew_at: Option<Instant>,
    timeout: Duration,
}

pub fn broken(error: io::Error) -> Error {
    match error.kind() {
        _ if tls::is_alert(&error) => tls::denial(error),
        io::ErrorKind::UnexpectedEof => Error::unavailable("the broker closed the connection"),
        _ => Error::unavailable(error.to_string()),
    }
}

pub fn misfit(error: anyhow::Error) -> Error {
    Error::unavailable(format!("{error:#}"))
}

fn check(code: i16, doing: &str) -> Result<()> {
    ResponseError::try_from_code(code).map_or(Ok(()), |code| Err(error_of(code, doing)))
}

async fn dial(address: SocketAddr, options: &Options) -> io::Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_keepalive(true)?;
    socket.set_nodelay(true)?;
    options.send_buffer.map_or(Ok(()), |bytes| socket.set_send_buffer_size(bytes))?;
    options.receive_buffer.map_or(Ok(()), |bytes| socket.set_recv_buffer_size(bytes))?;
    timeout(options.request_timeout, socket.connect(address)).await?
}

impl Session {
    /// The name is looked up each time, since a broker that comes back may have moved.
    pub async fn open(address: &Address, options: &Options) -> Result<Self> {
        let found = lookup_host((&*address.host, address.port)).await.map_err(broken)?;
        let mut found: Vec<_> =
            found.filter(|at| options.is_ipv4.is_none_or(|wanted| wanted == at.is_ipv4())).collect();
        // Or a dead address would cost every connection a time-out, which a transaction cannot afford.
        found.sort_by_cached_key(|at| options.failed.lock().peek(at).copied());
        let mut failure = Error::unavailable("the name has no address");
        for at in found {
            match Self::open_at(at, address, options).await {
                Err(error) if error.cause == Cause::Unavailable => failure = error,
                outcome => {
                    options.failed.lock().pop(&at);
                    return outcome;
                }
            }
            options.failed.lock().put(at, Instant::now());
        }
        Err(failure)
    }

    async fn open_at(at: SocketAddr, address: &Address, options: &Options) -> Result<Self> {
        let socket = dial(at, options).await.map_err(broken)?;
        let socket: Box<dyn Socket> = match &options.tls {
            Some(tls) => {
                let connected = timeout(options.request_timeout, tls.connect(&address.host, socket)).await;
                Box::new(connected.map_err(|elapsed| broken(elapsed.into()))??)
            }
            None => Box::new(socket),
        };
        let framer = Framer { client_id: options.client_id.clone(), versions: [].into(), correlation_id: 0 };
        let mut session =
            Self { socket, framer, abilities: Abilities::default(), renew_at: None, timeout: options.request_timeout };
        session.learn_versions().await?;
        if let Some(sasl) = &options.sasl {
            session.sign_in(sasl).await?;
        }
        Ok(session)
    }

    async fn exchange<T>(&mut self, framed: anyhow::Result<(Bytes, Decoder<T>)>) -> Result<T> {
        let (frame, decode) = framed.map_err(misfit)?;
        self.socket.write_all(&frame).await.map_err(broken)?;
        decode(read_reply(&mut self.socket, self.timeout, self.timeout).await.map_err(broken)?).map_err(misfit)
    }

    async fn learn_versions(&mut self) -> Result<()> {
        let request = ApiVersionsRequest::default()
            .with_client_software_name("ichido".into())
            .with_client_software_version(env!("CARGO_PKG_VERSION").into());
        let framed = self.framer.frame(&request, 3, |response| response);
        let told = self.exchange(framed).await?;
        check(told.error_code, "asking for its versions")?;
        self.framer.versions =
            told.api_keys.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect();
        let level = told.finalized_features.iter().find(|feature| feature.name.as_str() == "transaction.version");
        // Kafka does not tell a client its release. This version came with the same one as KAFKA-20734.
        let log_dirs = self.framer.versions.get(&(ApiKey::DescribeLogDirs as i16));
        self.abilities = Abilities {
            has_transactions_v2: level.is_some_and(|level| level.max_version_level >= 2),
            is_suspect_release: log_dirs.is_some_and(|versions| *versions.end() >= 5),
        };
        Ok(())
    }

    /// The broker's own message is left out of errors, since it may quote what it was sent.
    async fn authenticate(&mut self, message: String) -> Result<String> {
        let (request, sent) = (SaslAuthenticateRequest::default().with_auth_bytes(message.into()), Instant::now());
        let framed = self.framer.frame_newest(&request, 0..=2, |response| response);
        let answer = self.exchange(framed).await?;
        check(answer.error_code, SIGNING_IN)?;
        let lifetime = u64::try_from(answer.session_lifetime_ms).ok().filter(|ms| *ms > 0).map(Duration::from_millis);
        self.renew_at = lifetime.and_then(|lifetime| sent.checked_add(lifetime.mul_f64(0.8)));
        Ok(String::from_utf8_lossy(&answer.auth_bytes).into_owned())
    }

    async fn sign_in(&mut self, sasl: &Sasl) -> Result<()> {
        let request = SaslHandshakeRequest::default().with_mechanism(sasl.name.clone().into());
        let framed = self.framer.frame_newest(&request, 1..=1, |response| response);
        check(self.exchange(framed).await?.error_code, SIGNING_IN)?;
        let is_in = match &sasl.mechanism {
            Mechanism::Plain(message) => self.authenticate(message.clone()).await.map(|_| true)?,
            // A broker that refuses a token says why in place of an error.
            Mechanism::Bearer(bearer) => self.authenticate(bearer.message()?).await?.is_empty(),
            Mechanism::Scram(scram) => {
                let nonce = uuid::Uuid::new_v4().simple().to_string();
                let challenge = self.authenticate(format!("n,,{}", scram.first(&nonce))).await?;
                let (last, expected) = scram.last(&nonce, &challenge).map_err(|error| {
                    Error::new(Cause::Denied, format!("{SIGNING_IN}: the broker's SCRAM challenge is refused: {error}"))
                })?;
                self.authenticate(last).await?.split(',').next() == Some(&expected)
            }
        };
        if is_in { Ok(()) } else { check(ResponseError::SaslAuthenticationFailed.code(), SIGNING_IN) }
    }
}
