//! Lists of partitions, to and from librdkafka.

use rdkafka_sys as sys;

use super::error::check;
use super::ffi::{Owned, c_string, slice, text};
use crate::kafka::Result;
use crate::model::{CommittedOffset, Partition};

pub(super) struct PartitionList(Owned<sys::rd_kafka_topic_partition_list_t>);

impl PartitionList {
    pub fn new() -> Self {
        // SAFETY: a new object.
        Self(unsafe {
            Owned::new(sys::rd_kafka_topic_partition_list_new(0), sys::rd_kafka_topic_partition_list_destroy)
        })
    }

    pub fn of(partitions: &[Partition], offset: i64) -> Result<Self> {
        let mut list = Self::new();
        partitions.iter().try_for_each(|partition| list.push(partition, offset))?;
        Ok(list)
    }

    pub fn push(&mut self, partition: &Partition, offset: i64) -> Result<()> {
        let topic = c_string(&partition.topic)?;
        // SAFETY: a live list, which copies the name.
        let entry =
            unsafe { &mut *sys::rd_kafka_topic_partition_list_add(self.pointer(), topic.as_ptr(), partition.number) };
        entry.offset = offset;
        Ok(())
    }

    pub fn pointer(&self) -> *mut sys::rd_kafka_topic_partition_list_t {
        self.0.pointer
    }
}

/// A negative offset, which is Kafka's "none", gives `None`.
///
/// # Safety
/// `entry` came from librdkafka and is alive.
pub(super) unsafe fn read_entry(
    entry: &sys::rd_kafka_topic_partition_t,
    doing: &str,
) -> Result<(Partition, Option<CommittedOffset>)> {
    // SAFETY: the caller's promise.
    let (topic, metadata) = unsafe { (text(entry.topic), slice(entry.metadata.cast::<u8>(), entry.metadata_size)) };
    let partition = Partition { topic, number: entry.partition };
    check(entry.err, &format!("{doing} for {partition}"))?;
    // SAFETY: the caller's promise.
    let leader_epoch =
        Some(unsafe { sys::rd_kafka_topic_partition_get_leader_epoch(entry) }).filter(|epoch| *epoch >= 0);
    let committed =
        CommittedOffset { offset: entry.offset, leader_epoch, metadata: metadata.unwrap_or_default().to_vec() };
    Ok((partition, (entry.offset >= 0).then_some(committed)))
}

/// # Safety
/// `list` is null, or came from librdkafka and is alive.
pub(super) unsafe fn read_list(
    list: *const sys::rd_kafka_topic_partition_list_t,
    doing: &str,
) -> Result<Vec<(Partition, Option<CommittedOffset>)>> {
    // SAFETY: the caller's promise.
    unsafe {
        let entries = list.as_ref().and_then(|list| slice(list.elems, list.cnt as usize));
        entries.unwrap_or_default().iter().map(|entry| read_entry(entry, doing)).collect()
    }
}
