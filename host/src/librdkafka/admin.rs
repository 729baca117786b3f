//! Brokers, topics and their settings.
//!
//! No request here may be left to librdkafka to route to a group's coordinator. If one times out
//! before the coordinator is found, librdkafka later uses freed memory; and it dereferences null
//! when a broker answers ListConsumerGroupOffsets with NOT_COORDINATOR.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr::null_mut;
use std::time::Duration;

use rdkafka_sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
use rdkafka_sys::rd_kafka_admin_op_t::{self as Operation, *};
use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::client::Client;
use super::error::{check, detailed_error, read_error};
use super::ffi::{MESSAGE_ROOM, Owned, c_string, items, millis, slice, text};
use super::log_offsets::request_offsets;
use super::partition_list::{PartitionList, read_list};
use super::settings::Settings;
use crate::kafka::{Admin, Cause, Error, ListedOffset, NewTopic, Position, Result, Survey, TopicConfig};
use crate::model::{Partition, TopicInfo};

const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// What Kafka allows one that reaches into tiered storage.
const TIME_SEARCH_TIMEOUT: Duration = Duration::from_secs(30);
const WRITE_TIMEOUT: Duration = Duration::from_secs(15);
const NO_TOPIC_IDS: &str = "these brokers give no topic ids, so a re-created topic would pass for the old one, and \
    transforms would share their local state. Ichido needs Apache Kafka 2.8 or later, or Redpanda 25.2 or later";

pub struct AdminClient {
    client: Client,
}

type Reply = Owned<sys::rd_kafka_event_t>;

// SAFETY, for the blocks below: requests are built from owned objects that outlive the call, which
// copies them, and results are read while their `Reply` is alive.
impl AdminClient {
    pub fn new(settings: &Settings) -> Result<Self> {
        let conf = settings.conf(&[], &[])?;
        Ok(Self { client: Client::new(sys::rd_kafka_type_t::RD_KAFKA_PRODUCER, conf)? })
    }

