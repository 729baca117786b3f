//! Chooses which of a task's records may go next: the earliest of its inputs', once the other inputs
//! and the tables have caught up with it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::barrier::Barrier;
use super::progress::{Cursor, Progress};
use super::task::Feed;
use crate::engine::services::Services;
use crate::engine::services::TableCopy;
use crate::kafka::{self, Event, Reader, Stream};
use crate::model::{Partition, Transform};
use crate::pipeline::{Environment, SchemaError, merge_key};
use crate::runtime::now_ms;

pub enum Next {
    /// Of this input, up to this offset, and up to this merge key.
    Records {
        input: usize,
        before_offset: i64,
        up_to_key: i64,
    },
    Wait(String),
    /// A record's time is in a value whose schema is not here yet.
    AwaitSchema(SchemaError),
    Nothing,
}

/// What the choice goes by, besides the task.
pub struct Surroundings<'a> {
    pub reader: &'a dyn Reader,
    pub services: &'a Services,
    pub transform: &'a Transform,
    pub tables: &'a [Arc<TableCopy>],
    pub environment: &'a Environment,
}

/// Every input's queue must be empty, or start with a record.
pub fn choose_next(progress: &Progress, feeds: &mut [Feed], around: &Surroundings, barriers: &mut Barriers) -> Next {
    let Surroundings { reader, services, transform, tables, environment } = *around;
    if feeds.len() == 1 && tables.is_empty() {
        let all = Next::Records { input: 0, before_offset: i64::MAX, up_to_key: i64::MAX };
        return if reader.has_event(feeds[0].stream) { all } else { Next::Nothing };
    }
    let wall_ms = now_ms();
    let head = |(feed, cursor): (&Feed, &Cursor)| match reader.peek(feed.stream, 1) {
        Some(Event::Records(records)) => {
            let key = merge_key(environment, (&cursor.partition.topic, &records[0]), wall_ms, Duration::ZERO)?;
            Ok(Some((key, records[0].offset)))
        }
        _ => Ok(None),
    };
    let heads: Vec<_> = match feeds.iter().zip(&progress.cursors).map(head).collect() {
        Ok(heads) => heads,
        Err(error) => return Next::AwaitSchema(error),
    };
    let Some((key, input, offset)) =
        heads.iter().enumerate().filter_map(|(input, head)| head.map(|(key, offset)| (key, input, offset))).min()
    else {
        return Next::Nothing;
    };
    // A barrier is kept until its records have gone, or a steady stream would never pass one.
    let (before_offset, barrier) = match feeds[input].cleared.take().filter(|(before, _)| offset < *before) {
        Some(cleared) => cleared,
        None => match barriers.clearing(&progress.cursors[input].partition, offset, around) {
            Ok(cleared) => cleared,
            Err(error) => return Next::Wait(format!("the ends of its inputs and tables: {error}")),
        },
    };
    feeds[input].cleared = Some((before_offset, barrier.clone()));
    if let Some(reason) = barrier.table_behind(tables, &transform.id, &services.cluster) {
        return Next::Wait(reason);
    }
    let mut up_to_key = i64::MAX;
    for (other, cursor) in progress.cursors.iter().enumerate().filter(|(other, _)| *other != input) {
        if let Some((other_key, _)) = heads[other] {
            up_to_key = up_to_key.min(if other < input { other_key - 1 } else { other_key });
            continue;
        }
        if barrier.ends.get(&cursor.partition).is_none_or(|&end| cursor.position() < end) {
            return Next::Wait(format!("the next record of {}, which is behind", cursor.partition));
        }
        let topic_id = &transform.inputs[&cursor.partition.topic].topic_id;
        let writers = services.cluster.watermarks.progress(&cursor.partition, topic_id, cursor.position());
        for writer in writers.iter().filter(|writer| writer.complete_as_of() < Some(barrier.at_ms)) {
            match writer.time().filter(|&time| time >= key) {
                Some(time) => up_to_key = up_to_key.min(time),
                None => {
                    return Next::Wait(format!(
                        "{}, which writes {}, to catch up",
                        writer.name, cursor.partition.topic
                    ));
                }
            }
        }
    }
    Next::Records { input, before_offset, up_to_key }
}

/// A worker's latest barrier. One request serves all its tasks, and under backlog all their records.
#[derive(Default)]
pub struct Barriers {
    /// Those of the running tasks.
    streams: Vec<(Partition, Stream)>,
    /// With the offset in each input before which records had been written by then.
    latest: Option<(BTreeMap<Partition, i64>, Arc<Barrier>)>,
}

impl Barriers {
    pub fn new(streams: Vec<(Partition, Stream)>) -> Self {
        Self { streams, latest: None }
    }

    fn clearing(
        &mut self,
        partition: &Partition,
        offset: i64,
        around: &Surroundings,
    ) -> kafka::Result<(i64, Arc<Barrier>)> {
        if let Some((written, barrier)) = &self.latest
            && let Some(&before) = written.get(partition).filter(|&&before| offset < before)
        {
            return Ok((before, barrier.clone()));
        }
        // Read first: only what was there before the barrier is cleared by it.
        let known = self
            .streams
            .iter()
            .filter_map(|(partition, stream)| Some((partition.clone(), around.reader.known_end(*stream)?)));
        let mut written: BTreeMap<_, _> = known.collect();
        let before =
            *written.entry(partition.clone()).and_modify(|end| *end = (offset + 1).max(*end)).or_insert(offset + 1);
        let spec = around.transform.spec();
        let merged = self.streams.iter().filter(|_| spec.state && spec.inputs.len() > 1);
        let inputs: Vec<_> = merged.map(|(partition, _)| partition.clone()).collect();
        let barrier = Arc::new(Barrier::take(around.services.admin(), &inputs, around.tables)?);
        self.latest = Some((written, barrier.clone()));
        Ok((before, barrier))
    }
}
