//! Moves state out of a paused transform, and into one.
//!
//! An export reads the changelog up to the ends that the offsets were committed with. It needs the
//! pause: compaction could otherwise drop a value from before those ends for one from after them.
//! An import fills a new changelog, which one reset then puts in place together with the offsets.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::deploy::{common_partitions, find_inputs};
use super::error::{Code, ControlError, Result};
use super::waits::await_pause;
use crate::cluster::{WriteRequest, plan_changelog};
use crate::engine::{Engine, output_topic};
use crate::kafka::{Position, Reading};
use crate::model::{Checkpoint, Partition, Record, Resume, TopicRef, Transform};
use crate::runtime::{new_id, now_ms};
use crate::state::Change;

const PAGE_RECORDS: usize = 50_000;
const PAGE_BYTES: usize = 4 << 20;

pub struct Cut {
    pub token: String,
    /// By input partition, the next offset to process.
    pub offsets: BTreeMap<Partition, i64>,
    pub partitions: i32,
}

fn changelog(transform: &Transform) -> Result<&TopicRef> {
    let name = &transform.name;
    let topic = transform
        .changelog
        .as_ref()
        .ok_or_else(|| ControlError::new(Code::InvalidRequest, format!("the transform {name} has no state")))?;
    transform
        .spec()
        .paused
        .then_some(topic)
        .ok_or_else(|| ControlError::new(Code::NotPaused, format!("pause {name} before moving its state")))
}

/// Any resume or reset changes it.
fn moment(transform: &Transform) -> String {
    format!("{}.{}.{}", transform.id, transform.revision(), transform.last_origin().unwrap_or(0))
}

pub fn cut(engine: &Engine, transform: &Transform) -> Result<Cut> {
    let partitions = changelog(transform)?.partitions;
    await_pause(engine, transform)?;
    let inputs: Vec<_> = transform.spec().inputs.iter().flat_map(|topic| Partition::all(topic, partitions)).collect();
    let (committed, mut offsets, mut ends) =
        (engine.committed(transform, &inputs)?, BTreeMap::new(), vec![0; partitions as usize]);
    for at in inputs {
        let origin = transform.origin(&at.topic, at.number);
        let Some(Resume::Committed(offset, checkpoint)) =
            origin.map(|origin| Checkpoint::resume(committed.get(&at), origin, u32::MAX))
        else {
            return Err(ControlError::new(
                Code::Conflict,
                format!("{at} has no committed offset yet; try again shortly"),
            ));
        };
        ends[at.number as usize] = checkpoint.state_end.unwrap_or(0);
        offsets.insert(at, offset);
    }
    Ok(Cut { token: moment(transform), offsets, partitions })
}

/// Shows `visit` the changes of one partition from an offset on. Returns where to go on, if there are more.
pub fn read_page(
    engine: &Engine,
    transform: &Transform,
    (token, number, from): (&str, i32, i64),
    mut visit: impl FnMut(Change),
) -> Result<Option<i64>> {
    let changed =
        || ControlError::new(Code::Conflict, format!("{} was resumed or changed during the export", transform.name));
    let (at, input) =
        (Partition::new(&changelog(transform)?.name, number), Partition::new(&transform.spec().inputs[0], number));
    let committed = engine.committed(transform, std::slice::from_ref(&input))?;
    let end = committed.get(&input).and_then(Checkpoint::decode).and_then(|checkpoint| checkpoint.state_end);
    let end = end.ok_or_else(|| ControlError::invalid("partition", format!("{input} has no state")))?;
    let (mut next, mut count, mut bytes, mut is_readable) = (None, 0, 0, true);
    let from = from.max(engine.admin().offset(&at, Position::Earliest)?);
    engine.cluster.link.subscribe(Reading::Promptly)?.scan([(at, from..end)], |_, record| {
        if count == PAGE_RECORDS || bytes > PAGE_BYTES {
            next = Some(record.offset);
            return ControlFlow::Break(());
        }
        (count, bytes) = (count + 1, bytes + record.size());
        is_readable &= Change::decode(record.key.unwrap_or_default(), record.value).map(&mut visit).is_some();
        ControlFlow::Continue(())
    })?;
    if !is_readable {
        return Err(ControlError::new(
            Code::StateUnavailable,
            "the changelog holds a record that this release did not write",
        ));
    }
    // After the read, so that nothing can have been committed during it.
    engine.cluster.catalog.sync()?;
    engine
        .cluster
        .catalog
        .transform(&transform.name)
        .filter(|now| moment(now) == token)
        .map(|_| next)
        .ok_or_else(changed)
}

pub fn begin_import(engine: &Engine, transform: &Transform) -> Result<String> {
    changelog(transform)?;
    let (link, spec, id) = (&engine.cluster.link, transform.spec(), new_id());
    let partitions = common_partitions(spec, &find_inputs(engine.admin(), spec)?)?;
    link.create_topic(&plan_changelog(
        link,
        spec,
        &link.namespace.changelog(&transform.name, &transform.id, &id),
        partitions,
    )?)?;
    Ok(id)
}

/// Never the changelog that is in use.
pub(super) fn import_topic(engine: &Engine, transform: &Transform, id: &str) -> Result<TopicRef> {
    let name = engine.cluster.link.namespace.changelog(&transform.name, &transform.id, id);
    let is_open =
        id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()) && changelog(transform)?.name != name;
    let found = if is_open { engine.admin().describe([&name])?.remove(&name) } else { None };
    let found =
        found.ok_or_else(|| ControlError::invalid("import", "there is no such import, or it has been put in place"))?;
    Ok(TopicRef { name, id: found.id, partitions: found.partitions })
}

pub fn import(
    engine: &Engine,
    transform: &Transform,
    id: &str,
    request: &WriteRequest,
    changes: &[(i32, Change)],
) -> Result<()> {
    let TopicRef { name, id, partitions } = import_topic(engine, transform, id)?;
    let topic = output_topic(engine.admin(), &name, &crate::model::TopicInfo { id, partitions })?;
    let encoded: Vec<_> = changes.iter().map(|(number, change)| (*number, change.encode())).collect();
    let mut records = Vec::new();
    for (index, (number, (key, value))) in encoded.iter().enumerate() {
        let (record, invalid) = (Record::keyed(key, value.as_deref()), |reason| {
            ControlError::invalid(&format!("changes[{index}]"), reason)
        });
        if !(0..partitions).contains(number) || Change::decode(key, None).is_none() {
            return Err(invalid(format!("its key is too long, or its partition is not from 0 to {}", partitions - 1)));
        }
        topic.check(&record, now_ms()).map_err(invalid)?;
        records.push((*number, record));
    }
    Ok(engine.cluster.user_records.produce(request, &topic, &records)?)
}

pub fn abandon_import(engine: &Engine, transform: &Transform, id: &str) -> Result<()> {
    Ok(engine.admin().delete_topic(&import_topic(engine, transform, id)?.name)?)
}
