//! The admin client.

use std::collections::{BTreeMap, BTreeSet};

use super::network::request;
use crate::kafka::{Admin, Cause, Error, ListedOffset, NewTopic, Position, Result, Survey, TopicConfig};
use crate::model::{Partition, TopicInfo};
use crate::runtime;

/// Most of a host's requests are these probes.
const WEIGHT: f64 = 0.4;

pub struct ModelAdmin;

impl Admin for ModelAdmin {
    fn brokers(&self) -> Result<Vec<i32>> {
        request(WEIGHT, |_| Ok(vec![1, 2, 3]))
    }

    fn topics(&self) -> Result<BTreeMap<String, i32>> {
        request(WEIGHT, |broker| {
            Ok(broker.topics.iter().map(|(name, topic)| (name.clone(), topic.logs.len() as i32)).collect())
        })
    }

    fn survey(&self, names: &BTreeSet<String>) -> Result<Survey> {
        let names = names.clone();
        request(WEIGHT, |broker| {
            let describe = |name| {
                let topic = broker.topics.get(&name)?;
                Some((name, TopicInfo { id: topic.id.clone(), partitions: topic.logs.len() as i32 }))
            };
            let topics = names.into_iter().filter_map(describe).collect();
            Ok(Survey { led: [(1, Partition::of_topics(&topics))].into(), topics, gap: None })
        })
    }

    fn config(&self, topic: &str) -> Result<TopicConfig> {
        let name = topic.to_owned();
        request(WEIGHT, move |broker| {
            let config = broker.topics.get(&name).map(|topic| topic.config.clone());
            config.ok_or_else(|| Error::new(Cause::Missing, format!("the topic {name} does not exist")))
        })
    }

    fn list_offsets(&self, partitions: &[Partition], position: Position) -> Result<Vec<ListedOffset>> {
        let partitions = partitions.to_vec();
        request(WEIGHT, move |broker| {
            let list = |partition| {
                let log = broker.log(&partition)?;
                if runtime::elapsed() < log.unreachable_until {
                    return Err(Error::unavailable(format!("the leader of {partition} does not answer")));
                }
                let offset = match position {
                    Position::Earliest => Some(log.start),
                    Position::StableEnd => Some(log.stable_end()),
                    Position::TrueEnd => Some(log.end()),
                    Position::Time(ms) => log
                        .committed_from(0)
                        .find(|stored| stored.record.timestamp >= Some(ms))
                        .and_then(|stored| stored.record.offset),
                };
                Ok(offset.map(|offset| (partition, offset)))
            };
            Ok(partitions.into_iter().map(list).collect())
        })
    }

    fn create_topic(&self, topic: &NewTopic) -> Result<bool> {
        let (name, partitions, validate_only) = (topic.name.to_owned(), topic.partitions, topic.validate_only);
        let config = TopicConfig(topic.config.iter().map(|(&name, &value)| (name.into(), value.into())).collect());
        request(WEIGHT, move |broker| Ok(validate_only || broker.create_topic(&name, partitions, config)))
    }

    fn delete_topic(&self, topic: &str) -> Result<()> {
        let name = topic.to_owned();
        request(WEIGHT, move |broker| {
            broker.topics.remove(&name);
            Ok(())
        })
    }

    fn delete_records(&self, before: &BTreeMap<Partition, i64>) -> Result<()> {
        let before = before.clone();
        request(WEIGHT, move |broker| {
            for (partition, offset) in before {
                let log = broker.log(&partition)?;
                if offset > log.end() {
                    return Err(Error::unavailable(format!("{partition} does not reach offset {offset}")));
                }
                log.start = log.start.max(offset);
            }
            Ok(())
        })
    }

    fn delete_group(&self, group: &str) -> Result<()> {
        let name = group.to_owned();
        request(WEIGHT, move |broker| {
            if broker.groups.get(&name).is_some_and(|group| !group.seats.is_empty()) {
                return Err(Error::unavailable("the group is not empty"));
            }
            broker.groups.remove(&name);
            Ok(())
        })
    }
}
