//! The cluster as a whole: its topics, groups and transactions.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::time::Duration;

use super::group::Group;
use super::log::{Log, Stored};
use super::network::deliver_late;
use super::transactions::Transactional;
use crate::kafka::{Cause, Error, Result, TopicConfig};
use crate::model::Partition;
use crate::{faults, runtime};

const TICK: Duration = Duration::from_millis(200);

pub struct Topic {
    pub id: String,
    pub config: TopicConfig,
    pub logs: Vec<Log>,
}

#[derive(Default)]
pub struct Broker {
    pub topics: BTreeMap<String, Topic>,
    pub groups: BTreeMap<String, Group>,
    pub transactional_ids: BTreeMap<String, Transactional>,
    pub serial: u64,
}

thread_local! {
    pub static BROKER: RefCell<Broker> = RefCell::default();
}

/// Starts the coordinators' timers.
pub fn start() {
    BROKER.with_borrow_mut(|broker| {
        let partition_count = |name: &str| broker.topics.get(name).map_or(0, |topic| topic.logs.len());
        broker.groups.values_mut().for_each(|group| group.tick(partition_count));
        broker.abort_expired_transactions();
    });
    runtime::after(TICK, start);
}

impl Broker {
    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn create_topic(&mut self, name: &str, partitions: i32, config: TopicConfig) -> bool {
        let topic = Topic { id: runtime::new_id(), config, logs: (0..partitions).map(|_| Log::default()).collect() };
        !self.topics.contains_key(name) && self.topics.insert(name.to_owned(), topic).is_none()
    }

    /// The groups that read it rebalance once their clients have refreshed their metadata.
    pub fn grow_topic(&mut self, name: &str, partitions: i32) {
        self.topics.get_mut(name).expect("the topic exists").logs.resize_with(partitions as usize, Log::default);
        let name = name.to_owned();
        deliver_late(faults::some_time(200, 10_000), move |broker| {
            let reads_it = |group: &&mut Group| group.seats.values().any(|seat| seat.topics.contains(&name));
            broker.groups.values_mut().filter(reads_it).for_each(Group::rebalance);
        });
    }

    pub fn log(&mut self, partition: &Partition) -> Result<&mut Log> {
        let log = self.topics.get_mut(&partition.topic).and_then(|topic| topic.logs.get_mut(partition.number as usize));
        log.ok_or_else(|| Error::new(Cause::Missing, format!("{partition} does not exist")))
    }

    /// By partition, with what has since been compacted or deleted.
    pub fn committed(&self, topic: &str) -> Vec<Vec<Rc<Stored>>> {
        let logs = self.topics.get(topic).into_iter().flat_map(|topic| &topic.logs);
        logs.map(|log| log.ever_committed_from(0).cloned().collect()).collect()
    }

    pub fn compact(&mut self) {
        let compacted = self.topics.values_mut().filter(|topic| topic.config.compacted());
        compacted.flat_map(|topic| &mut topic.logs).for_each(Log::compact);
    }

    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for stored in self.topics.keys().flat_map(|topic| self.committed(topic)).flatten() {
            let record = stored.record.borrow();
            (stored.arrival, record.timestamp, record.key, record.value).hash(&mut hasher);
        }
        hasher.finish()
    }
}
