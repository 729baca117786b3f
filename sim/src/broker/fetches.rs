//! A broker's answers to Metadata and Fetch.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::{
    AbortedTransaction, EpochEndOffset, FetchableTopicResponse, PartitionData,
};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{FetchRequest, FetchResponse, MetadataRequest, MetadataResponse};
use uuid::Uuid;

use super::log::{Log, Waiter};
use super::whole::{Broker, NODES, Topic};
use crate::{faults, runtime};

fn wire_id(topic: &Topic) -> Uuid {
    Uuid::from_u128(u128::from_str_radix(&topic.id, 16).expect("ids are hexadecimal"))
}

impl Broker {
    pub fn metadata(&self, request: &MetadataRequest) -> MetadataResponse {
        let is_stale = faults::strikes(1.0);
        if is_stale {
            faults::count("a broker names the last leaders");
        }
        let describe = |(number, log): (i32, &Log)| {
            let (leader, epoch) = if is_stale { log.last_leader } else { log.leader };
            MetadataResponsePartition::default()
                .with_partition_index(number)
                .with_leader_id(leader.into())
                .with_leader_epoch(epoch)
        };
        let topics = request.topics.iter().flatten().map(|asked| {
            let told = MetadataResponseTopic::default().with_name(asked.name.clone());
            match asked.name.as_ref().and_then(|name| self.topics.get(name.as_str())) {
                Some(topic) => {
                    told.with_topic_id(wire_id(topic)).with_partitions((0..).zip(&topic.logs).map(describe).collect())
                }
                None => told.with_error_code(UnknownTopicOrPartition.code()),
            }
        });
        let brokers = NODES.map(|node| MetadataResponseBroker::default().with_node_id(node.into()).with_port(node));
        MetadataResponse::default().with_brokers(brokers.into()).with_topics(topics.collect())
    }

    /// The first node follows every partition that it does not lead.
    fn fetched_log(
        &mut self,
        node: i32,
        topic: &FetchTopic,
        asked: &FetchPartition,
    ) -> Result<&mut Log, ResponseError> {
        let found = self.topics.get_mut(topic.topic.as_str()).filter(|found| wire_id(found) == topic.topic_id);
        let log = found.ok_or(UnknownTopicId)?.logs.get_mut(asked.partition as usize).ok_or(UnknownTopicOrPartition)?;
        if asked.current_leader_epoch < log.leader.1 {
            Err(FencedLeaderEpoch)
        } else if runtime::elapsed() < log.unreachable_until || ![log.leader.0, NODES[0]].contains(&node) {
            Err(NotLeaderOrFollower)
        } else {
            Ok(log)
        }
    }

    /// Whether the fetch has nothing to tell yet. If so, `waiter` is called when it may.
    pub fn watch(&mut self, node: i32, request: &FetchRequest, waiter: &Waiter) -> bool {
        request.topics.iter().all(|topic| {
            topic.partitions.iter().all(|asked| {
                self.fetched_log(node, topic, asked).is_ok_and(|log| {
                    log.watch(waiter);
                    (log.stable_end().max(log.start)..=log.end()).contains(&asked.fetch_offset)
                        && log.divergence(asked.last_fetched_epoch, asked.fetch_offset).is_none()
                })
            })
        })
    }

    pub fn fetch(&mut self, node: i32, request: &FetchRequest) -> FetchResponse {
        if faults::strikes(0.1) {
            faults::count("a fetch is throttled, and empty");
            return FetchResponse::default().with_throttle_time_ms(fastrand::i32(1..500));
        }
        let mut is_first = true;
        let mut answer = |topic: &FetchTopic| {
            let partitions = topic.partitions.iter().map(|asked| {
                let log = self.fetched_log(node, topic, asked);
                let told = log.and_then(|log| read(log, node, !request.rack_id.is_empty(), asked, &mut is_first));
                told.unwrap_or_else(|code| PartitionData::default().with_error_code(code.code()))
                    .with_partition_index(asked.partition)
            });
            FetchableTopicResponse::default().with_topic_id(topic.topic_id).with_partitions(partitions.collect())
        };
        FetchResponse::default().with_responses(request.topics.iter().map(&mut answer).collect())
    }
}

fn read(
    log: &Log,
    node: i32,
    has_rack: bool,
    asked: &FetchPartition,
    is_first: &mut bool,
) -> Result<PartitionData, ResponseError> {
    let told = PartitionData::default().with_high_watermark(log.end()).with_last_stable_offset(log.stable_end());
    let is_in_range = (log.start..=log.end()).contains(&asked.fetch_offset);
    if node != log.leader.0 && faults::strikes(1.0) {
        faults::count("a follower denies an offset");
        return Err(OffsetOutOfRange);
    } else if has_rack && node == log.leader.0 && node != NODES[0] && is_in_range {
        // As a real leader does, before it has looked at the epoch.
        return Ok(told.with_preferred_read_replica(NODES[0].into()));
    } else if let Some(end) = log.divergence(asked.last_fetched_epoch, asked.fetch_offset) {
        return Ok(told.with_diverging_epoch(EpochEndOffset::default().with_end_offset(end)));
    } else if !is_in_range {
        return Err(OffsetOutOfRange);
    }
    let (mut bytes, mut end) = (Vec::new(), asked.fetch_offset);
    let most = fastrand::usize(..asked.partition_max_bytes as usize);
    // A batch may begin before the offset. Only a reply's first is sure to come whole.
    for (batch, next) in log.batches_from(asked.fetch_offset) {
        bytes.extend(batch);
        end = next;
        if std::mem::take(is_first) && bytes.len() > most {
            break;
        } else if bytes.len() > most {
            bytes.truncate(most);
            break;
        }
    }
    let mut aborted: Vec<_> = log
        .aborted_within(asked.fetch_offset..end)
        .map(|(first, producer)| {
            AbortedTransaction::default().with_first_offset(first).with_producer_id(producer.into())
        })
        .collect();
    fastrand::shuffle(&mut aborted);
    Ok(told.with_records(Some(bytes.into())).with_aborted_transactions(Some(aborted)))
}
