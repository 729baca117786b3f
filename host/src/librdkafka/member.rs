//! A group member, and what must be done around librdkafka's to keep a generation honest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::client::Client;
use super::error::{check, detailed_error};
use super::ffi::{Owned, millis, text};
use super::partition_list::{PartitionList, read_list};
use super::settings::Settings;
use crate::kafka::{Cause, Error, Generation, Member, Membership, Rebalance, Result};
use crate::model::{CommittedOffset, Partition};
use crate::runtime::{Wakeup, crash_point};

/// By default, a broker takes 3 s to admit the first member of a group.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(4);
/// Also the longest that a member may go without polling.
const LONGEST_SESSION: Duration = Duration::from_secs(60);
const LEAVING_POLL: Duration = Duration::from_millis(5);

pub struct MemberClient {
    settings: Settings,
    group: String,
    instance: String,
    session_timeout: Duration,
    obstacle: Option<Error>,
    queue: Owned<sys::rd_kafka_queue_t>,
    client: Client,
}

// SAFETY, for the blocks below: the handle and the queue live as long as `self`, and events are
// read while their `Owned` is alive.
impl MemberClient {
    pub fn join(settings: &Settings, membership: &Membership, wakeup: &Arc<Wakeup>) -> Result<Self> {
        let session_timeout = *settings.session_timeout.lock();
        let (session_ms, longest_ms) =
            (session_timeout.as_millis().to_string(), LONGEST_SESSION.as_millis().to_string());
        let heartbeat_ms = membership.heartbeat.as_millis().to_string();
        let tuning = [
            ("session.timeout.ms", &*session_ms),
            ("heartbeat.interval.ms", &*heartbeat_ms),
            ("max.poll.interval.ms", &*longest_ms),
            ("coordinator.query.interval.ms", "10000"),
        ];
        // Both assignors are eager, so a generation never changes while partitions are held.
        let assignor = if membership.copartitioned { "range" } else { "roundrobin" };
        let fixed = [
            ("group.id", membership.group),
            ("group.instance.id", membership.instance),
            ("group.protocol", "classic"),
            ("partition.assignment.strategy", assignor),
            ("enable.auto.commit", "false"),
            // This also makes `committed` wait for the last owner's open transaction.
            ("isolation.level", "read_committed"),
        ];
        let conf = settings.conf(&tuning, &fixed)?;
        let topics: Vec<_> = membership.topics.iter().map(|topic| Partition::new(topic, -1)).collect();
        let topics = PartitionList::of(&topics, 0)?;
        unsafe {
            sys::rd_kafka_conf_set_events(conf.0.pointer, sys::RD_KAFKA_EVENT_REBALANCE);
            let client = Client::new(sys::rd_kafka_type_t::RD_KAFKA_CONSUMER, conf)?;
            let queue = Owned::new(sys::rd_kafka_queue_get_consumer(client.handle), sys::rd_kafka_queue_destroy);
            client.wake_for(&queue, wakeup);
            let (group, instance) = (membership.group.to_owned(), membership.instance.to_owned());
            let member =
                Self { settings: settings.clone(), group, instance, session_timeout, obstacle: None, queue, client };
            check(sys::rd_kafka_subscribe(member.client.handle, topics.pointer()), "joining the group")?;
            crash_point::linger("after-join");
            Ok(member)
        }
    }

    /// `None` for an error that librdkafka retries by itself.
    fn interpret(&mut self, event: &Owned<sys::rd_kafka_event_t>, joins_when_queued: u64) -> Result<Option<Rebalance>> {
        match unsafe { sys::rd_kafka_event_error(event.pointer) } {
            Code::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => {
                let assigned =
                    unsafe { read_list(sys::rd_kafka_event_topic_partition_list(event.pointer), "joining") }?;
                // Before the answer below, which lets the group move on.
                let generation = self.generation()?;
                // When an input changes, librdkafka joins again without waiting for that answer.
                // The new generation would let these partitions commit beside their new owner.
                if self.client.signals().joins.load(SeqCst) != joins_when_queued {
                    return Err(Error::new(Cause::Fenced, "the group moved on before its assignment was taken"));
                }
                let accepted = unsafe { sys::rd_kafka_assign(self.client.handle, PartitionList::new().pointer()) };
                check(accepted, "accepting partitions")?;
                let partitions = assigned.into_iter().map(|(partition, _)| partition).collect();
                self.obstacle = None;
                Ok(Some(Rebalance::Assigned(partitions, generation)))
            }
            Code::RD_KAFKA_RESP_ERR__REVOKE_PARTITIONS => {
                let lost = unsafe { sys::rd_kafka_assignment_lost(self.client.handle) } != 0;
                Ok(Some(Rebalance::Revoked { lost }))
            }
            code => {
                let detail = unsafe { text(sys::rd_kafka_event_error_string(event.pointer)) };
                let error = detailed_error(code, "taking part in the consumer group", &detail);
                tracing::debug!("{error}");
                if code == Code::RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT
                    && self.session_timeout < LONGEST_SESSION
                    && !self.settings.is_set_by_user("session.timeout.ms")
                {
                    // The broker does not say what its minimum is. The next member tries a longer one.
                    let mut shared = self.settings.session_timeout.lock();
                    *shared = (self.session_timeout * 5 / 3).clamp(*shared, LONGEST_SESSION);
                    return Err(error);
                }
                if matches!(error.cause, Cause::Denied | Cause::Fenced) {
                    return Err(error);
                }
                self.obstacle = Some(error);
                Ok(None)
            }
        }
    }

