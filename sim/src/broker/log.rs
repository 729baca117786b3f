//! One partition's log.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::model::OwnedRecord;
use crate::runtime::{self, Wakeup};

/// Shared by a transaction's records on one partition: `None` until its marker is written there.
pub type Fate = Rc<Cell<Option<bool>>>;

pub struct Stored {
    pub record: OwnedRecord,
    /// Its place among all the records that the cluster has taken.
    pub arrival: u64,
    pub written: Duration,
    /// When the last stable offset passed it.
    pub readable: Cell<Duration>,
    fate: Option<Fate>,
    is_compacted: Cell<bool>,
}

#[derive(Default)]
pub struct Log {
    /// By offset. Markers are `None`. What has been deleted or compacted stays here, for the checks.
    entries: Vec<Option<Rc<Stored>>>,
    /// The records before it have been deleted.
    pub start: i64,
    /// Until then, hosts can neither fetch from it nor list its offsets.
    pub unreachable_until: Duration,
    /// Each open transaction's first offset.
    open: Vec<(i64, Fate)>,
    readers: Vec<Weak<Wakeup>>,
}

impl Log {
    pub fn end(&self) -> i64 {
        self.entries.len() as i64
    }

    pub fn stable_end(&self) -> i64 {
        self.open.first().map_or(self.end(), |(first, _)| *first)
    }

    pub fn append(&mut self, mut record: OwnedRecord, arrival: u64, fate: Option<Fate>) -> i64 {
        let offset = *record.offset.insert(self.end());
        if let Some(fate) = fate.as_ref().filter(|fate| !self.open.iter().any(|(_, open)| Rc::ptr_eq(open, fate))) {
            self.open.push((offset, fate.clone()));
        }
        let written = runtime::elapsed();
        let stored = Stored { record, arrival, written, readable: written.into(), fate, is_compacted: false.into() };
        self.entries.push(Some(Rc::new(stored)));
        if self.open.is_empty() {
            self.wake_readers();
        }
        offset
    }

    pub fn write_marker(&mut self, fate: &Fate, commit: bool) {
        let unstable = self.stable_end() as usize;
        self.entries[unstable..].iter().flatten().for_each(|stored| stored.readable.set(runtime::elapsed()));
        fate.set(Some(commit));
        self.open.retain(|(_, open)| !Rc::ptr_eq(open, fate));
        self.entries.push(None);
        self.wake_readers();
    }

    /// What a `read_committed` reader gets from `offset` on.
    pub fn committed_from(&self, offset: i64) -> impl Iterator<Item = &Rc<Stored>> {
        self.ever_committed_from(offset.max(self.start)).filter(|stored| !stored.is_compacted.get())
    }

    pub fn ever_committed_from(&self, offset: i64) -> impl Iterator<Item = &Rc<Stored>> {
        let stable = self.entries.get(offset as usize..self.stable_end() as usize).unwrap_or_default();
        stable.iter().flatten().filter(|stored| stored.fate.as_ref().is_none_or(|fate| fate.get() == Some(true)))
    }

    /// Keeps each key's last committed record, tombstones too.
    pub fn compact(&mut self) {
        let (mut keys, committed): (BTreeSet<_>, Vec<_>) = (BTreeSet::new(), self.committed_from(0).cloned().collect());
        for stored in committed.iter().rev() {
            stored.is_compacted.set(!keys.insert(&stored.record.key));
        }
    }

    /// Wakes it once, at the next change.
    pub fn watch(&mut self, wakeup: &Arc<Wakeup>) {
        if !self.readers.iter().any(|reader| reader.as_ptr() == Arc::as_ptr(wakeup)) {
            self.readers.push(Arc::downgrade(wakeup));
        }
    }

    fn wake_readers(&mut self) {
        self.readers.drain(..).filter_map(|reader| reader.upgrade()).for_each(|reader| reader.wake());
    }
}
