//! One partition's log.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::time::Duration;

use kafka_protocol::ResponseError;

use super::whole::NODES;
use crate::model::{OwnedRecord, Record};
use crate::protocol::batch::header::{BatchHeader, CONTROL};
use crate::protocol::batch::{BatchBuilder, Compression, Origin};
use crate::runtime;

const REMEMBERED_BATCHES: usize = 5;
/// Records are served in batches that never cross a multiple of this.
const BATCH_OFFSETS: i64 = 16;

/// A fetch that is being held. Whoever takes the call makes it.
pub type Waiter = Rc<Held>;
type Held = Cell<Option<Box<dyn FnOnce()>>>;

/// Shared by a transaction's records on one partition.
pub struct Fate {
    pub producer_id: i64,
    /// `None` until its marker is written there.
    pub is_committed: Cell<Option<bool>>,
}

enum Entry {
    Record(Rc<Stored>),
    Marker(Rc<Fate>),
}

impl Entry {
    fn stored(&self) -> Option<&Rc<Stored>> {
        if let Self::Record(stored) = self { Some(stored) } else { None }
    }
}

pub struct Stored {
    pub record: OwnedRecord,
    /// Its place among all the records that have been sent.
    pub sent: u64,
    pub written: Duration,
    /// When the last stable offset passed it.
    pub readable: Cell<Duration>,
    fate: Option<Rc<Fate>>,
    is_compacted: Cell<bool>,
}

#[derive(Default)]
pub struct Log {
    /// By offset. What has been deleted or compacted stays here, for the checks.
    entries: Vec<Entry>,
    /// The records before it have been deleted.
    pub start: i64,
    /// Until then, hosts can neither fetch from it nor list its offsets.
    pub unreachable_until: Duration,
    /// Each open transaction's first offset.
    open: Vec<(i64, Rc<Fate>)>,
    /// Each aborted transaction's offsets, with its marker's, and its producer.
    aborted: Vec<(Range<i64>, i64)>,
    /// The node and its epoch.
    pub leader: (i32, i32),
    pub last_leader: (i32, i32),
    /// By leader epoch, its first offset.
    epochs: BTreeMap<i32, i64>,
    /// By producer id, its last batches, with their offsets.
    producers: BTreeMap<i64, VecDeque<BatchHeader>>,
    waiters: Vec<Weak<Held>>,
}

impl Log {
    pub fn new() -> Self {
        let leader = (NODES[fastrand::usize(..NODES.len())], 0);
        Self { leader, last_leader: leader, epochs: [(0, 0)].into(), ..Self::default() }
    }

    /// Makes any node the leader, with a log that ends at `end`.
    pub fn elect(&mut self, end: i64) {
        (self.last_leader, self.leader) = (self.leader, (NODES[fastrand::usize(..NODES.len())], self.leader.1 + 1));
        self.entries.truncate(end as usize);
        self.epochs.retain(|_, first| *first < end);
        self.epochs.insert(self.leader.1, end);
        self.wake_readers();
    }

    /// Where the log parts from that of a reader who has come to `offset` under `epoch`, if it does.
    pub fn divergence(&self, epoch: i32, offset: i64) -> Option<i64> {
        let end = *self.epochs.range(epoch + 1..).next().filter(|_| epoch >= 0)?.1;
        let is_gone = self.epochs.range(..=epoch).next_back().is_some_and(|(known, _)| *known < epoch);
        (is_gone || end < offset).then_some(end)
    }

    /// The batch's offset, if the log has it already. A producer that is new to the log may start at any sequence.
    pub fn check_sequence(&self, batch: &BatchHeader) -> Result<Option<i64>, ResponseError> {
        let Some((known, last)) = self.producers.get(&batch.producer_id).and_then(|known| Some((known, known.back()?)))
        else {
            return Ok(None);
        };
        let is_same = |other: &&BatchHeader| {
            (other.producer_epoch, other.base_sequence, other.count)
                == (batch.producer_epoch, batch.base_sequence, batch.count)
        };
        let expected = if batch.producer_epoch == last.producer_epoch { last.base_sequence + last.count } else { 0 };
        match known.iter().find(is_same) {
            _ if batch.producer_epoch < last.producer_epoch => Err(ResponseError::InvalidProducerEpoch),
            None if batch.base_sequence != expected => Err(ResponseError::OutOfOrderSequenceNumber),
            found => Ok(found.map(|found| found.base_offset)),
        }
    }

    pub fn note_sequence(&mut self, batch: &BatchHeader, base_offset: i64) {
        let known = self.producers.entry(batch.producer_id).or_default();
        known.push_back(BatchHeader { base_offset, ..*batch });
        known.drain(..known.len().saturating_sub(REMEMBERED_BATCHES));
    }

    /// Each as its first offset and its producer.
    pub fn aborted_within(&self, fetched: Range<i64>) -> impl Iterator<Item = (i64, i64)> {
        let within = self.aborted.iter().filter(move |(span, _)| span.start < fetched.end && span.end > fetched.start);
        within.map(|(span, producer)| (span.start, *producer))
    }

