//! Bounded reads of topics, for people to look at.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::error::Result;
use crate::cluster::Link;
use crate::kafka::Position;
use crate::model::{OwnedRecord, Partition, Record};

pub const MAX_RECORDS: u32 = 1000;
const MAX_BYTES: usize = 8 << 20;
/// Markers, aborted records and compaction leave gaps, so the search widens by these factors.
const WINDOWS: [i64; 3] = [2, 32, 512];

/// The newest `count` committed records that are `wanted`, oldest first.
pub fn newest(
    link: &Link,
    partitions: &[Partition],
    count: usize,
    wanted: impl Fn(&Record) -> bool,
) -> Result<Vec<OwnedRecord>> {
    let (earliest, ends) =
        (link.admin.offsets(partitions, Position::Earliest)?, link.admin.offsets(partitions, Position::StableEnd)?);
    let mut reader = link.subscribe();
    let mut kept = BTreeMap::<_, OwnedRecord>::new();
    for factor in WINDOWS {
        let start = |partition: &Partition| earliest[partition].max(ends[partition] - factor * count.max(10) as i64);
        let (mut seen, mut bytes) = (BTreeMap::<Partition, (usize, i64)>::new(), 0);
        kept.clear();
        reader = reader.scan(
            partitions.iter().map(|partition| (partition.clone(), start(partition)..ends[partition])),
            |partition, record| {
                if wanted(record) {
                    // Sorting by the latest time so far keeps each partition in offset order.
                    let (found, latest) = seen.entry(partition.clone()).or_default();
                    (*found, *latest) = (*found + 1, record.timestamp.unwrap_or(0).max(*latest));
                    bytes += record.size();
                    kept.insert(
                        (*latest, record.offset, partition.clone()),
                        OwnedRecord::new(&partition.topic, partition.number, record),
                    );
                    while kept.len() > count || bytes > MAX_BYTES && kept.len() > 1 {
                        bytes -= kept.pop_first().map_or(0, |(_, oldest)| oldest.borrow().size());
                    }
                }
                ControlFlow::Continue(())
            },
        )?;
        if partitions.iter().all(|partition| {
            start(partition) == earliest[partition] || seen.get(partition).is_some_and(|(found, _)| *found >= count)
        }) {
            break;
        }
    }
    Ok(kept.into_values().collect())
}

/// Up to `count` committed records from `positions` on, which are moved past what is returned.
/// Also says whether there are more.
pub fn onward(link: &Link, positions: &mut BTreeMap<Partition, i64>, count: usize) -> Result<(Vec<OwnedRecord>, bool)> {
    let partitions: Vec<_> = positions.keys().cloned().collect();
    let (earliest, ends) =
        (link.admin.offsets(&partitions, Position::Earliest)?, link.admin.offsets(&partitions, Position::StableEnd)?);
    let ranges: Vec<_> = positions
        .iter()
        .map(|(partition, &next)| (partition.clone(), next.max(earliest[partition])..ends[partition]))
        .collect();
    let (mut records, mut bytes) = (Vec::new(), 0);
    positions.iter_mut().for_each(|(partition, next)| *next = ends[partition].max(*next));
    if ranges.iter().all(|(_, range)| range.is_empty()) {
        return Ok((records, false));
    }
    link.subscribe().scan(ranges, |partition, record| {
        if records.len() >= count || bytes > MAX_BYTES {
            positions.insert(partition.clone(), record.offset);
            return ControlFlow::Break(());
        }
        bytes += record.size();
        records.push(OwnedRecord::new(&partition.topic, partition.number, record));
        ControlFlow::Continue(())
    })?;
    Ok((records, positions.iter().any(|(partition, next)| *next < ends[partition])))
}