    fn request(
        &self,
        operation: Operation,
        doing: &str,
        send: impl FnOnce(*mut sys::rd_kafka_t, *mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
    ) -> Result<Reply> {
        let writes = matches!(operation, RD_KAFKA_ADMIN_OP_CREATETOPICS | RD_KAFKA_ADMIN_OP_DELETETOPICS);
        self.request_within(if writes { WRITE_TIMEOUT } else { READ_TIMEOUT }, operation, doing, send)
    }

    fn request_within(
        &self,
        timeout: Duration,
        operation: Operation,
        doing: &str,
        send: impl FnOnce(*mut sys::rd_kafka_t, *mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
    ) -> Result<Reply> {
        let (handle, queue) = (self.client.handle, self.client.new_queue());
        let mut message = [0; MESSAGE_ROOM];
        self.client.serve(Duration::ZERO);
        unsafe {
            let options =
                Owned::new(sys::rd_kafka_AdminOptions_new(handle, operation), sys::rd_kafka_AdminOptions_destroy);
            sys::rd_kafka_AdminOptions_set_request_timeout(
                options.pointer,
                millis(timeout),
                message.as_mut_ptr(),
                MESSAGE_ROOM,
            );
            send(handle, options.pointer, queue.pointer);
            let reply = sys::rd_kafka_queue_poll(queue.pointer, millis(timeout + Duration::from_secs(1)));
            let reply = Owned::new(reply, sys::rd_kafka_event_destroy);
            let error = if reply.pointer.is_null() {
                Error::unavailable(format!("{doing}: Kafka did not answer"))
            } else {
                match sys::rd_kafka_event_error(reply.pointer) {
                    Code::RD_KAFKA_RESP_ERR_NO_ERROR => return Ok(reply),
                    code => detailed_error(code, doing, &text(sys::rd_kafka_event_error_string(reply.pointer))),
                }
            };
            // These requests go to one broker, named in the last metadata; it may have died.
            let _ = self.metadata(false, Duration::from_millis(200));
            Err(self.client.explain(error))
        }
    }

    /// The brokers' ids, and the topics' partition counts.
    fn metadata(&self, all_topics: bool, timeout: Duration) -> Result<(Vec<i32>, BTreeMap<String, i32>)> {
        self.client.signals().check_token()?;
        let mut metadata = std::ptr::null();
        unsafe {
            let code = sys::rd_kafka_metadata(
                self.client.handle,
                all_topics.into(),
                null_mut(),
                &mut metadata,
                millis(timeout),
            );
            check(code, "reaching Kafka").map_err(|error| self.client.explain(error))?;
            let topics = slice((*metadata).topics, (*metadata).topic_cnt as usize).unwrap_or_default();
            let topics = topics.iter().map(|topic| (text(topic.topic), topic.partition_cnt)).collect();
            let brokers = slice((*metadata).brokers, (*metadata).broker_cnt as usize).unwrap_or_default();
            let brokers = brokers.iter().map(|broker| broker.id).collect();
            sys::rd_kafka_metadata_destroy(metadata);
            Ok((brokers, topics))
        }
    }
}

impl Admin for AdminClient {
    fn list_offsets(&self, partitions: &[Partition], position: Position) -> Result<Vec<ListedOffset>> {
        let timeout = if matches!(position, Position::Time(_)) { TIME_SEARCH_TIMEOUT } else { READ_TIMEOUT };
        request_offsets(partitions, position, |send| {
            self.request_within(timeout, RD_KAFKA_ADMIN_OP_LISTOFFSETS, "listing offsets", send)
        })
    }

    fn brokers(&self) -> Result<Vec<i32>> {
        Ok(self.metadata(false, READ_TIMEOUT)?.0)
    }

    fn topics(&self) -> Result<BTreeMap<String, i32>> {
        Ok(self.metadata(true, READ_TIMEOUT)?.1)
    }

    fn survey(&self, names: &BTreeSet<String>) -> Result<Survey> {
        let names = names.iter().map(|name| c_string(name)).collect::<Result<Vec<_>>>()?;
        let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let mut survey = Survey::default();
        if names.is_empty() {
            return Ok(survey);
        }
        unsafe {
            let collection = sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
            let collection = Owned::new(collection, sys::rd_kafka_TopicCollection_destroy);
            let reply =
                self.request(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, "describing topics", |handle, options, queue| {
                    sys::rd_kafka_DescribeTopics(handle, collection.pointer, options, queue);
                })?;
            for &topic in items(sys::rd_kafka_DescribeTopics_result_topics, reply.pointer) {
                let name = text(sys::rd_kafka_TopicDescription_name(topic));
                let doing = format!("describing the topic {name}");
                if let Err(error) = read_error(sys::rd_kafka_TopicDescription_error(topic), &doing) {
                    survey.gap = survey.gap.or((error.cause != Cause::Missing).then_some(error));
                    continue;
                }
                let id = sys::rd_kafka_TopicDescription_topic_id(topic);
                let (high, low) =
                    (sys::rd_kafka_Uuid_most_significant_bits(id), sys::rd_kafka_Uuid_least_significant_bits(id));
                if (high, low) == (0, 0) {
                    return Err(Error::new(Cause::Unsafe, NO_TOPIC_IDS));
                }
                let partitions = items(sys::rd_kafka_TopicDescription_partitions, topic);
                for &info in partitions {
                    let leader = sys::rd_kafka_TopicPartitionInfo_leader(info);
                    if !leader.is_null() {
                        let partition = Partition::new(&name, sys::rd_kafka_TopicPartitionInfo_partition(info));
                        survey.led.entry(sys::rd_kafka_Node_id(leader)).or_default().push(partition);
                    }
                }
                let info = TopicInfo { id: format!("{high:016x}{low:016x}"), partitions: partitions.len() as i32 };
                survey.topics.insert(name, info);
            }
        }
        Ok(survey)
    }

    fn config(&self, topic: &str) -> Result<TopicConfig> {
        let (name, doing) = (c_string(topic)?, &format!("reading the settings of the topic {topic}"));
        let mut config = BTreeMap::new();
        unsafe {
            let resource = sys::rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name.as_ptr());
            let mut resource = Owned::new(resource, sys::rd_kafka_ConfigResource_destroy);
            let reply = self.request(RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, doing, |handle, options, queue| {
                sys::rd_kafka_DescribeConfigs(handle, &mut resource.pointer, 1, options, queue);
            })?;
            for &resource in items(sys::rd_kafka_DescribeConfigs_result_resources, reply.pointer) {
                check(sys::rd_kafka_ConfigResource_error(resource), doing)?;
                for &entry in items(sys::rd_kafka_ConfigResource_configs, resource) {
                    config.insert(
                        text(sys::rd_kafka_ConfigEntry_name(entry)),
                        text(sys::rd_kafka_ConfigEntry_value(entry)),
                    );
                }
            }
        }
        Ok(TopicConfig(config))
    }

    fn create_topic(&self, topic: &NewTopic) -> Result<bool> {
        let (name, doing) = (c_string(topic.name)?, format!("creating the topic {}", topic.name));
        let mut message = [0; MESSAGE_ROOM];
        let outcome = unsafe {
            let new = sys::rd_kafka_NewTopic_new(
                name.as_ptr(),
                topic.partitions,
                topic.replicas,
                message.as_mut_ptr(),
                MESSAGE_ROOM,
            );
            if new.is_null() {
                return Err(Error::new(Cause::Refused, format!("{doing}: {}", text(message.as_ptr()))));
            }
            let mut new = Owned::new(new, sys::rd_kafka_NewTopic_destroy);
            for (name, value) in &topic.config {
                sys::rd_kafka_NewTopic_set_config(new.pointer, c_string(name)?.as_ptr(), c_string(value)?.as_ptr());
            }
            let reply = self.request(RD_KAFKA_ADMIN_OP_CREATETOPICS, &doing, |handle, options, queue| {
                let validate_only = topic.validate_only.into();
                sys::rd_kafka_AdminOptions_set_validate_only(
                    options,
                    validate_only,
                    message.as_mut_ptr(),
                    MESSAGE_ROOM,
                );
                sys::rd_kafka_CreateTopics(handle, &mut new.pointer, 1, options, queue);
            })?;
            topic_outcome(items(sys::rd_kafka_CreateTopics_result_topics, reply.pointer), &doing)
        };
        done_unless(outcome, Cause::Exists)
    }

    fn delete_topic(&self, topic: &str) -> Result<()> {
        let (name, doing) = (c_string(topic)?, format!("deleting the topic {topic}"));
        let outcome = unsafe {
            let mut doomed =
                Owned::new(sys::rd_kafka_DeleteTopic_new(name.as_ptr()), sys::rd_kafka_DeleteTopic_destroy);
            let reply = self.request(RD_KAFKA_ADMIN_OP_DELETETOPICS, &doing, |handle, options, queue| {
                sys::rd_kafka_DeleteTopics(handle, &mut doomed.pointer, 1, options, queue);
            })?;
            topic_outcome(items(sys::rd_kafka_DeleteTopics_result_topics, reply.pointer), &doing)
        };
        done_unless(outcome, Cause::Missing).map(drop)
    }

    fn delete_records(&self, before: &BTreeMap<Partition, i64>) -> Result<()> {
        const DOING: &str = "deleting records";
        let mut list = PartitionList::new();
        before.iter().try_for_each(|(partition, &offset)| list.push(partition, offset))?;
        unsafe {
            let mut doomed =
                Owned::new(sys::rd_kafka_DeleteRecords_new(list.pointer()), sys::rd_kafka_DeleteRecords_destroy);
            let reply = self.request(RD_KAFKA_ADMIN_OP_DELETERECORDS, DOING, |handle, options, queue| {
                sys::rd_kafka_DeleteRecords(handle, &mut doomed.pointer, 1, options, queue);
            })?;
            read_list(sys::rd_kafka_DeleteRecords_result_offsets(reply.pointer), DOING).map(drop)
        }
    }

    fn delete_group(&self, group: &str) -> Result<()> {
        let mut outcome = Err(Error::unavailable("deleting a group: there is no broker"));
        // All but the coordinator refuse.
        for broker in self.brokers()? {
            outcome = outcome.or_else(|_| self.delete_group_at(broker, group));
        }
        outcome
    }
}

impl AdminClient {
    fn delete_group_at(&self, broker: i32, group: &str) -> Result<()> {
        let mut message = [0; MESSAGE_ROOM];
        let (name, doing) = (c_string(group)?, format!("deleting the group {group}"));
        let outcome = unsafe {
            let mut doomed =
                Owned::new(sys::rd_kafka_DeleteGroup_new(name.as_ptr()), sys::rd_kafka_DeleteGroup_destroy);
            let reply = self.request(RD_KAFKA_ADMIN_OP_DELETEGROUPS, &doing, |handle, options, queue| {
                sys::rd_kafka_AdminOptions_set_broker(options, broker, message.as_mut_ptr(), MESSAGE_ROOM);
                sys::rd_kafka_DeleteGroups(handle, &mut doomed.pointer, 1, options, queue);
            })?;
            let groups = items(sys::rd_kafka_DeleteGroups_result_groups, reply.pointer);
            groups.iter().try_for_each(|&group| read_error(sys::rd_kafka_group_result_error(group), &doing))
        };
        done_unless(outcome, Cause::Missing).map(drop)
    }
}

/// # Safety
/// The results are alive.
unsafe fn topic_outcome(results: &[*const sys::rd_kafka_topic_result_t], doing: &str) -> Result<()> {
    // SAFETY: the caller's promise.
    results.iter().try_for_each(|&result| unsafe {
        match sys::rd_kafka_topic_result_error(result) {
            Code::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
            code => {
                // Some services refuse a setting that they protect with this.
                let is_policy = code == Code::RD_KAFKA_RESP_ERR_INVALID_REQUEST;
                let code = if is_policy { Code::RD_KAFKA_RESP_ERR_POLICY_VIOLATION } else { code };
                Err(detailed_error(code, doing, &text(sys::rd_kafka_topic_result_error_string(result))))
            }
        }
    })
}

/// `false` when the outcome only says that there was nothing to do.
fn done_unless(outcome: Result<()>, needless: Cause) -> Result<bool> {
    match outcome {
        Err(error) if error.cause == needless => Ok(false),
        other => other.map(|()| true),
    }
}