    /// The stable batches from the one that holds `offset`, each with the offset after it.
    pub fn batches_from(&self, offset: i64) -> impl Iterator<Item = (Vec<u8>, i64)> {
        let epoch_at = |offset| self.epochs.iter().rfind(|(_, first)| **first <= offset).map_or(0, |(epoch, _)| *epoch);
        let is_kept =
            |offset: &i64| self.entries[*offset as usize].stored().is_none_or(|stored| !stored.is_compacted.get());
        let continues = move |offset: i64| {
            let fate_at = |offset| Some(self.entries[offset as usize].stored()?.fate.as_ref().map(Rc::as_ptr));
            offset % BATCH_OFFSETS > 0
                && offset < self.stable_end()
                && is_kept(&offset)
                && is_kept(&(offset - 1))
                && fate_at(offset).is_some_and(|fate| Some(fate) == fate_at(offset - 1))
                && epoch_at(offset) == epoch_at(offset - 1)
        };
        let first = (0..=offset).rev().find(|offset| !continues(*offset)).unwrap_or(0);
        (first..self.stable_end()).filter(move |offset| is_kept(offset) && !continues(*offset)).map(move |start| {
            let end = (start + 1..).find(|offset| !continues(*offset)).expect("the log ends");
            (encode(&self.entries[start as usize..end as usize], start, epoch_at(start)), end)
        })
    }

    pub fn end(&self) -> i64 {
        self.entries.len() as i64
    }

    pub fn stable_end(&self) -> i64 {
        self.open.first().map_or(self.end(), |(first, _)| *first)
    }

    pub fn append(&mut self, mut record: OwnedRecord, sent: u64, fate: Option<Rc<Fate>>) -> i64 {
        let offset = *record.offset.insert(self.end());
        if let Some(fate) = fate.as_ref().filter(|fate| !self.open.iter().any(|(_, open)| Rc::ptr_eq(open, fate))) {
            self.open.push((offset, fate.clone()));
        }
        let written = runtime::elapsed();
        let stored = Stored { record, sent, written, readable: written.into(), fate, is_compacted: false.into() };
        self.entries.push(Entry::Record(Rc::new(stored)));
        if self.open.is_empty() {
            self.wake_readers();
        }
        offset
    }

    pub fn write_marker(&mut self, fate: &Rc<Fate>, commit: bool) {
        let unstable = self.stable_end() as usize;
        self.entries[unstable..]
            .iter()
            .filter_map(Entry::stored)
            .for_each(|stored| stored.readable.set(runtime::elapsed()));
        fate.is_committed.set(Some(commit));
        self.entries.push(Entry::Marker(fate.clone()));
        let first = self.open.extract_if(.., |(_, open)| Rc::ptr_eq(open, fate)).last().filter(|_| !commit);
        self.aborted.extend(first.map(|(first, _)| (first..self.entries.len() as i64, fate.producer_id)));
        self.wake_readers();
    }

    /// What a `read_committed` reader gets from `offset` on.
    pub fn committed_from(&self, offset: i64) -> impl Iterator<Item = &Rc<Stored>> {
        self.ever_committed_from(offset.max(self.start)).filter(|stored| !stored.is_compacted.get())
    }

    pub fn ever_committed_from(&self, offset: i64) -> impl Iterator<Item = &Rc<Stored>> {
        let stable = self.entries.get(offset as usize..self.stable_end() as usize).unwrap_or_default();
        stable
            .iter()
            .filter_map(Entry::stored)
            .filter(|stored| stored.fate.as_ref().is_none_or(|fate| fate.is_committed.get() == Some(true)))
    }

    /// Keeps each key's last committed record, tombstones too.
    pub fn compact(&mut self) {
        let (mut keys, committed): (BTreeSet<_>, Vec<_>) = (BTreeSet::new(), self.committed_from(0).cloned().collect());
        for stored in committed.iter().rev() {
            stored.is_compacted.set(!keys.insert(&stored.record.key));
        }
    }

    /// Calls it at the next change.
    pub fn watch(&mut self, waiter: &Waiter) {
        self.waiters.retain(|known| known.strong_count() > 0);
        self.waiters.push(Rc::downgrade(waiter));
    }

    fn wake_readers(&mut self) {
        self.waiters.drain(..).filter_map(|waiter| waiter.upgrade()?.take()).for_each(|go_on| go_on());
    }
}

fn encode(entries: &[Entry], base_offset: i64, leader_epoch: i32) -> Vec<u8> {
    let mut builder = BatchBuilder::default();
    let (fate, attributes) = match &entries[0] {
        Entry::Record(stored) => (stored.fate.as_ref(), 0),
        Entry::Marker(fate) => {
            builder.push(&Record::keyed(&[0, 0, 0, u8::from(fate.is_committed.get() == Some(true))], None), 0);
            (Some(fate), CONTROL)
        }
    };
    for stored in entries.iter().filter_map(Entry::stored) {
        builder.push(&stored.record.borrow(), stored.record.timestamp.unwrap_or(-1));
    }
    let (producer_id, is_transactional) = (fate.map_or(-1, |fate| fate.producer_id), fate.is_some());
    let origin = Origin { producer_id, producer_epoch: 0, base_sequence: 0, is_transactional };
    let mut batch = Vec::from(builder.finish(origin, Compression::None, None));
    let header = BatchHeader::read(&batch).expect("it has just been written");
    BatchHeader { base_offset, leader_epoch, attributes: header.attributes | attributes, ..header }.write(&mut batch);
    batch
}
