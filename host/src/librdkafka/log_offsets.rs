//! Where partitions begin and end, and where a time falls in them.

use rdkafka_sys::rd_kafka_IsolationLevel_t::*;
use rdkafka_sys::{self as sys};

use super::ffi::{Owned, items};
use super::partition_list::{PartitionList, read_entry};
use crate::kafka::{Error, ListedOffset, Position, Result};
use crate::model::Partition;

const DOING: &str = "listing offsets";

type Sender<'a> = &'a dyn Fn(*mut sys::rd_kafka_t, *mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t);

pub(super) fn request_offsets(
    partitions: &[Partition],
    position: Position,
    request: impl FnOnce(Sender) -> Result<Owned<sys::rd_kafka_event_t>>,
) -> Result<Vec<ListedOffset>> {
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
        let reply = request(&|handle, options, queue| {
            sys::rd_kafka_AdminOptions_set_isolation_level(options, isolation);
            sys::rd_kafka_ListOffsets(handle, list.pointer(), options, queue);
        })?;
        let infos = items(sys::rd_kafka_ListOffsets_result_infos, reply.pointer);
        Ok(infos.iter().map(|&info| answer(&*sys::rd_kafka_ListOffsetsResultInfo_topic_partition(info))).collect())
    }
}

/// # Safety
/// `entry` came from librdkafka and is alive.
unsafe fn answer(entry: &sys::rd_kafka_topic_partition_t) -> ListedOffset {
    // SAFETY: the caller's promise.
    let (partition, found) = unsafe { read_entry(entry, DOING) }?;
    // librdkafka reports no error when a leader does not answer. Taken for "nothing that late",
    // which is -1, this would pass over the partition's records.
    if entry.offset == i64::from(sys::RD_KAFKA_OFFSET_INVALID) {
        return Err(Error::unavailable(format!("{DOING}: the leader of {partition} did not answer")));
    }
    Ok(found.map(|found| (partition, found.offset)))
}
