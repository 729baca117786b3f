//! Creating topics that keep what is written to them, and the internal topics' settings.

use std::collections::BTreeMap;
use std::time::Duration;

use super::link::Link;
use crate::kafka::{self, Cause, NewTopic, Position};
use crate::model::{Partition, TopicRef};
use crate::runtime;
use crate::runtime::Instant;

pub const CATALOG: &str = "catalog";
pub const MODULES: &str = "modules";
pub const SPANS: &str = "spans";
pub const RECEIPTS: &str = "receipts";
pub const STATUS: &str = "status";
pub const LOGS: &str = "logs";
pub const QUERIES: &str = "queries";
pub const EXAMPLES: &str = "examples";
pub const WATERMARKS: &str = "watermarks";

pub const MAX_MESSAGE_BYTES: usize = 8 << 20;
pub const A_DAY_MS: i64 = 86_400_000;

type Config = &'static [(&'static str, &'static str)];

pub const FOR_EVER: Config = &[("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
/// Only closed segments are compacted, so small ones keep a read from the start short.
pub const COMPACTED: Config =
    &[("cleanup.policy", "compact"), ("delete.retention.ms", "86400000"), ("segment.bytes", "67108864")];
/// Every host reads all of it as it starts.
const OFTEN_COMPACTED: Config = &[("cleanup.policy", "compact"), ("segment.ms", "600000")];
const BRIEF: Config = &[("cleanup.policy", "delete"), ("retention.ms", "600000"), ("segment.ms", "600000")];
const A_DAY: Config = &[
    ("cleanup.policy", "delete"),
    ("retention.ms", "86400000"),
    ("retention.bytes", "268435456"),
    ("segment.bytes", "67108864"),
    ("segment.ms", "3600000"),
];

/// A topic that is yet to be created.
#[derive(Clone)]
pub struct TopicPlan {
    pub name: String,
    pub partitions: i32,
    pub config: BTreeMap<String, String>,
}

impl TopicPlan {
    /// Whatever the broker's defaults, it keeps records for ever, as they were sent.
    pub fn new(name: &str, partitions: i32) -> Self {
        // A broker that compresses a batch anew checks its size again, and may refuse it then.
        let unaltered = [("message.timestamp.type", "CreateTime"), ("compression.type", "producer")];
        Self { name: name.to_owned(), partitions, config: BTreeMap::new() }.with(FOR_EVER).with(&unaltered)
    }

    pub fn with(mut self, settings: &[(&str, &str)]) -> Self {
        settings.iter().for_each(|(name, value)| self.set(name, value));
        self
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.config.insert(name.to_owned(), value.to_string());
    }
}

/// Creates those that are missing. A `Refused` error names a setting that would lose data.
pub fn ensure(link: &Link) -> kafka::Result<()> {
    let wanted = [
        (CATALOG, FOR_EVER),
        (MODULES, COMPACTED),
        (SPANS, COMPACTED),
        (WATERMARKS, OFTEN_COMPACTED),
        (STATUS, BRIEF),
        (QUERIES, BRIEF),
        (RECEIPTS, A_DAY),
        (LOGS, A_DAY),
        (EXAMPLES, A_DAY),
    ];
    let names = wanted.map(|(purpose, _)| link.namespace.topic(purpose));
    let found = link.admin.describe(&names)?;
    for (name, (_, config)) in names.iter().zip(wanted).filter(|(name, _)| !found.contains_key(*name)) {
        let mut plan = TopicPlan::new(name, 1).with(&[("segment.bytes", "67108864")]).with(config);
        plan.set("max.message.bytes", MAX_MESSAGE_BYTES);
        link.create_topic(&plan)?;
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
        return Err(kafka::Error::new(
            Cause::Refused,
            format!("the retention settings of the topic {name} let Kafka delete records that Ichido needs; {remedy}"),
        ));
    }
    Ok(())
}

impl Link {
    /// Also says whether this call created the topic.
    pub fn create_topic(&self, plan: &TopicPlan) -> kafka::Result<(TopicRef, bool)> {
        let created = self.offer(plan, false)?;
        Ok((self.await_leaders(&plan.name)?, created))
    }

    /// Fails as `create_topic` would, and creates nothing.
    pub fn validate_topic(&self, plan: &TopicPlan) -> kafka::Result<()> {
        self.offer(plan, true).map(drop)
    }

    fn offer(&self, plan: &TopicPlan, validate_only: bool) -> kafka::Result<bool> {
        let create = |replicas| {
            let in_sync = if replicas >= 3 { "2" } else { "1" };
            let mut config =
                BTreeMap::from([("min.insync.replicas", in_sync), ("unclean.leader.election.enable", "false")]);
            config.extend(plan.config.iter().map(|(name, value)| (&**name, &**value)));
            let (name, partitions) = (&plan.name, plan.partitions);
            self.admin.create_topic(&NewTopic { name, partitions, replicas, config, validate_only })
        };
        if let Some(replicas) = self.replication_factor {
            return create(replicas);
        }
        // Kafka does not list a broker that is down, but will place a replica on it. Going by the
        // list alone would leave a topic made during a rolling restart short for good.
        let running = self.admin.brokers()?.len().clamp(1, 3) as i32;
        for replicas in (running + 1..=3).rev() {
            match create(replicas) {
                Err(kafka::Error { cause: Cause::Refused, .. }) => {}
                outcome => return outcome,
            }
        }
        create(running)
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
                Err(error) if !matches!(error.cause, Cause::Denied | Cause::Unsafe) && Instant::now() < deadline => {
                    runtime::sleep(Duration::from_millis(25))
                }
                other => return other,
            }
        }
    }
}
