//! Ends guarded rollouts. Every host judges, and the first verdict in the catalog stands.

use super::Engine;
use crate::catalog::{Command, Guard, RolloutState};
use crate::clock::now_ms;
use crate::cluster::{Request, Trial};

pub fn judge(engine: &Engine) {
    for transform in engine.cluster.catalog.transforms() {
        let Some(rollout) = transform.running_rollout().filter(|_| engine.may_run()) else {
            continue;
        };
        let trial = engine.status_board().trial(&transform, rollout);
        if let Some((state, reason)) = verdict(&rollout.guard, &trial, now_ms() >= rollout.deadline) {
            let command = Command::EndRollout {
                name: transform.name.clone(),
                rollout: rollout.id,
                state,
                reason: reason.clone(),
                tally: trial.tally,
            };
            match engine.cluster.catalog.write(&Request::internal(), command) {
                Ok(_) => {
                    tracing::info!(transform = transform.name, "rollout {state:?}: {reason:?}")
                }
                Err(error) => tracing::debug!("{error}"),
            }
        }
    }
}

fn verdict(guard: &Guard, trial: &Trial, past_deadline: bool) -> Option<(RolloutState, String)> {
    let (records, failures, differences) = (trial.tally.records, trial.tally.failures, trial.tally.differences);
    // Measured against the full count, so that a candidate that can no longer pass ends early.
    let exceeds = |count: u64, rate: f64| count as f64 > rate * records.max(guard.records.into()) as f64;
    let rejection = if let Some(reason) = &trial.cannot_start {
        format!("the candidate cannot start: {reason}")
    } else if exceeds(failures, guard.max_failure_rate) {
        format!(
            "the candidate failed on {failures} of {records} records that the current revision handled; max_failure_rate is {}",
            guard.max_failure_rate
        )
    } else if let Some(rate) = guard.max_difference_rate.filter(|&rate| exceeds(differences, rate)) {
        format!("the outputs differed on {differences} of {records} records; max_difference_rate is {rate}")
    } else if records >= guard.records.into() {
        return Some((
            RolloutState::Promoted,
            format!("the candidate handled {records} records, with {failures} failures and {differences} differences"),
        ));
    } else if past_deadline {
        format!("too few records by the deadline: {records} of {} in {} s", guard.records, guard.deadline_seconds)
    } else {
        return None;
    };
    Some((RolloutState::Rejected, rejection))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Tally;

    #[test]
    fn a_rate_at_the_limit_passes_and_one_over_it_ends_early() {
        use RolloutState::{Promoted, Rejected};
        let guard = Guard { records: 100, max_failure_rate: 0.05, max_difference_rate: Some(0.5), ..Guard::default() };
        for (records, failures, differences, past_deadline, expected) in [
            (100, 5, 50, false, Some(Promoted)),
            (10, 5, 5, false, None),
            (10, 6, 0, false, Some(Rejected)),
            (60, 0, 51, false, Some(Rejected)),
            (99, 0, 0, true, Some(Rejected)),
            (200, 10, 0, true, Some(Promoted)),
        ] {
            let trial =
                Trial { tally: Tally { records, failures, differences, examples: Vec::new() }, ..Trial::default() };
            assert_eq!(verdict(&guard, &trial, past_deadline).map(|(state, _)| state), expected);
        }
    }
}
