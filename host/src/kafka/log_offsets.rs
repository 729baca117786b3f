//! Where partitions begin and end, and where a time falls in them.

use std::collections::BTreeMap;

use rdkafka_sys::rd_kafka_IsolationLevel_t::*;
use rdkafka_sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_LISTOFFSETS;
use rdkafka_sys::{self as sys};

use super::admin::items;
use super::partition_list::{PartitionList, read_entry};
use super::{Admin, Error, Partition, Result};

const DOING: &str = "listing offsets";

#[derive(Clone, Copy)]
pub enum Position {
    Earliest,
    /// The end as a `read_committed` reader sees it: before the oldest open transaction.
    StableEnd,
    /// Past open transactions, behind which there may be committed records.
    TrueEnd,
    /// The first record at or after this time. Partitions with none are left out.
    Time(i64),
}

/// `None` is a leader's word that the partition has no such offset.
type Answer = Result<Option<(Partition, i64)>>;

impl Admin {
    /// Fails unless every partition's leader answers.
    pub fn offsets(&self, partitions: &[Partition], position: Position) -> Result<BTreeMap<Partition, i64>> {
        let answers = self.list_offsets(partitions, position)?;
        let offsets: BTreeMap<_, _> = answers.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        if !matches!(position, Position::Time(_)) && offsets.len() < partitions.len() {
            return Err(Error::unavailable(format!("{DOING}: a partition has no leader yet")));
        }
        Ok(offsets)
    }

    pub fn offset(&self, partition: &Partition, position: Position) -> Result<i64> {
        let found = self.offsets(std::slice::from_ref(partition), position)?.remove(partition);
        found.ok_or_else(|| Error::unavailable(format!("{partition} has no such offset")))
    }

    /// For showing lag. Partitions whose leader does not answer are left out.
    pub fn known_stable_ends(&self, partitions: &[Partition]) -> BTreeMap<Partition, i64> {
        let answers = self.list_offsets(partitions, Position::StableEnd).unwrap_or_default();
        answers.into_iter().filter_map(|answer| answer.ok()?).collect()
    }

    fn list_offsets(&self, partitions: &[Partition], position: Position) -> Result<Vec<Answer>> {
        let (time, isolation) = match position {
            Position::Earliest => (-2, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED),
            Position::StableEnd => (-1, RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
            Position::TrueEnd => (-1, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED),
            Position::Time(ms) => (ms.max(0), RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
        };
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let list = PartitionList::of(partitions, time)?;
        // SAFETY: the call copies the list, and the results are read while the reply is alive.
        unsafe {
            let reply = self.request(RD_KAFKA_ADMIN_OP_LISTOFFSETS, DOING, |handle, options, queue| {
                sys::rd_kafka_AdminOptions_set_isolation_level(options, isolation);
                sys::rd_kafka_ListOffsets(handle, list.pointer(), options, queue);
            })?;
            let infos = items(sys::rd_kafka_ListOffsets_result_infos, reply.pointer);
            Ok(infos.iter().map(|&info| answer(&*sys::rd_kafka_ListOffsetsResultInfo_topic_partition(info))).collect())
        }
    }
}

/// # Safety
/// `entry` came from librdkafka and is alive.
unsafe fn answer(entry: &sys::rd_kafka_topic_partition_t) -> Answer {
    // SAFETY: the caller's promise.
    let (partition, found) = unsafe { read_entry(entry, DOING) }?;
    // librdkafka reports no error when a leader does not answer. Taken for "nothing that late",
    // which is -1, this would pass over the partition's records.
    if entry.offset == i64::from(sys::RD_KAFKA_OFFSET_INVALID) {
        return Err(Error::unavailable(format!("{DOING}: the leader of {partition} did not answer")));
    }
    Ok(found.map(|found| (partition, found.offset)))
}