    fn generation(&self) -> Result<Generation> {
        unsafe {
            let metadata = sys::rd_kafka_consumer_group_metadata(self.client.handle);
            let metadata = Owned::new(metadata, sys::rd_kafka_consumer_group_metadata_destroy);
            let generation = (!metadata.pointer.is_null()).then(|| Generation {
                group: self.group.clone(),
                instance: self.instance.clone(),
                member: text(sys::rd_kafka_consumer_group_metadata_member_id(metadata.pointer)),
                number: sys::rd_kafka_consumer_group_metadata_generation_id(metadata.pointer),
            });
            // The coordinator does not fence a commit that names no member or generation.
            generation
                .filter(|generation| generation.number >= 0 && !generation.member.is_empty())
                .ok_or_else(|| Error::new(Cause::Fenced, "the group dropped this member as it joined"))
        }
    }

    /// A new member holds a place once it has asked for one, but can leave only under the id in the answer.
    fn await_admission(&self) {
        if !self.client.signals().joining.load(SeqCst) || self.generation().is_ok() {
            return;
        }
        tracing::info!("waiting to be admitted to a group, in order to leave it");
        let deadline = Instant::now() + ADMISSION_TIMEOUT;
        while Instant::now() < deadline && self.generation().is_err() {
            std::thread::sleep(LEAVING_POLL);
        }
    }
}

impl Member for MemberClient {
    fn poll(&mut self) -> Result<Option<Rebalance>> {
        self.client.serve(Duration::ZERO);
        self.client.check_fatal()?;
        self.client.bootstrap_again_if_silent();
        // The wakeup comes only when the queue stops being empty, so `None` must mean that it is.
        loop {
            // Before the event is taken. Afterwards a later one could have changed it.
            let joins = self.client.signals().joins_when_queued.load(SeqCst);
            let event =
                unsafe { Owned::new(sys::rd_kafka_queue_poll(self.queue.pointer, 0), sys::rd_kafka_event_destroy) };
            if event.pointer.is_null() {
                return Ok(None);
            }
            if let Some(rebalance) = self.interpret(&event, joins)? {
                return Ok(Some(rebalance));
            }
        }
    }

    fn release(&mut self) -> Result<()> {
        check(unsafe { sys::rd_kafka_assign(self.client.handle, std::ptr::null()) }, "releasing partitions")
    }

    fn committed(&self, partitions: &[Partition], timeout: Duration) -> Result<BTreeMap<Partition, CommittedOffset>> {
        let offsets = committed(&self.client, partitions, timeout);
        // A deposed coordinator answers from memory, with old offsets. Only the one that first
        // admitted this member has shown, by that write, that it was up to date. Nor is there any
        // use in waiting for another's answer.
        if self.client.signals().coordinator_changed.load(SeqCst) {
            return Err(Error::new(Cause::Fenced, "the group's coordinator changed before its offsets were read"));
        }
        offsets
    }

    fn obstacle(&self) -> Option<Error> {
        self.obstacle.clone().or_else(|| self.client.signals().recent_denial())
    }

    fn leave(mut self: Box<Self>, timeout: Duration) {
        self.await_admission();
        let deadline = Instant::now() + timeout;
        unsafe { sys::rd_kafka_unsubscribe(self.client.handle) };
        while Instant::now() < deadline && self.generation().is_ok() {
            match self.poll() {
                Ok(Some(Rebalance::Revoked { .. })) if self.release().is_err() => return,
                Ok(_) => std::thread::sleep(LEAVING_POLL),
                Err(_) => return,
            }
        }
        // The member id is forgotten as the request is queued. A reply to a later request on the
        // same connection shows that it has been sent.
        let left = deadline.saturating_duration_since(Instant::now());
        let _ = self.committed(&[Partition::new("ichido", 0)], left);
    }
}

/// Each call makes a client.
pub fn offsets_of_group(
    settings: &Settings,
    group: &str,
    partitions: &[Partition],
) -> Result<BTreeMap<Partition, CommittedOffset>> {
    if partitions.is_empty() {
        return Ok(BTreeMap::new());
    }
    let fixed = [("group.id", group), ("enable.auto.commit", "false"), ("isolation.level", "read_committed")];
    let client = Client::new(sys::rd_kafka_type_t::RD_KAFKA_CONSUMER, settings.conf(&[], &fixed)?)?;
    committed(&client, partitions, Duration::from_secs(5))
        .map_err(|error| client.explain(Error::new(error.cause, format!("for the group {group}, {error}"))))
}

fn committed(
    client: &Client,
    partitions: &[Partition],
    timeout: Duration,
) -> Result<BTreeMap<Partition, CommittedOffset>> {
    const DOING: &str = "reading committed offsets";
    let list = PartitionList::of(partitions, sys::RD_KAFKA_OFFSET_INVALID.into())?;
    // SAFETY: the handle and the list are live.
    let entries = unsafe {
        check(sys::rd_kafka_committed(client.handle, list.pointer(), millis(timeout)), DOING)?;
        read_list(list.pointer(), DOING)?
    };
    Ok(entries.into_iter().filter_map(|(partition, found)| Some((partition, found?))).collect())
}
