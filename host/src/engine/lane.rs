//! A lane is what halts, restores and changes owner as one: a partition, or for a stateful
//! transform the same partition number of every input.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::checkpoint::Checkpoint;
use super::monitor::Monitor;
use super::topics::Changelog;
use crate::clock::now_ms;
use crate::cluster::{Halt, HaltCode, PartitionReport, PartitionState as Shown, Restore};
use crate::kafka::{Event, Partition};
use crate::pipeline::State;
use crate::state::{self, Mark, PartitionState, Store};

/// After this long caught up and silent, an input no longer holds back event time.
const IDLE_AFTER: Duration = Duration::from_secs(5);
/// What a changelog record needs besides the guest's key and value.
const CHANGELOG_OVERHEAD: usize = 256;

pub struct Cursor {
    pub partition: Partition,
    /// The next offset to process. It moves only once a record's fate is in the transaction.
    pub position: i64,
    /// `None` until the lane has opened.
    pub committed: Option<i64>,
    pub checkpoint: Checkpoint,
    /// When the last record came, if the reader has since reached the end.
    pub silent_since: Option<Instant>,
}

impl Cursor {
    pub fn new(partition: Partition) -> Self {
        Self { partition, position: -1, committed: None, checkpoint: Checkpoint::default(), silent_since: None }
    }
}

pub enum Phase {
    /// Its offsets have not been read yet.
    Opening,
    /// Waiting for another worker of this host to let go of the store.
    Leasing,
    Restoring {
        store: Arc<Store>,
        mark: Mark,
        from: i64,
    },
    /// Paused, or waiting for tables.
    Ready,
    Running,
    /// With the cursor that holds the record at fault, if one does.
    Halted(Box<Halt>, Option<usize>),
}

pub struct Lane {
    pub number: i32,
    /// In the order of the spec's inputs.
    pub cursors: Vec<Cursor>,
    pub phase: Phase,
    pub state: State,
    /// Just past the last committed changelog record.
    pub state_end: i64,
    /// Whether the open transaction must commit its offsets. Anything that a lane writes sets
    /// this, because the offsets are what fences the write.
    pub dirty: bool,
    /// Whether the reader has been started on its inputs.
    pub fetching: bool,
}

impl Lane {
    pub fn new(partitions: Vec<Partition>) -> Self {
        let number = partitions[0].number;
        Self {
            number,
            cursors: partitions.into_iter().map(Cursor::new).collect(),
            phase: Phase::Opening,
            state: None,
            state_end: 0,
            dirty: false,
            fetching: false,
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running)
    }

    pub fn is_halted(&self) -> bool {
        matches!(self.phase, Phase::Halted(..))
    }

    /// Only such a lane has positions that may be committed.
    pub fn has_opened(&self) -> bool {
        self.cursors.iter().all(|cursor| cursor.position >= 0)
    }

    /// Applies changelog records up to `state_end`. Returns a halt if they are not there.
    pub fn restore(&mut self, event: Event) -> state::Result<Option<Halt>> {
        let Phase::Restoring { store, mark, .. } = &mut self.phase else {
            return Ok(None);
        };
        match event {
            Event::Records(records) => {
                mark.next_offset = self.state_end.min(records[records.len() - 1].offset + 1);
                let wanted = records.iter().take_while(|record| record.offset < self.state_end);
                state::restore(store, wanted.map(|record| (record.key.unwrap_or_default(), record.value)), *mark)?;
            }
            // This is only the last stable offset, which may be short of the end.
            Event::End(offset) => mark.next_offset = mark.next_offset.max(self.state_end.min(offset)),
            Event::Failed(error) => return Err(state::Error(error.message)),
            Event::OutOfRange => {
                return Ok(Some(Halt::new(HaltCode::ChangelogLost, "records have been deleted from the changelog")));
            }
        }
        Ok(None)
    }

    /// Returns the store once the restore has reached the end, and makes the lane ready.
    pub fn finish_restore(&mut self, changelog: &Changelog) -> state::Result<Option<Arc<Store>>> {
        let store = match &self.phase {
            Phase::Restoring { store, mark, .. } if mark.next_offset >= self.state_end => store.clone(),
            _ => return Ok(None),
        };
        store.apply([], Mark { next_offset: self.state_end, caught_up_ms: now_ms() })?;
        let max_entry_bytes = changelog.max_bytes.saturating_sub(CHANGELOG_OVERHEAD);
        self.state = Some(Box::new(PartitionState::open(store.clone(), self.cursors.len(), max_entry_bytes)?));
        self.phase = Phase::Ready;
        Ok(Some(store))
    }

    pub fn note_idle_inputs(&mut self, monitor: &Monitor) {
        if let (Some(state), Phase::Running) = (&mut self.state, &self.phase) {
            for (input, cursor) in self.cursors.iter().enumerate() {
                // The reader is silent too while an input's records queue behind another's.
                let caught_up = || monitor.end(&cursor.partition).is_some_and(|end| end <= cursor.position);
                let silent = cursor.silent_since.is_some_and(|since| since.elapsed() > IDLE_AFTER);
                state.set_idle(input, silent && caught_up());
            }
            self.dirty |= state.has_changes();
        }
    }

    pub fn report(
        &self,
        worker: usize,
        revision: u32,
        paused: bool,
        redriving: impl Fn(&Cursor) -> bool,
    ) -> impl Iterator<Item = PartitionReport> {
        self.cursors.iter().enumerate().map(move |(index, cursor)| {
            let (state, restore, halt) = match &self.phase {
                Phase::Opening | Phase::Leasing => (Shown::Starting, None, None),
                Phase::Restoring { mark, from, .. } => (
                    Shown::Restoring,
                    Some(Restore { done: mark.next_offset - from, total: self.state_end - from }),
                    None,
                ),
                Phase::Ready if paused => (Shown::Paused, None, None),
                Phase::Ready => (Shown::Restoring, None, None),
                Phase::Running => (Shown::Running, None, None),
                Phase::Halted(halt, at) => (
                    Shown::Halted,
                    None,
                    Some(Halt { offset: halt.offset.filter(|_| *at == Some(index)), ..(**halt).clone() }),
                ),
            };
            let Partition { topic, number: partition } = cursor.partition.clone();
            PartitionReport {
                topic,
                partition,
                worker,
                state,
                revision,
                offset: cursor.committed,
                restore,
                redriving: self.has_opened() && redriving(cursor),
                halt,
            }
        })
    }
}
