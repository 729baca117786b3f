//! Makes each kind of client from one set of settings: readers and producers on `protocol`, and the rest on librdkafka.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use crate::kafka::{Admin, Kafka, Member, Membership, Producer, ProducerOptions, Reader, Result};
use crate::librdkafka::{AdminClient, MemberClient, Settings, offsets_of_group};
use crate::model::{CommittedOffset, Partition};
use crate::protocol::batch::Compression;
use crate::protocol::{Address, BatchProducer, BatchReader, Brokers, Tuning};
use crate::runtime::Wakeup;
use crate::sockets::{Bearer, Given, Options, Sockets};

const DEFAULT_PORT: u16 = 9092;

#[derive(Clone)]
pub struct Clients {
    settings: Settings,
    brokers: Arc<Brokers>,
}

/// As librdkafka takes them: `[PROTOCOL://]HOST[:PORT]`, with an IPv6 address in brackets.
fn addresses(list: &str) -> anyhow::Result<Vec<Address>> {
    let parse = |item: &str| {
        let item = item.rsplit("://").next().unwrap_or(item).trim_end_matches('/');
        let with_port = item.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let (host, port) =
            with_port.map_or(Some((item, DEFAULT_PORT)), |(host, port)| Some((host, port.parse().ok()?)))?;
        let host = Some(host.trim_matches(['[', ']'])).filter(|host| !host.is_empty()).unwrap_or("localhost");
        Some(Address { host: host.to_owned(), port })
    };
    let parsed: Option<Vec<_>> = list.split([',', ' ']).filter(|item| !item.is_empty()).map(parse).collect();
    parsed.filter(|list| !list.is_empty()).context("--brokers takes HOST:PORT,HOST:PORT")
}

fn tuning(given: &Given, brokers_have_fix: bool) -> anyhow::Result<Tuning> {
    let (usual, codec) = (Tuning::default(), given.word(&["compression.type", "compression.codec"]));
    Ok(Tuning {
        compression: Compression::ALL.into_iter().find(|known| Some(format!("{known:?}").to_lowercase()) == codec),
        compression_level: given.number("compression.level")?.filter(|level| *level >= 0),
        rack: given.text("client.rack").unwrap_or_default().to_owned(),
        fetch_max_bytes: given.number("fetch.max.bytes")?.unwrap_or(usual.fetch_max_bytes),
        fetch_wait: given.millis("fetch.wait.max.ms")?.unwrap_or(usual.fetch_wait),
        leaders_refresh: (given.number("topic.metadata.refresh.interval.ms")?.filter(|ms: &i64| *ms > 0))
            .map_or(usual.leaders_refresh, |ms| Duration::from_millis(ms as u64)),
        read_ahead_bytes: given
            .number("queued.max.messages.kbytes")?
            .map_or(usual.read_ahead_bytes, |kib: usize| kib << 10),
        read_ahead_records: given.number("queued.min.messages")?.unwrap_or(usual.read_ahead_records),
        brokers_have_fix,
        ..usual
    })
}

impl Clients {
    /// `brokers_have_fix` is the operator's word about KAFKA-20734.
    pub fn new(brokers: &str, mut user: Vec<(String, String)>, brokers_have_fix: bool) -> anyhow::Result<Self> {
        let sign_in = crate::sign_in::take_from(&mut user, brokers)?;
        Options::check_names(&Given(&user))?;
        let settings = Settings::new(brokers, user, sign_in)?;
        let (all, tokens) = (settings.all(), settings.tokens());
        let bearer =
            tokens.map(|tokens| Bearer { extensions: tokens.extensions(), token: Box::new(move || tokens.current()) });
        let sockets = Sockets::start(Options::new(&Given(&all), bearer)?)?;
        let brokers = Brokers::new(Box::new(sockets), addresses(brokers)?, tuning(&Given(&all), brokers_have_fix)?);
        Ok(Self { settings, brokers })
    }

    /// As the coordinators have come to accept it.
    pub fn session_timeout(&self) -> Duration {
        self.settings.session_timeout()
    }
}

impl Kafka for Clients {
    fn bootstrap(&self) -> &str {
        self.settings.brokers()
    }

    fn check_release(&self) -> Result<()> {
        self.brokers.ask_release()
    }

    fn admin(&self) -> Result<Box<dyn Admin>> {
        Ok(Box::new(AdminClient::new(&self.settings)?))
    }

    fn reader(&self, wakeup: &Arc<Wakeup>) -> Box<dyn Reader> {
        Box::new(BatchReader::new(&self.brokers, wakeup))
    }

    fn join(&self, membership: &Membership, wakeup: &Arc<Wakeup>) -> Result<Box<dyn Member>> {
        Ok(Box::new(MemberClient::join(&self.settings, membership, wakeup)?))
    }

    fn producer(&self, options: &ProducerOptions) -> Result<Box<dyn Producer>> {
        Ok(Box::new(BatchProducer::new(&self.brokers, options)?))
    }

    fn group_offsets(&self, group: &str, partitions: &[Partition]) -> Result<BTreeMap<Partition, CommittedOffset>> {
        offsets_of_group(&self.settings, group, partitions)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::process::Stdio;

    use super::*;
    use crate::contract;
    use crate::local_kafka::{DEFAULT_VERSION, Node};

    #[test]
    fn brokers_are_listed_as_librdkafka_takes_them() {
        let parsed = addresses("a:1, SSL://b, [::1]:2,::2,:3").unwrap();
        let expected = [("a", 1), ("b", 9092), ("::1", 2), ("::2", 9092), ("localhost", 3)];
        assert_eq!(parsed, expected.map(|(host, port)| Address::new(host, port)));
        assert!(addresses("a:port").is_err());
    }

    #[test]
    fn a_setting_for_tls_or_sasl_is_honoured_or_refused_by_name() {
        let refusal = |name: &str, value: &str| {
            let settings = vec![("security.protocol".into(), "ssl".into()), (name.into(), value.into())];
            format!("{:#}", Clients::new("localhost:1", settings, false).err().expect("refused"))
        };
        for name in ["ssl.engine.id", "ssl.providers", "sasl.kerberos.principal", "ssl.ca.location", "ssl.key.pem"] {
            assert!(refusal(name, "hunter2").contains(name), "{name}");
        }
        assert!(!refusal("ssl.key.pem", "hunter2").contains("hunter2"));
    }

    #[test]
    fn real_kafka_keeps_the_contract() {
        let dir = tempfile::tempdir().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let node = Node {
            dir: dir.path().into(),
            version: DEFAULT_VERSION.into(),
            id: 1,
            port,
            controller_port: None,
            voters: None,
            heap: "512m".into(),
            overrides: Vec::new(),
        };
        let clients = Clients::new(&format!("127.0.0.1:{port}"), Vec::new(), false).unwrap();
        let mut broker = node.prepare().unwrap().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let is_kept = crate::runtime::survive(|| contract::check(&clients));
        broker.kill().and_then(|()| broker.wait()).unwrap();
        assert!(is_kept);
    }
}
