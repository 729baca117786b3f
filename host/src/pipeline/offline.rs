//! Runs a guest with no side effects: outputs are returned, and state lives in memory.

use std::collections::BTreeMap;

use super::guest::{Batch, Environment, State};
use super::merge::merge_key;
use super::readable::show;
use super::registry::REQUEST_PATIENCE;
use super::runner::{Flow, RunError, Runner};
use super::verdicts::Verdict;
use crate::model::{Failure, OwnedRecord};
use crate::runtime::now_ms;
use crate::state::{self, Clock, InputClock, TaskState, Timer};

/// Stops a timer that keeps setting itself from running for ever.
const MAX_TIMERS_AT_ONCE: usize = 100_000;

/// What came of one record or timer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub outputs: Vec<OwnedRecord>,
    pub error: Option<Failure>,
}

impl Outcome {
    /// Outputs that have a format are decoded again, so that what is shown is what a reader would get.
    pub fn new(verdict: &Verdict, environment: &Environment) -> Self {
        let outputs = verdict.iter().flat_map(|outputs| outputs.iter()).map(|output| {
            let (topic, formats) = (&environment.outputs[output.topic], &environment.formats);
            let mut record =
                OwnedRecord { partition: output.partition, offset: None, ..OwnedRecord::new(topic, 0, &output.record) };
            if let Some(registry) = &formats.registry {
                show(&**registry, &mut record, formats.parts(topic), REQUEST_PATIENCE);
            }
            record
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
    environment: std::sync::Arc<Environment>,
    /// One for each input. `None` without state.
    clocks: Option<Vec<InputClock>>,
    states: BTreeMap<i32, State>,
}

impl Offline {
    pub fn new(mut runner: Runner, clocks: Option<Vec<InputClock>>) -> Self {
        runner.patience = REQUEST_PATIENCE;
        Self { environment: runner.environment.clone(), runner, clocks, states: BTreeMap::new() }
    }

    /// The records' indexes in the order in which workers would take them, were they all waiting.
    fn order(&self, records: &[OwnedRecord]) -> Result<Vec<usize>, RunError> {
        let (environment, wall_ms) = (&self.runner.environment, now_ms());
        let mut order: Vec<_> = (0..records.len()).collect();
        if self.clocks.as_ref().is_some_and(|clocks| clocks.len() > 1) {
            // Sorting by the greatest key so far merges the inputs, and keeps each in its own order.
            let mut reached = BTreeMap::new();
            let place = |record: &OwnedRecord| {
                let input = environment.inputs.iter().position(|input| Some(input) == record.topic.as_ref());
                let reached = reached.entry((record.partition, input)).or_insert(i64::MIN);
                let topic = record.topic.as_deref().unwrap_or("");
                *reached = merge_key(environment, (topic, &record.borrow()), wall_ms, REQUEST_PATIENCE)?.max(*reached);
                Ok((*reached, input))
            };
            let places = records.iter().map(place).collect::<Result<Vec<_>, RunError>>()?;
            order.sort_by_key(|&index| places[index]);
        }
        Ok(order)
    }

    /// Shows `each` the outcome of every record, with its index, and of the timers that then fall
    /// due, with the same index and the timer.
    pub fn run<E: From<RunError>>(
        &mut self,
        inputs: &[OwnedRecord],
        mut each: impl FnMut(usize, Option<&Timer>, Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let place = |index: usize| (inputs[index].topic.as_deref().unwrap_or(""), inputs[index].partition.unwrap_or(0));
        for indexes in self.order(inputs)?.chunk_by(|&a, &b| place(a) == place(b)) {
            let (topic, partition) = place(indexes[0]);
            let records: Vec<_> = indexes.iter().map(|&index| inputs[index].borrow()).collect();
            let mut done = 0;
            while done < records.len() {
                let state = self.states.entry(partition).or_insert_with(|| {
                    let clocks = self.clocks.as_ref()?;
                    let mut state = TaskState::throwaway(clocks.len());
                    state.follow(clocks, self.runner.environment.time.out_of_order_ms(), None);
                    Some(Box::new(state))
                });
                done += self.runner.run(
                    Batch { topic, partition, records: &records[done..] },
                    state,
                    |handled, verdict| {
                        each(indexes[done + handled.index], None, Outcome::new(&verdict, &self.environment))
                            .map(|()| Flow::Continue)
                    },
                )?;
                let (now, last) = (now_ms(), indexes[done.saturating_sub(1)]);
                self.fire(partition, |state| state.due_timer(now), |timer, outcome| each(last, Some(timer), outcome))?;
            }
        }
        Ok(())
    }

    /// Lets every input go idle, as it would on a host, and fires the timers that then fall due.
    /// Event time goes to `at_least`, if that is further.
    pub fn finish<E: From<RunError>>(
        &mut self,
        at_least: Option<i64>,
        mut each: impl FnMut(&Timer, Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let (inputs, out_of_order_ms) =
            (self.clocks.as_ref().map_or(0, Vec::len), self.runner.environment.time.out_of_order_ms());
        let now = now_ms();
        let quiet = self.environment.time.quiet_seconds.map(|seconds| now - 1000 * i64::from(seconds));
        let next = |state: &mut TaskState| {
            let greatest = (0..inputs).filter_map(|input| state.greatest_timestamp(input)).max();
            state.follow(
                &[],
                out_of_order_ms,
                greatest.map(|time| time.saturating_sub(out_of_order_ms)).max(quiet).max(at_least),
            );
            state.due_timer(now)
        };
        let partitions: Vec<_> = self.states.keys().copied().collect();
        partitions.into_iter().try_for_each(|partition| self.fire(partition, next, &mut each))
    }

    /// No output is still to come that is stamped before this. `None` without state.
    pub fn watermark(&self) -> Option<i64> {
        let held_back =
            |state: &State| Some(state.as_ref()?.event_time()? - state.as_ref()?.watermark_hold_ms.unwrap_or(0));
        self.states.values().filter_map(held_back).min()
    }

    /// Fires the timers that are still set, as if time ran on to the last of them.
    pub fn drain_timers<E: From<RunError>>(
        &mut self,
        mut each: impl FnMut(&Timer, Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let next = |state: &mut TaskState| {
            let Some(timer) = state.first_due(Clock::Event, i64::MAX)? else {
                return state.first_due(Clock::Wall, i64::MAX);
            };
            state.follow(&[], 0, Some(timer.at));
            Ok(Some(timer))
        };
        let partitions: Vec<_> = self.states.keys().copied().collect();
        partitions.into_iter().try_for_each(|partition| self.fire(partition, next, &mut each))
    }

    fn fire<E: From<RunError>>(
        &mut self,
        partition: i32,
        next: impl Fn(&mut TaskState) -> state::Result<Option<Timer>>,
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
                each(&timer, Outcome::new(&verdict, &self.environment)).map(|()| Flow::Continue)
            })?;
        }
        Ok(())
    }
}
