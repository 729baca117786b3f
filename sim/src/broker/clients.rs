//! Makes the model's clients.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::admin::ModelAdmin;
use super::connection::ModelNetwork;
use super::member::{ModelMember, fetch_offsets};
use super::producer::NumberingProducer;
use super::whole::NODES;
use crate::kafka::{Admin, Kafka, Member, Membership, Producer, ProducerOptions, Reader, Result};
use crate::model::{CommittedOffset, Partition};
use crate::protocol::batch::Compression;
use crate::protocol::{Address, BatchProducer, BatchReader, Brokers, Tuning};
use crate::runtime::{self, Wakeup};

pub struct ModelKafka(Arc<Brokers>);

impl ModelKafka {
    /// Its connections meet this host's faults. Its limits may be tiny, so that a few records fill them.
    pub fn new(host: runtime::HostId) -> Self {
        let tuning = Tuning {
            compression: Some(Compression::None),
            batch_bytes: 200 << fastrand::u8(..10),
            read_ahead_bytes: 4000 << fastrand::u8(..10),
            rack: if fastrand::u8(..4) == 0 { "rack".into() } else { String::new() },
            ..Tuning::default()
        };
        Self(Brokers::new(Box::new(ModelNetwork(host)), vec![Address::new("", NODES[0])], tuning))
    }
}

impl Kafka for ModelKafka {
    fn bootstrap(&self) -> &str {
        "model"
    }

    fn check_release(&self) -> Result<()> {
        self.0.ask_release()
    }

    fn admin(&self) -> Result<Box<dyn Admin>> {
        Ok(Box::new(ModelAdmin))
    }

    fn reader(&self, wakeup: &Arc<Wakeup>) -> Box<dyn Reader> {
        Box::new(BatchReader::new(&self.0, wakeup))
    }

    fn join(&self, membership: &Membership, wakeup: &Arc<Wakeup>) -> Result<Box<dyn Member>> {
        Ok(Box::new(ModelMember::join(membership, wakeup)))
    }

    fn producer(&self, options: &ProducerOptions) -> Result<Box<dyn Producer>> {
        Ok(Box::new(NumberingProducer(BatchProducer::new(&self.0, options)?)))
    }

    fn group_offsets(&self, group: &str, partitions: &[Partition]) -> Result<BTreeMap<Partition, CommittedOffset>> {
        fetch_offsets(group, partitions, Duration::from_secs(10))
    }
}
