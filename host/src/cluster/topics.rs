//! The internal topics and their settings.

use std::time::{Duration, Instant};

use super::Link;
use crate::catalog::TopicRef;
use crate::kafka::{self, Cause, Error, NewTopic, Partition, Position};

pub const CATALOG: &str = "catalog";
pub const MODULES: &str = "modules";
pub const SPANS: &str = "spans";
pub const RECEIPTS: &str = "receipts";
pub const STATUS: &str = "status";
pub const LOGS: &str = "logs";
pub const QUERIES: &str = "queries";

pub const MAX_MESSAGE_BYTES: usize = 8 << 20;

type Config = &'static [(&'static str, &'static str)];

const FOR_EVER: Config = &[("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
const COMPACTED: Config = &[("cleanup.policy", "compact")];
const BRIEF: Config = &[("cleanup.policy", "delete"), ("retention.ms", "600000"), ("segment.ms", "600000")];
const A_DAY: Config = &[
    ("cleanup.policy", "delete"),
    ("retention.ms", "86400000"),
    ("retention.bytes", "268435456"),
    ("segment.bytes", "67108864"),
];

/// Creates those that are missing. A `Refused` error names a setting that would lose data.
pub fn ensure(link: &Link) -> kafka::Result<()> {
    let wanted = [
        (CATALOG, FOR_EVER),
        (MODULES, COMPACTED),
        (SPANS, COMPACTED),
        (STATUS, BRIEF),
        (QUERIES, BRIEF),
        (RECEIPTS, A_DAY),
        (LOGS, A_DAY),
    ];
    let names = wanted.map(|(purpose, _)| link.namespace.topic(purpose));
    let found = link.admin.describe(&names)?;
    let max_bytes = MAX_MESSAGE_BYTES.to_string();
    for (name, (_, config)) in names.iter().zip(wanted).filter(|(name, _)| !found.contains_key(*name)) {
        link.create_own_topic(name, 1, &[config, &[("max.message.bytes", &max_bytes)]].concat())?;
    }
    for purpose in [CATALOG, MODULES, SPANS] {
        let name = link.namespace.topic(purpose);
        let config = link.admin.config(&name)?;
        let remedy = match purpose {
            CATALOG if config.compacted() || config.expires() => {
                "set cleanup.policy=delete, retention.ms=-1 and retention.bytes=-1"
            }
            _ if config.expires() => "set cleanup.policy=compact",
            _ => continue,
        };
        return Err(Error::new(
            Cause::Refused,
            format!("the retention settings of the topic {name} let Kafka delete records that Ichido needs; {remedy}"),
        ));
    }
    Ok(())
}

impl Link {
    fn create_own_topic(&self, name: &str, partitions: i32, config: &[(&str, &str)]) -> kafka::Result<TopicRef> {
        let create = |replicas| {
            let in_sync = if replicas >= 3 { "2" } else { "1" };
            let config =
                &[config, &[("min.insync.replicas", in_sync), ("unclean.leader.election.enable", "false")]].concat();
            Ok(self.create_topic(&NewTopic { name, partitions, replicas: Some(replicas), config })?.0)
        };
        if let Some(replicas) = self.replication_factor {
            return create(replicas);
        }
        // Kafka does not list a broker that is down, but will place a replica on it. Going by the
        // list alone would leave a topic made during a rolling restart short for good.
        let running = self.admin.brokers()?.len().clamp(1, 3) as i32;
        for replicas in (running + 1..=3).rev() {
            match create(replicas) {
                Err(Error { cause: Cause::Refused, .. }) => {}
                outcome => return outcome,
            }
        }
        create(running)
    }

    pub fn create_changelog(&self, name: &str, partitions: i32) -> kafka::Result<TopicRef> {
        // Only closed segments are compacted, so small ones keep a restore short.
        self.create_own_topic(name, partitions, &[("cleanup.policy", "compact"), ("segment.bytes", "67108864")])
    }

    /// Also says whether this call created the topic.
    pub fn create_topic(&self, topic: &NewTopic) -> kafka::Result<(TopicRef, bool)> {
        let created = self.admin.create_topic(topic)?;
        Ok((self.await_leaders(topic.name)?, created))
    }

    /// A topic that has just been created cannot be used at once.
    pub fn await_leaders(&self, name: &str) -> kafka::Result<TopicRef> {
        let deadline = Instant::now() + Duration::from_secs(15);
        loop {
            let ready = self.admin.describe_one(name).and_then(|info| {
                self.admin.offsets(&Partition::all(name, info.partitions).collect::<Vec<_>>(), Position::TrueEnd)?;
                Ok(TopicRef { name: name.to_owned(), id: info.id, partitions: info.partitions })
            });
            match ready {
                Err(error) if error.cause != Cause::Denied && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(25))
                }
                other => return other,
            }
        }
    }
}
