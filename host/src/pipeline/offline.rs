//! Runs a guest with no side effects: outputs are returned, and state lives in memory.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Flow, RunError, Runner, State, Verdict};
use crate::clock::now_ms;
use crate::record::OwnedRecord;
use crate::sandbox::{Batch, Failure};
use crate::state::{Clock, PartitionState, Timer};

/// Stops a timer that keeps setting itself from running for ever.
const MAX_TIMERS_AT_ONCE: usize = 100_000;

/// What came of one record or timer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Outcome {
    pub outputs: Vec<OwnedRecord>,
    #[schema(required)]
    pub error: Option<Failure>,
}

impl Outcome {
    pub fn new(verdict: &Verdict, topics: &[String]) -> Self {
        let outputs = verdict.iter().flat_map(|outputs| outputs.iter()).map(|output| OwnedRecord {
            partition: output.partition,
            offset: None,
            ..OwnedRecord::new(&topics[output.topic], 0, &output.record)
        });
        Self { outputs: outputs.collect(), error: verdict.as_ref().err().cloned() }
    }

    /// The wording of an error is no difference.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.outputs != other.outputs || self.error.is_some() != other.error.is_some()
    }
}

pub struct Offline {
    runner: Runner,
    topics: Vec<String>,
    /// `None` without state.
    inputs: Option<Vec<String>>,
    states: BTreeMap<i32, State>,
}

impl Offline {
    pub fn new(runner: Runner, stateful_inputs: Option<Vec<String>>) -> Self {
        let topics = runner.rules.topics.iter().map(|topic| topic.name.clone()).collect();
        Self { runner, topics, inputs: stateful_inputs, states: BTreeMap::new() }
    }

    /// Shows `each` the outcome of every record, with its index, and of the timers that then fall
    /// due, with the same index and the timer.
    pub fn run<E: From<RunError>>(
        &mut self,
        inputs: &[OwnedRecord],
        mut each: impl FnMut(usize, Option<&Timer>, Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut done = 0;
        for run in inputs.chunk_by(|a, b| (&a.topic, a.partition) == (&b.topic, b.partition)) {
            let (topic, partition) = (run[0].topic.as_deref().unwrap_or(""), run[0].partition.unwrap_or(0));
            let records: Vec<_> = run.iter().map(OwnedRecord::borrow).collect();
            let mut rest = &records[..];
            while !rest.is_empty() {
                let new_state = || self.inputs.as_ref().map(|inputs| Box::new(PartitionState::throwaway(inputs.len())));
                let state = self.states.entry(partition).or_insert_with(new_state);
                let settled = self.runner.run(Batch { topic, partition, records: rest }, state, |index, verdict| {
                    each(done + index, None, Outcome::new(&verdict, &self.topics)).map(|()| Flow::Continue)
                })?;
                (rest, done) = (&rest[settled..], done + settled);
                let now = now_ms();
                self.fire(
                    partition,
                    |state| state.due_timer(now),
                    |timer, outcome| each(done.saturating_sub(1), Some(timer), outcome),
                )?;
            }
        }
        Ok(())
    }

    /// Fires the timers that are still set, as if time ran on to the last of them.
    pub fn drain_timers<E: From<RunError>>(
        &mut self,
        mut each: impl FnMut(&Timer, Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let inputs = self.inputs.as_ref().map_or(0, Vec::len);
        let next = |state: &mut PartitionState| {
            let Some(timer) = state.first_due(Clock::Event, i64::MAX)? else {
                return state.first_due(Clock::Wall, i64::MAX);
            };
            (0..inputs).for_each(|input| state.observe(input, Some(timer.at), i64::MAX));
            Ok(Some(timer))
        };
        let partitions: Vec<_> = self.states.keys().copied().collect();
        partitions.into_iter().try_for_each(|partition| self.fire(partition, next, &mut each))
    }

    fn fire<E: From<RunError>>(
        &mut self,
        partition: i32,
        next: impl Fn(&mut PartitionState) -> crate::state::Result<Option<Timer>>,
        mut each: impl FnMut(&Timer, Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let state = self.states.entry(partition).or_default();
        for _ in 0..MAX_TIMERS_AT_ONCE {
            let Some(held) = state else { break };
            held.settle();
            let Some(timer) = next(held).map_err(RunError::State)? else {
                break;
            };
            self.runner.fire(partition, &timer, state, |verdict| {
                each(&timer, Outcome::new(&verdict, &self.topics)).map(|()| Flow::Continue)
            })?;
        }
        Ok(())
    }
}
