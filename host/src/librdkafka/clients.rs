//! Makes each kind of client from one set of settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::admin::AdminClient;
use super::member::{MemberClient, offsets_of_group};
use super::producer::ProducerClient;
use super::reader::ReaderClient;
use super::settings::Settings;
use crate::kafka::{Admin, Kafka, Member, Membership, Producer, ProducerOptions, Reader, Reading, Result};
use crate::model::{CommittedOffset, Partition};
use crate::runtime::Wakeup;

impl Kafka for Settings {
    fn bootstrap(&self) -> &str {
        self.brokers()
    }

    fn admin(&self) -> Result<Box<dyn Admin>> {
        Ok(Box::new(AdminClient::new(self)?))
    }

    fn reader(&self, reading: Reading, wakeup: &Arc<Wakeup>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(ReaderClient::new(self, reading, wakeup)?))
    }

    fn join(&self, membership: &Membership, wakeup: &Arc<Wakeup>) -> Result<Box<dyn Member>> {
        Ok(Box::new(MemberClient::join(self, membership, wakeup)?))
    }

    fn producer(&self, options: &ProducerOptions) -> Result<Box<dyn Producer>> {
        Ok(Box::new(ProducerClient::new(self, options)?))
    }

    fn group_offsets(&self, group: &str, partitions: &[Partition]) -> Result<BTreeMap<Partition, CommittedOffset>> {
        offsets_of_group(self, group, partitions)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::process::Stdio;

    use super::*;
    use crate::librdkafka::contract;
    use crate::local_kafka::{DEFAULT_VERSION, Node};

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
        let settings = Settings::new(&format!("127.0.0.1:{port}"), Vec::new()).unwrap();
        let mut broker = node.prepare().unwrap().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let is_kept = crate::runtime::survive(|| contract::check(&settings));
        broker.kill().and_then(|()| broker.wait()).unwrap();
        assert!(is_kept);
    }
}
