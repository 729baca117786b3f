//! Runs a rollout's candidate on live records, just before the current revision does. Its outputs
//! are only compared, and its state writes are undone.

use std::time::{Duration, Instant};

use super::Guest;
use super::topics::{Topics, output_topic};
use super::worker::{End, Post};
use crate::catalog::{Example, ExampleKind, Rollout, Tally};
use crate::cluster::Trial;
use crate::kafka::Cause;
use crate::pipeline::{Flow, Outcome, OutputTopic, RunError, Runner, Stamp, State, Verdict};
use crate::sandbox::{Batch, Secrets};
use crate::text::clip;

/// A candidate that takes longer than this over a batch is then left out for a while.
const SLOW: Duration = Duration::from_millis(100);

pub struct Shadow {
    pub rollout: i64,
    /// `None` if it cannot start.
    runner: Option<Runner>,
    topics: Vec<String>,
    current_topics: Vec<String>,
    secrets: [Secrets; 2],
    outcomes: Vec<Outcome>,
    resting_until: Instant,
}

fn update_trial(post: Post, rollout: i64, update: impl FnOnce(&mut Trial)) {
    if let Some(trial) = post.keeper.trial.lock().as_mut().filter(|trial| trial.rollout == rollout) {
        update(trial);
    }
}

impl Shadow {
    /// It gets the current revision's `stamp`, which would otherwise make every output differ.
    pub fn start(
        post: Post,
        rollout: &Rollout,
        candidate: &Guest,
        current: &Guest,
        known: &Topics,
        stamp: Option<Stamp>,
    ) -> Result<Self, End> {
        let admin = &post.engine.cluster.link.admin;
        let topic = |name: &String| match admin.describe([name])?.get(name) {
            Some(info) => output_topic(admin, name, info),
            // It is created only if the candidate is promoted.
            None => Ok(OutputTopic { max_bytes: known.outputs[0].max_bytes, ..OutputTopic::unknown(name) }),
        };
        let started = match rollout.spec.outputs.iter().map(topic).collect() {
            Ok(topics) => match candidate.start(topics, known.input_retention_ms, stamp) {
                Err(error @ RunError::Host(_)) => return Err(error.into()),
                started => started.map_err(|error| error.to_string()),
            },
            // An outage says nothing of the candidate.
            Err(error) if error.cause == Cause::Unavailable => return Err(error.into()),
            Err(error) => Err(error.to_string()),
        };
        Ok(Self {
            rollout: rollout.id,
            runner: started
                .map_err(|reason| update_trial(post, rollout.id, |trial| trial.cannot_start = Some(reason)))
                .ok(),
            topics: rollout.spec.outputs.clone(),
            current_topics: current.environment.outputs.clone(),
            secrets: [candidate, current].map(|guest| guest.environment.secrets.clone()),
            outcomes: Vec::new(),
            resting_until: Instant::now(),
        })
    }

    /// Returns how many of the records the current revision should be given now.
    pub fn try_out(&mut self, post: Post, batch: Batch, state: &mut State) -> usize {
        self.outcomes.clear();
        let began = Instant::now();
        let Some(runner) = self.runner.as_mut().filter(|_| began >= self.resting_until) else {
            return batch.records.len();
        };
        let savepoint = state.as_ref().map(|state| state.savepoint());
        let ran = runner.run(batch, state, |_, verdict| {
            self.outcomes.push(Outcome::new(&verdict, &self.topics));
            Ok::<_, RunError>(Flow::Continue)
        });
        if let (Some(state), Some(savepoint)) = (state, savepoint) {
            state.roll_back(savepoint);
        }
        let elapsed = began.elapsed();
        match ran {
            // It is looking for the record that trapped, and must see these again.
            Ok(0) => return 0,
            Ok(_) if elapsed > SLOW => self.resting_until = Instant::now() + 4 * elapsed,
            Ok(_) => {}
            // The host's fault, so these records count neither for the candidate nor against it.
            Err(RunError::State(_) | RunError::Host(_)) => return batch.records.len(),
            Err(error) => {
                self.runner = None;
                update_trial(post, self.rollout, |trial| trial.cannot_start = Some(error.to_string()));
                return batch.records.len();
            }
        }
        self.outcomes.len()
    }

    pub fn compare(&mut self, post: Post, batch: &Batch, index: usize, verdict: &Verdict) {
        let Some(candidate) = self.outcomes.get(index) else {
            return;
        };
        let current = Outcome::new(verdict, &self.current_topics);
        let finding = match (&candidate.error, &current.error) {
            (Some(failure), None) => Some((ExampleKind::Failure, clip(&failure.message, 1000))),
            _ if candidate.differs_from(&current) => Some((
                ExampleKind::Difference,
                format!("current: {}\ncandidate: {}", self.show(&current), self.show(candidate)),
            )),
            _ => None,
        };
        let mut tally = Tally { records: 1, ..Tally::default() };
        if let Some((kind, detail)) = finding {
            *(if kind == ExampleKind::Failure { &mut tally.failures } else { &mut tally.differences }) = 1;
            tally.examples.push(Example {
                topic: batch.topic.to_owned(),
                partition: batch.partition,
                offset: batch.records[index].offset,
                kind,
                detail,
            });
        }
        update_trial(post, self.rollout, |trial| trial.tally.add(&tally));
    }

    fn show(&self, outcome: &Outcome) -> String {
        let mut outputs: Vec<_> = outcome.outputs.iter().take(3).cloned().collect();
        self.secrets.iter().for_each(|secrets| outputs.iter_mut().for_each(|output| secrets.hide_in(output)));
        match &outcome.error {
            Some(failure) => format!("failed: {}", clip(&failure.message, 500)),
            None => clip(&serde_json::to_string(&outputs).unwrap_or_default(), 500),
        }
    }
}
