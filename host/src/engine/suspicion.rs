//! What a failed transaction teaches the sessions after it, so that they do not fail the same way.
//! A broker refuses whole batches, so the record behind a refusal must be searched for.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::kafka::Partition;
use crate::state::Timer;

const MAX_ONE_BY_ONE: u64 = 20_000;
const MAX_CONVICTIONS: usize = 1024;
const HURRY_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Record(Partition, i64),
    Timer(i32, Timer),
}

#[derive(Clone)]
pub struct Conviction {
    pub subject: Subject,
    /// Whether it was the subject's dead letter that was refused, rather than an output.
    pub letter: bool,
    pub message: String,
    /// Once that is committed, a redriven record or a timer set again deserves a new trial.
    pub settled: bool,
}

#[derive(Default)]
pub struct Suspicion {
    /// How many more records and timers are to be flushed one at a time.
    one_by_one: u64,
    convictions: VecDeque<Conviction>,
    /// The revision under which they were made.
    revision: u32,
    hurried_until: Option<Instant>,
}

impl Suspicion {
    /// Commits after every call for a while, so that a slow one runs while no transaction is open.
    pub fn hurry(&mut self) {
        self.hurried_until = Some(Instant::now() + HURRY_FOR);
    }

    pub fn is_hurried(&self) -> bool {
        self.hurried_until.is_some_and(|until| Instant::now() < until)
    }

    /// A transaction with this many records and timers was refused.
    pub fn arouse(&mut self, suspects: u64) {
        self.one_by_one = self.one_by_one.max((2 * suspects + 100).min(MAX_ONE_BY_ONE));
    }

    pub fn is_aroused(&self) -> bool {
        self.one_by_one > 0
    }

    pub fn acquit_one(&mut self) {
        self.one_by_one = self.one_by_one.saturating_sub(1);
    }

    pub fn convict(&mut self, conviction: Conviction) {
        self.convictions.push_front(conviction);
        self.convictions.truncate(MAX_CONVICTIONS);
        self.arouse(0);
    }

    /// Convictions are looked for only while suspicion is aroused, and are dropped with it.
    pub fn conviction(&self, subject: &Subject, letter: bool) -> Option<&str> {
        let found =
            self.convictions.iter().find(|conviction| conviction.letter == letter && conviction.subject == *subject);
        found.map(|conviction| &*conviction.message)
    }

    pub fn note_settled(&mut self, subject: &Subject) {
        self.convictions.iter_mut().for_each(|conviction| conviction.settled |= conviction.subject == *subject);
    }

    /// What was settled in an abandoned transaction will come again, perhaps after another commit.
    pub fn note_abort(&mut self) {
        self.convictions.iter_mut().for_each(|conviction| conviction.settled = false);
    }

    /// After a commit, forgets convictions that may no longer hold.
    pub fn review(&mut self, revision: u32) {
        self.convictions.retain(|conviction| !conviction.settled);
        if std::mem::replace(&mut self.revision, revision) != revision || !self.is_aroused() {
            self.convictions.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conviction_lasts_until_its_subjects_fate_is_committed() {
        let (mut suspicion, subject) = (Suspicion::default(), Subject::Record(Partition::new("in", 0), 7));
        suspicion.convict(Conviction { subject: subject.clone(), letter: false, message: "no".into(), settled: false });
        suspicion.note_settled(&subject);
        suspicion.note_abort();
        suspicion.review(0);
        assert_eq!(suspicion.conviction(&subject, false), Some("no"));
        suspicion.note_settled(&subject);
        suspicion.review(0);
        assert_eq!(suspicion.conviction(&subject, false), None);
    }
}
