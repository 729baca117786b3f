//! How far before their time a task's event timers may stamp their outputs, as its guests have declared.

use serde::{Deserialize, Serialize};

use super::progress::Timers;

const MAX_HOLDS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Hold {
    revision: u32,
    ms: i64,
    /// The time of the last timer that was set under it.
    until: Option<i64>,
}

/// One for each guest revision that still has timers set, oldest first, and the latest's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holds(Vec<Hold>);

impl Holds {
    /// Call as a guest runs. `ms` is the most that it has declared, and `last_timer` the latest that it has set.
    pub fn declare(&mut self, revision: u32, ms: i64, last_timer: Option<i64>) {
        if self.0.last().is_none_or(|last| last.revision != revision) {
            self.0.push(Hold { revision, ms: 0, until: None });
        }
        if self.0.len() > MAX_HOLDS {
            let oldest = self.0.remove(0);
            (self.0[0].ms, self.0[0].until) = (self.0[0].ms.max(oldest.ms), self.0[0].until.max(oldest.until));
        }
        let last = self.0.last_mut().expect("it has just been given one");
        last.ms = last.ms.max(ms);
        if last.ms > 0 {
            last.until = last.until.max(last_timer);
        }
    }

    /// For state that moves to another transform, whose revisions are its own.
    pub fn disown(&mut self) {
        self.0.iter_mut().for_each(|hold| hold.revision = 0);
    }

    pub fn greatest_ms(&self) -> i64 {
        self.0.iter().map(|hold| hold.ms).max().unwrap_or(0)
    }

    /// Drops the earlier holds whose timers have all fired, and sums up what is left.
    pub fn sum_up(&mut self, first: Option<i64>, first_on_wall_time: Option<i64>) -> Timers {
        let has_timers = |hold: &Hold| first.is_some() && first <= hold.until;
        let latest = self.0.pop();
        self.0.retain(has_timers);
        self.0.extend(latest);
        Timers {
            first,
            first_on_wall_time,
            hold_ms: self.0.iter().filter(|hold| has_timers(hold)).map(|hold| hold.ms).max(),
            declared: latest.map_or((0, 0), |hold| (hold.revision, hold.ms)),
            has_only_record_keys: false,
        }
    }
}

/// The hold of a whole transform. A task that has had no record lately still names an old revision's.
pub fn hold_ms(tasks: impl Iterator<Item = Timers> + Clone) -> i64 {
    let declared = tasks.clone().map(|timers| timers.declared).max().map_or(0, |(_, ms)| ms);
    tasks.filter_map(|timers| timers.hold_ms).fold(declared, i64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_ends_with_the_last_timer_that_was_set_under_it() {
        let (mut busy, mut idle) = (Holds::default(), Holds::default());
        busy.declare(1, 3000, Some(9000));
        idle.declare(1, 3000, Some(9000));
        busy.declare(2, 1, Some(20_000));
        for (first, expected) in [(Some(9000), 3000), (Some(20_000), 1), (None, 1)] {
            assert_eq!(hold_ms([busy.sum_up(first, None), idle.sum_up(None, None)].into_iter()), expected);
        }
    }
}
