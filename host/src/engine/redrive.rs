//! Runs dead letters through the current revision. A partition's owner does it, and its place in
//! the dead-letter topic is part of that partition's checkpoint, so each letter goes once.

use std::time::{Duration, Instant};

use super::lane::{Cursor, Lane};
use super::letter;
use super::processor::{Processor, Source, halt};
use super::topics::Topics;
use super::worker::End;
use crate::catalog::Transform;
use crate::cluster::{Halt, HaltCode, Replays};
use crate::kafka::{self, Cause, Event, Partition, Position, Reader};
use crate::record::Record;

const SLICE: Duration = Duration::from_millis(10);

/// The letters of one input partition that are still to be redriven.
pub struct Backlog {
    topic_id: String,
    letters: Partition,
    next: i64,
    end: i64,
}

impl Backlog {
    fn unreadable(&self, error: &kafka::Error) -> Halt {
        let message = format!("the redrive cannot decode {} from offset {}: {error}", self.letters, self.next);
        let remedy = "Pause and resume to try again; or delete the dead letters up to and including that one, or name another dead-letter topic.";
        Halt { remedy: remedy.into(), ..Halt::new(HaltCode::RecordUnreadable, message) }
    }
}

pub fn backlog(transform: &Transform, topics: &Topics, cursor: &Cursor) -> Option<Backlog> {
    let topic = &topics.letters.as_ref()?.name;
    let topic_id = &topics.found[topic].id;
    let (asked, number) = (transform.letter_topics.get(topic_id)?, cursor.partition.number);
    let (next, end) = (cursor.checkpoint.redriven.get(topic_id).copied().unwrap_or(0), asked.redrive_end(number));
    (next < end).then(|| Backlog {
        topic_id: topic_id.clone(),
        letters: Partition::new(topic, asked.partition_for(number)),
        next,
        end,
    })
}

pub fn is_due(transform: &Transform, topics: &Topics, lane: &Lane) -> bool {
    lane.is_running() && lane.cursors.iter().any(|cursor| backlog(transform, topics, cursor).is_some())
}

/// One input partition's redrive.
pub struct Redrive {
    replays: Replays,
    reader: Reader,
    lane: usize,
    cursor: usize,
    backlog: Backlog,
}

impl Redrive {
    /// Starts on the first running lane that has letters waiting.
    pub fn find(processor: &Processor, lanes: &[Lane]) -> Result<Option<Self>, End> {
        let (fates, link) = (&processor.fates, &processor.fates.post.engine.cluster.link);
        for (lane, cursors) in
            lanes.iter().enumerate().filter(|(_, lane)| lane.is_running()).map(|(index, lane)| (index, &lane.cursors))
        {
            if let Some((cursor, backlog)) = cursors
                .iter()
                .enumerate()
                .find_map(|(index, cursor)| Some((index, backlog(fates.transform, fates.topics, cursor)?)))
            {
                let mut reader = Reader::for_scans(&link.settings)?;
                let earliest = link.admin.offset(&backlog.letters, Position::Earliest)?;
                reader.start(&backlog.letters, Some(backlog.next.max(earliest)))?;
                let replays = fates.post.engine.cluster.spans.replays(fates.transform)?;
                return Ok(Some(Self { replays, reader, lane, cursor, backlog }));
            }
        }
        Ok(None)
    }

    /// Returns whether there is more to do.
    pub fn step(&mut self, processor: &mut Processor, lanes: &mut [Lane]) -> Result<bool, End> {
        let (lane, backlog, began) = (&mut lanes[self.lane], &mut self.backlog, Instant::now());
        while lane.is_running() && backlog.next < backlog.end && began.elapsed() < SLICE {
            let Some(fetched) = self.reader.next(Duration::from_millis(2), 1) else {
                break;
            };
            let next = match fetched.event {
                Event::Records(letters) if letters[0].offset >= backlog.end => backlog.end,
                Event::Records(letters) => {
                    let record = original(
                        &letters[0],
                        processor.fates.transform,
                        &lane.cursors[self.cursor].partition,
                        &self.replays,
                    );
                    if let Some(record) = record
                        && processor.records(lane, self.cursor, &[record], Source::Redrive)? == 0
                    {
                        self.reader.keep_after(0);
                        continue;
                    }
                    letters[0].offset + 1
                }
                Event::End(offset) => offset,
                Event::OutOfRange => return Ok(false),
                Event::Failed(error) if error.cause == Cause::Unreadable => {
                    halt(processor.fates.post, lane, backlog.unreadable(&error), Some(self.cursor));
                    break;
                }
                Event::Failed(error) => return Err(error.into()),
            };
            // Letters past the end include those that this redrive writes.
            backlog.next = next.min(backlog.end).max(backlog.next);
            lane.cursors[self.cursor].checkpoint.redriven.insert(backlog.topic_id.clone(), backlog.next);
            lane.dirty = true;
        }
        Ok(lane.is_running() && backlog.next < backlog.end)
    }
}

/// The record as it first came, if the letter is this transform's and this partition's.
fn original<'a>(
    letter: &Record<'a>,
    transform: &Transform,
    input: &Partition,
    replays: &Replays,
) -> Option<Record<'a>> {
    let (record, error) = letter::open(letter)?;
    let ours = error.transform_id == transform.id && input.is(error.topic.as_deref()?, error.partition);
    (ours && !error.is_superseded(letter.timestamp, transform, replays)).then_some(Record {
        offset: error.offset?,
        timestamp: error.timestamp,
        ..record
    })
}
