//! Where a task stands in its inputs and in its state: as far as it has come, and as committed.

use super::interruption::Interruption;
use super::shadow::Fork;
use super::transaction::{Committed, Enrolled, Flushed};
use crate::kafka;
use crate::model::{Checkpoint, CommittedOffset, FutureTimes, Partition, Span, Transform};
use crate::pipeline::{Output, State};
use crate::runtime::now_ms;
use crate::state::{self, Clock, Mark};

/// A task's place in one input partition.
pub struct Cursor {
    pub partition: Partition,
    /// The next offset to process. It moves only once a record's outcome is in the transaction.
    position: i64,
    checkpoint: Checkpoint,
    committed: Option<(i64, Checkpoint)>,
    future_inputs: FutureTimes,
    future_outputs: FutureTimes,
}

impl Cursor {
    pub fn new(
        partition: Partition,
        (position, checkpoint): (i64, Checkpoint),
        committed: Option<(i64, Checkpoint)>,
    ) -> Self {
        let (future_inputs, future_outputs) = Default::default();
        Self { partition, position, checkpoint, committed, future_inputs, future_outputs }
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    pub fn committed(&self) -> Option<&(i64, Checkpoint)> {
        self.committed.as_ref()
    }

    pub fn advance(&mut self, position: i64, _: &Enrolled) {
        self.position = position;
    }

    pub fn checkpoint_mut(&mut self, _: &Enrolled) -> &mut Checkpoint {
        &mut self.checkpoint
    }

    /// Puts it under the transform's current revision, and notes from which offset.
    pub fn start_span(&mut self, transform: &Transform, enrolled: &mut Enrolled) -> kafka::Result<()> {
        let (spec, revision) = (transform.spec(), transform.revision());
        self.checkpoint.revision = revision;
        let span = Span {
            revision,
            module: spec.module.clone(),
            version: spec.version.unwrap_or(0),
            from: self.position,
            previous_end: self.committed.as_ref().map(|(offset, _)| *offset),
        };
        let (key, value) = span.encode(&transform.id, &self.partition, self.checkpoint.origin);
        enrolled.send_span(&key, &value)
    }

    /// With state, an output may be stamped later than its record, as a join's is, and still be in time.
    pub fn note_record(&mut self, timestamp: Option<i64>, outputs: &[Output], stateful: bool, wall_ms: i64) {
        self.future_inputs.observe(&mut self.checkpoint.time.greatest, timestamp, wall_ms);
        for stamped in outputs.iter().map(|output| output.record.timestamp) {
            self.checkpoint.time.restamps |= stamped < timestamp || stamped > timestamp && !stateful;
            self.future_outputs.observe(&mut self.checkpoint.time.newest_output, stamped, wall_ms);
        }
    }

    pub fn note_redriven(&mut self, outputs: &[Output]) {
        let newest = outputs.iter().filter_map(|output| output.record.timestamp).max();
        self.checkpoint.time.newest_redriven = newest.max(self.checkpoint.time.newest_redriven);
    }

    pub fn note_event_timer(&mut self, at: i64, outputs: &[Output], wall_ms: i64) {
        let timers = self.checkpoint.time.timers.get_or_insert_default();
        timers.any_fired = true;
        for stamped in outputs.iter().map(|output| output.record.timestamp) {
            // A module that does not say how far to hold the watermark back shows it here.
            timers.hold_ms = timers.hold_ms.max(stamped.map(|stamped| at.saturating_sub(stamped).max(0)));
            self.future_outputs.observe(&mut self.checkpoint.time.newest_output, stamped, wall_ms);
        }
    }

    /// Counts the timestamps that the wall clock has now reached. Returns whether that is news to commit.
    pub fn catch_up_with(&mut self, wall_ms: i64) -> bool {
        let (time, before) =
            (&mut self.checkpoint.time, self.committed.as_ref().map(|(_, checkpoint)| checkpoint.time));
        time.greatest = time.greatest.max(self.future_inputs.take_reached(wall_ms));
        time.newest_output = time.newest_output.max(self.future_outputs.take_reached(wall_ms));
        Some(*time) != before
    }
}

pub struct Progress {
    /// In the order of the spec's inputs.
    pub cursors: Vec<Cursor>,
    pub state: State,
    /// With state, just past the last committed changelog record.
    pub state_end: Option<i64>,
    /// A rollout's candidate's, while it runs in shadow.
    pub fork: Option<Fork>,
}

impl Progress {
    pub fn number(&self) -> i32 {
        self.cursors[0].partition.number
    }

    /// How far behind event time a record may be, and still be within its transform's grace.
    pub fn hold_ms(&self) -> i64 {
        let committed = self.cursors[0].checkpoint.time.timers.and_then(|timers| timers.hold_ms);
        // The hold counts from a window's last millisecond.
        committed.max(self.state.as_ref().and_then(|state| state.watermark_hold_ms)).map_or(0, |ms| (ms - 1).max(0))
    }

    /// Sends each changed key's last value to the changelog.
    pub fn log_state(&mut self, enrolled: &mut Enrolled) -> Result<(), Interruption> {
        let number = self.number();
        let Some(state) = &mut self.state else {
            return Ok(());
        };
        let timers = self.cursors[0].checkpoint.time.timers.get_or_insert_default();
        timers.first = state.first_due(Clock::Event, i64::MAX)?.map(|timer| timer.at);
        timers.hold_ms = timers.hold_ms.max(state.watermark_hold_ms);
        Ok(state.changes().try_for_each(|(key, value)| enrolled.send_state_change(number, key, value))?)
    }

    /// They hold the changelog's end, so that must be known first.
    pub fn offsets(&mut self, flushed: &Flushed) -> impl Iterator<Item = (Partition, CommittedOffset)> {
        self.state_end = flushed.changelog_offsets.get(&self.number()).map(|offsets| offsets.end).or(self.state_end);
        let state_end = self.state_end;
        self.cursors.iter_mut().map(move |cursor| {
            cursor.checkpoint.state_end = state_end;
            (
                cursor.partition.clone(),
                CommittedOffset { offset: cursor.position, metadata: cursor.checkpoint.encode() },
            )
        })
    }

    pub fn apply(&mut self, _: &Committed) -> state::Result<()> {
        self.cursors
            .iter_mut()
            .for_each(|cursor| cursor.committed = Some((cursor.position, cursor.checkpoint.clone())));
        if let (Some(state), Some(next_offset)) =
            (self.state.as_mut().filter(|state| state.has_changes()), self.state_end)
        {
            if let Some(fork) = self.fork.as_mut().and_then(|fork| fork.state.as_mut()) {
                state.preserve_for(fork)?;
            }
            state.apply(Mark { next_offset, caught_up_ms: now_ms() })?;
        }
        Ok(())
    }
}
