//! Makes the model's clients.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::admin::ModelAdmin;
use super::member::{ModelMember, fetch_offsets};
use super::producer::ModelProducer;
use super::reader::ModelReader;
use crate::kafka::{Admin, Kafka, Member, Membership, Producer, ProducerOptions, Reader, Reading, Result};
use crate::model::{CommittedOffset, Partition};
use crate::runtime::Wakeup;

pub struct ModelKafka;

impl Kafka for ModelKafka {
    fn bootstrap(&self) -> &str {
        "model"
    }

    fn admin(&self) -> Result<Box<dyn Admin>> {
        Ok(Box::new(ModelAdmin))
    }

    fn reader(&self, _: Reading, wakeup: &Arc<Wakeup>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(ModelReader::new(wakeup)))
    }

    fn join(&self, membership: &Membership, wakeup: &Arc<Wakeup>) -> Result<Box<dyn Member>> {
        Ok(Box::new(ModelMember::join(membership, wakeup)))
    }

    fn producer(&self, options: &ProducerOptions) -> Result<Box<dyn Producer>> {
        Ok(Box::new(ModelProducer::new(options.transactional_id)?))
    }

    fn group_offsets(&self, group: &str, partitions: &[Partition]) -> Result<BTreeMap<Partition, CommittedOffset>> {
        fetch_offsets(group, partitions, Duration::from_secs(10))
    }
}
