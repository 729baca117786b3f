//! The host's producer, with each record numbered as it is sent. The checks need that order across
//! partitions, where batches do not keep it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::whole::{BROKER, Broker};
use crate::kafka::{Generation, Producer, Result, TopicHandle};
use crate::model::{CommittedOffset, Header, OwnedRecord, Partition, Record};
use crate::protocol::BatchProducer;

const NUMBER: &str = "simulation.number";

pub struct NumberingProducer(pub BatchProducer);

fn numbered<T>(record: &Record, send: impl FnOnce(&Record) -> T) -> T {
    let (number, mut record) = (BROKER.with_borrow_mut(Broker::next_serial).to_be_bytes(), record.clone());
    record.headers.push(Header { name: NUMBER.into(), value: Some(&number) });
    send(&record)
}

pub fn take_number(record: &mut OwnedRecord) -> Option<u64> {
    let header = record.headers.pop_if(|header| header.name == NUMBER)?;
    Some(u64::from_be_bytes(header.value?.0.try_into().ok()?))
}

impl Producer for NumberingProducer {
    fn send(&mut self, topic: TopicHandle, partition: i32, record: &Record) -> Result<()> {
        numbered(record, |record| self.0.send(topic, partition, record))
    }

    fn send_tracked(&mut self, topic: TopicHandle, partition: i32, record: &Record) -> Result<()> {
        numbered(record, |record| self.0.send_tracked(topic, partition, record))
    }

    fn topic(&mut self, name: &str) -> TopicHandle {
        self.0.topic(name)
    }

    fn limit_unacknowledged(&mut self, bytes: usize) {
        self.0.limit_unacknowledged(bytes)
    }

    fn check_deliveries(&mut self) -> Result<()> {
        self.0.check_deliveries()
    }

    fn flush(&mut self) -> Result<BTreeMap<i32, Range<i64>>> {
        self.0.flush()
    }

    fn take_throttle(&mut self) -> Duration {
        self.0.take_throttle()
    }

    fn begin(&mut self) -> Result<()> {
        self.0.begin()
    }

    fn send_offsets(&mut self, offsets: &[(Partition, CommittedOffset)], generation: &Generation) -> Result<()> {
        self.0.send_offsets(offsets, generation)
    }

    fn commit(&mut self) -> Result<()> {
        self.0.commit()
    }

    fn has_stray_request(&self) -> bool {
        self.0.has_stray_request()
    }
}
