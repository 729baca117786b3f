//! Membership of a consumer group. It fetches no records: a `Reader` does, so that partitions can
//! stop, restart and restore at any time without a call that the group protocol might take as the
//! answer to a rebalance.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::client::{Client, Owned, millis, text};
use super::error::check;
use super::partition_list::{PartitionList, read_list};
use super::{Cause, Committed, Error, Partition, Result, SESSION_TIMEOUT, Settings};
use crate::bell::Bell;

/// By default, a broker takes 3 s to admit the first member of a group.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(4);
const LEAVING_POLL: Duration = Duration::from_millis(5);

pub struct Membership<'a> {
    pub group: &'a str,
    /// A successor with the same id takes this member's place, and fences it, with no rebalance.
    pub instance: &'a str,
    pub topics: &'a [String],
    /// Gives partition n of every topic to one member.
    pub copartitioned: bool,
    /// A rebalance is noticed this late.
    pub heartbeat: Duration,
}

/// The member id and generation under which partitions were assigned.
///
/// The coordinator checks these, not who owns a partition. So they are taken once, with the
/// assignment: fresher ones would let work on a lost partition commit.
#[derive(Clone)]
pub struct Generation(pub(super) Arc<Owned<sys::rd_kafka_consumer_group_metadata_t>>);

pub enum Rebalance {
    Assigned(Vec<Partition>, Generation),
    /// Every partition is taken back. The group waits until `Member::release` is called. Unless
    /// they are `lost` already, work on them can still commit.
    Revoked {
        lost: bool,
    },
}

pub struct Member {
    queue: Owned<sys::rd_kafka_queue_t>,
    client: Client,
}

// SAFETY, for the blocks below: the handle and the queue live as long as `self`, and events are
// read while their `Owned` is alive.
impl Member {
    /// `bell` rings when there is something to `poll`.
    pub fn join(settings: &Settings, membership: &Membership, bell: &Arc<Bell>) -> Result<Self> {
        let session_ms = SESSION_TIMEOUT.as_millis().to_string();
        let heartbeat_ms = membership.heartbeat.as_millis().to_string();
        let tuning = [
            ("session.timeout.ms", &*session_ms),
            ("heartbeat.interval.ms", &*heartbeat_ms),
            ("max.poll.interval.ms", "60000"),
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
            client.ring_for(&queue, bell);
            let member = Self { queue, client };
            check(sys::rd_kafka_subscribe(member.client.handle, topics.pointer()), "joining the group")?;
            Ok(member)
        }
    }

    pub fn poll(&self) -> Result<Option<Rebalance>> {
        self.client.serve(Duration::ZERO);
        self.client.check_fatal()?;
        // The bell rings only when the queue stops being empty, so `None` must mean that it is.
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

    /// `None` for an error that librdkafka retries by itself.
    fn interpret(&self, event: &Owned<sys::rd_kafka_event_t>, joins_when_queued: u64) -> Result<Option<Rebalance>> {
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
                Ok(Some(Rebalance::Assigned(partitions, generation)))
            }
            Code::RD_KAFKA_RESP_ERR__REVOKE_PARTITIONS => {
                let lost = unsafe { sys::rd_kafka_assignment_lost(self.client.handle) } != 0;
                Ok(Some(Rebalance::Revoked { lost }))
            }
            code => {
                let detail = unsafe { text(sys::rd_kafka_event_error_string(event.pointer)) };
                let error = Error::with_detail(code, "taking part in the consumer group", &detail);
                tracing::debug!("{error}");
                if matches!(error.cause, Cause::Denied | Cause::Fenced) { Err(error) } else { Ok(None) }
            }
        }
    }

    fn generation(&self) -> Result<Generation> {
        unsafe {
            let metadata = sys::rd_kafka_consumer_group_metadata(self.client.handle);
            let metadata = Owned::new(metadata, sys::rd_kafka_consumer_group_metadata_destroy);
            // The coordinator does not fence a commit that names no member or generation.
            if metadata.pointer.is_null()
                || sys::rd_kafka_consumer_group_metadata_generation_id(metadata.pointer) < 0
                || text(sys::rd_kafka_consumer_group_metadata_member_id(metadata.pointer)).is_empty()
            {
                return Err(Error::new(Cause::Fenced, "the group dropped this member as it joined"));
            }
            Ok(Generation(Arc::new(metadata)))
        }
    }

    /// Answers `Rebalance::Revoked`.
    pub fn release(&self) -> Result<()> {
        check(unsafe { sys::rd_kafka_assign(self.client.handle, std::ptr::null()) }, "releasing partitions")
    }

    /// Fails while a transaction that holds one of these offsets is open. Partitions with no
    /// offset are left out.
    pub fn committed(&self, partitions: &[Partition], timeout: Duration) -> Result<BTreeMap<Partition, Committed>> {
        let offsets = committed(&self.client, partitions, timeout)?;
        // A deposed coordinator answers from memory, with old offsets. Only the one that first
        // admitted this member has shown, by that write, that it was up to date.
        if self.client.signals().coordinator_changed.load(SeqCst) {
            return Err(Error::new(Cause::Fenced, "the group's coordinator changed before its offsets were read"));
        }
        Ok(offsets)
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

    /// Tells the coordinator, so that the others take over now. Merely dropping a static member
    /// keeps its place for a successor until the session times out.
    pub fn leave(self, timeout: Duration) {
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

/// As `Member::committed`, without joining the group. Each call makes a client.
pub fn group_offsets(
    settings: &Settings,
    group: &str,
    partitions: &[Partition],
) -> Result<BTreeMap<Partition, Committed>> {
    if partitions.is_empty() {
        return Ok(BTreeMap::new());
    }
    let fixed = [("group.id", group), ("enable.auto.commit", "false"), ("isolation.level", "read_committed")];
    let client = Client::new(sys::rd_kafka_type_t::RD_KAFKA_CONSUMER, settings.conf(&[], &fixed)?)?;
    committed(&client, partitions, Duration::from_secs(5))
        .map_err(|error| client.explain(Error::new(error.cause, format!("for the group {group}, {error}"))))
}

fn committed(client: &Client, partitions: &[Partition], timeout: Duration) -> Result<BTreeMap<Partition, Committed>> {
    const DOING: &str = "reading committed offsets";
    let list = PartitionList::of(partitions, sys::RD_KAFKA_OFFSET_INVALID.into())?;
    // SAFETY: the handle and the list are live.
    let entries = unsafe {
        check(sys::rd_kafka_committed(client.handle, list.pointer(), millis(timeout)), DOING)?;
        read_list(list.pointer(), DOING)?
    };
    Ok(entries.into_iter().filter_map(|(partition, found)| Some((partition, found?))).collect())
}
