//! The cluster as a whole: its topics, groups and transactions.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::time::Duration;

use kafka_protocol::messages::EndTxnRequest;

use super::group::Group;
use super::log::{Log, Stored};
use super::network::deliver_late;
use super::transactions::Transactional;
use crate::kafka::{Cause, Error, Result, TopicConfig};
use crate::model::Partition;
use crate::{faults, runtime};

/// Each is also its port.
pub const NODES: [i32; 3] = [1, 2, 3];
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
    /// Each is delivered, with its version, once its id has next written records. By chance it would seldom be.
    pub stray_commits: Vec<(EndTxnRequest, i16)>,
    pub serial: u64,
    pub has_transactions_v2: bool,
    /// One broker coordinates all groups and transactions.
    coordinator_moves: usize,
}

thread_local! {
    pub static BROKER: RefCell<Broker> = RefCell::default();
}

/// Starts the coordinators' timers.
pub fn start(has_transactions_v2: bool) {
    BROKER.with_borrow_mut(|broker| broker.has_transactions_v2 = has_transactions_v2);
    tick();
}

fn tick() {
    BROKER.with_borrow_mut(|broker| {
        let partition_count = |name: &str| broker.topics.get(name).map_or(0, |topic| topic.logs.len());
        broker.groups.values_mut().for_each(|group| group.tick(partition_count));
        broker.abort_expired_transactions();
    });
    runtime::after(TICK, tick);
}

impl Broker {
    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn coordinator(&self) -> i32 {
        NODES[self.coordinator_moves % NODES.len()]
    }

    /// About half of the partitions, and perhaps the coordinator.
    pub fn move_leaders(&mut self) {
        let logs = self.topics.values_mut().flat_map(|topic| &mut topic.logs);
        logs.filter(|_| fastrand::bool()).for_each(|log| log.elect(log.end()));
        self.coordinator_moves += fastrand::usize(..2);
    }

    pub fn create_topic(&mut self, name: &str, partitions: i32, config: TopicConfig) -> bool {
        let topic = Topic { id: runtime::new_id(), config, logs: (0..partitions).map(|_| Log::new()).collect() };
        !self.topics.contains_key(name) && self.topics.insert(name.to_owned(), topic).is_none()
    }

    /// The groups that read it rebalance once their clients have refreshed their metadata.
    pub fn grow_topic(&mut self, name: &str, partitions: i32) {
        self.topics.get_mut(name).expect("the topic exists").logs.resize_with(partitions as usize, Log::new);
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
            (stored.sent, record.timestamp, record.key, record.value).hash(&mut hasher);
        }
        hasher.finish()
    }
}
