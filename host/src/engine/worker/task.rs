//! A task is what halts, restores and changes owner as one: a partition, or for a stateful
//! transform the same partition number of every input.

use std::sync::Arc;
use std::time::Duration;

use super::barrier::Barrier;
use super::progress::Progress;
use super::transaction::TaskId;
use crate::engine::services::Deployment;
use crate::kafka::{self, Reader, Stream};
use crate::model::{Halt, HaltCode, HeldBy, IdleAdvance, InputTime, Partition, Spec};
use crate::runtime::Instant;
use crate::state::{Mark, Store};

pub enum Phase {
    AwaitingOffsets,
    Restoring(Progress, Restoration),
    /// Paused, or waiting for its code or its tables.
    Waiting(Progress),
    Running(Progress, Running),
    /// With the input that holds the record at fault, if one does.
    Halted(Option<Progress>, Box<Halt>, Option<usize>),
}

pub enum Restoration {
    /// Waiting for another worker of this host to let go of the store.
    Leasing,
    Reading {
        store: Arc<dyn Store>,
        stream: Option<Stream>,
        mark: Mark,
        from: i64,
    },
}

/// What a running task knows of one input, beyond what it commits.
pub struct Feed {
    pub stream: Stream,
    /// When the reader reached the end, if no record has come since.
    pub at_end_since: Option<Instant>,
    pub time: InputTime,
    /// The offset before which records had been written by the time of the barrier.
    pub cleared: Option<(i64, Arc<Barrier>)>,
    /// How many records went together when it was last its turn among the inputs.
    pub run_length: usize,
}

#[derive(Default)]
pub struct Running {
    /// One for each cursor.
    pub feeds: Vec<Feed>,
    pub idle_inputs: IdleAdvance,
    pub held_by: Option<HeldBy>,
    pub follows_writers: bool,
    pub waiting: Option<Waiting>,
    /// How long timers that could go on for ever have kept its records waiting.
    pub timer_debt: Duration,
    /// Whether an event timer has set another that was due at once, since none was last due.
    pub timers_chain: bool,
}

/// It has a record, and may not take it yet.
pub struct Waiting {
    pub reason: String,
    pub since: Instant,
    pub retry_at: Instant,
}

pub struct Task {
    pub id: TaskId,
    /// In the order of the spec's inputs.
    pub partitions: Vec<Partition>,
    pub phase: Phase,
    pub last_turn: Instant,
}

impl Task {
    pub fn for_partitions(spec: &Spec, mut assigned: Vec<Partition>) -> Vec<Self> {
        assigned.sort_by_key(|partition| {
            (partition.number, spec.inputs.iter().position(|input| *input == partition.topic))
        });
        let together = assigned.chunk_by(|a, b| spec.state && a.number == b.number).enumerate();
        let task = |(index, partitions): (usize, &[Partition])| Self {
            id: TaskId(index),
            partitions: partitions.to_vec(),
            phase: Phase::AwaitingOffsets,
            last_turn: Instant::now(),
        };
        together.map(task).collect()
    }

    pub fn progress(&self) -> Option<&Progress> {
        match &self.phase {
            Phase::AwaitingOffsets => None,
            Phase::Restoring(progress, _) | Phase::Waiting(progress) | Phase::Running(progress, _) => Some(progress),
            Phase::Halted(progress, ..) => progress.as_ref(),
        }
    }

    pub fn progress_mut(&mut self) -> Option<&mut Progress> {
        match &mut self.phase {
            Phase::AwaitingOffsets => None,
            Phase::Restoring(progress, _) | Phase::Waiting(progress) | Phase::Running(progress, _) => Some(progress),
            Phase::Halted(progress, ..) => progress.as_mut(),
        }
    }

    pub fn running(&mut self) -> Option<(&mut Progress, &mut Running)> {
        if let Phase::Running(progress, running) = &mut self.phase { Some((progress, running)) } else { None }
    }

    pub fn is_halted(&self) -> bool {
        matches!(self.phase, Phase::Halted(..))
    }

    pub fn has_lost_its_offsets(&self) -> bool {
        matches!(&self.phase, Phase::Halted(_, halt, _) if halt.code == HaltCode::OffsetsExpired)
    }

    /// Stops whatever it was reading, and gives its progress to the next phase.
    pub fn move_on(&mut self, reader: &mut dyn Reader, next: impl FnOnce(Option<Progress>) -> Phase) {
        let progress = match std::mem::replace(&mut self.phase, Phase::AwaitingOffsets) {
            Phase::AwaitingOffsets => None,
            Phase::Restoring(progress, restoration) => {
                if let Restoration::Reading { stream: Some(stream), .. } = restoration {
                    reader.stop(stream);
                }
                Some(progress)
            }
            Phase::Waiting(progress) => Some(progress),
            Phase::Running(progress, running) => {
                running.feeds.iter().for_each(|feed| reader.stop(feed.stream));
                Some(progress)
            }
            Phase::Halted(progress, ..) => progress,
        };
        self.phase = next(progress);
    }

    pub fn wait(&mut self, reader: &mut dyn Reader) {
        self.move_on(reader, |progress| progress.map_or(Phase::AwaitingOffsets, Phase::Waiting));
    }

    /// Has a waiting task read on from its position.
    pub fn run(&mut self, reader: &mut dyn Reader) -> kafka::Result<()> {
        let Phase::Waiting(progress) = &self.phase else {
            return Ok(());
        };
        let mut running = Running::default();
        for cursor in &progress.cursors {
            let stream = reader.start(&cursor.partition, cursor.position())?;
            running.feeds.push(Feed {
                stream,
                at_end_since: None,
                time: InputTime::default(),
                cleared: None,
                run_length: 1,
            });
        }
        self.move_on(reader, |progress| {
            progress.map_or(Phase::AwaitingOffsets, |progress| Phase::Running(progress, running))
        });
        Ok(())
    }

    pub fn halt(&mut self, reader: &mut dyn Reader, deployment: &Deployment, halt: Halt, input: Option<usize>) {
        let offset = halt.offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default();
        if !matches!(&self.phase, Phase::Halted(_, known, _) if known.message == halt.message) {
            deployment.announce(format!("halted {}{offset}: {}", self.partitions[input.unwrap_or(0)], halt.message));
        }
        self.move_on(reader, |progress| Phase::Halted(progress, Box::new(halt), input));
    }
}
