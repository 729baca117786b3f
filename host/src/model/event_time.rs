//! The rules of event time, shared by a task's clock and by the watermark of a transform's outputs.

use std::sync::Arc;

use super::partition::Partition;
use super::time_rules::TimeRules;
use super::watermark::{HeldBy, Watermark};

/// What one input partition, or one writer of it, lets time be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bound {
    /// Nothing older is still to come. `None` promises nothing.
    pub time: Option<i64>,
    /// Whether it may move time forward, rather than only keep it from passing `time`. A writer that
    /// has never emitted may yet turn out to stamp its outputs with quite other times.
    pub pushes: bool,
    /// The last wall time at which it was known to be idle, if it still seems so.
    pub idle_as_of: Option<i64>,
}

/// How far time may go, with the bounds that `count` holding it back.
pub fn time_within(bounds: &[Bound], counts: impl Fn(&Bound) -> bool) -> Option<i64> {
    let furthest = bounds.iter().filter(|bound| bound.pushes).filter_map(|bound| bound.time).max()?;
    bounds.iter().filter(|bound| counts(bound)).try_fold(furthest, |least, bound| Some(least.min(bound.time?)))
}

/// The index of the bound that holds time back.
pub fn slowest(bounds: &[Bound]) -> Option<usize> {
    let active = bounds.iter().enumerate().filter(|(_, bound)| bound.idle_as_of.is_none());
    active.min_by_key(|(_, bound)| bound.time).map(|(index, _)| index)
}

/// Moves time past idle inputs. Word that an input is idle is always a little old, and it may have
/// woken since. So a time counts only once the input has been found idle *after* the others reached it.
#[derive(Default)]
pub struct IdleAdvance {
    proposal: Option<Proposal>,
}

struct Proposal {
    at_ms: i64,
    time: i64,
    passed_over: Vec<bool>,
}

impl IdleAdvance {
    /// `read_at_ms` is no earlier than the moment at which the bounds' times were reached.
    pub fn advance(&mut self, bounds: &[Bound], read_at_ms: i64, rules: &TimeRules) -> Option<i64> {
        let confirmed = self.confirm(bounds);
        let passed_over: Vec<_> = bounds.iter().map(|bound| bound.idle_as_of.is_some()).collect();
        if self.proposal.is_none() && passed_over.contains(&true) {
            let quiet = rules.quiet_seconds.filter(|_| !passed_over.contains(&false));
            let quiet = quiet.map(|seconds| read_at_ms - 1000 * i64::from(seconds));
            let time = time_within(bounds, |bound| bound.idle_as_of.is_none()).max(quiet);
            self.proposal = time.map(|time| Proposal { at_ms: read_at_ms, time, passed_over });
        }
        confirmed.max(self.confirm(bounds))
    }

    fn confirm(&mut self, bounds: &[Bound]) -> Option<i64> {
        let proposal = self.proposal.take().filter(|proposal| proposal.passed_over.len() == bounds.len())?;
        let mut passed_over = bounds.iter().zip(&proposal.passed_over).filter(|(_, passed_over)| **passed_over);
        let idle_as_of = passed_over.try_fold(i64::MAX, |least, (bound, _)| Some(least.min(bound.idle_as_of?)))?;
        if idle_as_of < proposal.at_ms {
            self.proposal = Some(proposal);
            return None;
        }
        Some(proposal.time)
    }
}

/// How far a reader of one partition has come with one transform that writes it.
#[derive(Clone, Debug)]
pub struct WriterProgress {
    pub id: String,
    pub name: String,
    /// As in `TopicWriter`.
    pub time_field: Option<String>,
    pub out_of_order_ms: i64,
    /// The latest that the reader has passed.
    pub watermark: Option<Arc<Watermark>>,
    /// Whether the reader has found nothing after that.
    pub is_at_its_end: bool,
}

impl WriterProgress {
    pub fn complete_as_of(&self) -> Option<i64> {
        self.watermark.as_ref()?.complete_as_of
    }

    pub fn time(&self) -> Option<i64> {
        self.watermark.as_ref()?.time
    }
}

/// Whose each of a partition's bounds is.
pub fn holders_of(partition: &Partition, writers: &[WriterProgress]) -> Vec<HeldBy> {
    let holder = |writer| HeldBy { topic: partition.topic.clone(), partition: partition.number, writer };
    if writers.is_empty() {
        vec![holder(None)]
    } else {
        writers.iter().map(|writer| holder(Some(writer.name.clone()))).collect()
    }
}

/// What is known of one input partition at a moment.
pub struct InputFacts<'a> {
    /// None for a source.
    pub writers: &'a [WriterProgress],
    pub greatest: Option<i64>,
    /// Whether `greatest` is of timestamps that were set after the writers, which they cannot speak for.
    pub restamped: bool,
    /// When its leader last said that there was no more, if that has been so for `idle_seconds`.
    pub idle_as_of: Option<i64>,
}

/// Turns what is known of one input partition into bounds.
#[derive(Default)]
pub struct InputTime {
    /// A wall time, and the greatest timestamp by then.
    sample: Option<(i64, Option<i64>)>,
    /// The greatest timestamp as of a moment that every writer has since caught up with. In a
    /// re-keyed topic the plain greatest is only that of the fastest partition upstream.
    settled: Option<i64>,
}

impl InputTime {
    /// Adds one for a source, and otherwise one for each writer.
    pub fn add_bounds(&mut self, facts: &InputFacts, rules: &TimeRules, now_ms: i64, bounds: &mut Vec<Bound>) {
        let allowing_disorder = |time: Option<i64>| time.map(|time| time.saturating_sub(rules.out_of_order_ms()));
        if facts.writers.is_empty() {
            return bounds.push(Bound {
                time: allowing_disorder(facts.greatest),
                pushes: true,
                idle_as_of: facts.idle_as_of,
            });
        }
        let complete_as_of = facts.writers.iter().map(WriterProgress::complete_as_of).min().flatten();
        if let Some((_, greatest)) = self.sample.take_if(|(at_ms, _)| complete_as_of >= Some(*at_ms)) {
            self.settled = greatest;
        }
        self.sample.get_or_insert((now_ms, facts.greatest));
        let newest_output = facts.writers.iter().filter_map(|writer| writer.watermark.as_ref()?.newest_output).max();
        bounds.extend(facts.writers.iter().map(|writer| {
            match writer.watermark.as_deref() {
                _ if facts.restamped || rules.field.is_some() && rules.field != writer.time_field => Bound {
                    // The writer's watermark, which allows for the sources' disorder, is not used here.
                    time: allowing_disorder(self.settled)
                        .min(self.settled.map(|time| time.saturating_sub(writer.out_of_order_ms))),
                    pushes: true,
                    // `None` is the least.
                    idle_as_of: facts.idle_as_of.min(complete_as_of).filter(|_| self.settled == facts.greatest),
                },
                None => Bound::default(),
                Some(watermark) => {
                    // Only another producer can have written something newer than all the writers' outputs.
                    let outsiders = self.settled.filter(|_| watermark.idle && self.settled > newest_output);
                    Bound {
                        time: watermark.time.max(allowing_disorder(outsiders)),
                        pushes: watermark.newest_output.is_some() || outsiders.is_some(),
                        idle_as_of: watermark.complete_as_of.filter(|_| watermark.idle && writer.is_at_its_end),
                    }
                }
            }
        }));
    }
}

/// Timestamps that were ahead of the wall clock: the least and the greatest. They move no clock
/// until it reaches them, so that one wild record cannot make all the others late.
#[derive(Clone, Copy, Default)]
pub struct FutureTimes(Option<(i64, i64)>);

impl FutureTimes {
    pub fn observe(&mut self, greatest: &mut Option<i64>, timestamp: Option<i64>, wall_ms: i64) {
        match timestamp {
            Some(time) if time > wall_ms => {
                self.0 = Some(self.0.map_or((time, time), |(least, most)| (least.min(time), most.max(time))));
            }
            _ => *greatest = timestamp.max(*greatest),
        }
    }

    /// The greatest that the wall clock has now reached.
    pub fn take_reached(&mut self, wall_ms: i64) -> Option<i64> {
        let (least, most) = self.0.take_if(|(least, _)| *least <= wall_ms)?;
        self.0 = (most > wall_ms).then_some((most, most));
        Some(if most > wall_ms { least } else { most })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(time: i64, idle_as_of: Option<i64>) -> Bound {
        Bound { time: Some(time), pushes: true, idle_as_of }
    }

    #[test]
    fn an_idle_input_is_passed_over_only_once_it_is_seen_idle_afterwards() {
        let (mut idle, rules) = (IdleAdvance::default(), TimeRules::default());
        assert_eq!(idle.advance(&[source(50, None), source(10, Some(990))], 1000, &rules), None);
        assert_eq!(idle.advance(&[source(70, None), source(10, Some(1005))], 1010, &rules), Some(50));
        // It had woken before the other reached 70.
        assert_eq!(idle.advance(&[source(80, None), source(20, None)], 1020, &rules), None);
        assert_eq!(idle.advance(&[source(80, Some(9000)), source(20, Some(9000))], 9000, &rules), Some(80));
    }

    #[test]
    fn a_silent_writer_holds_time_back_and_pushes_none() {
        let silent = Bound { time: Some(60), pushes: false, idle_as_of: None };
        assert_eq!(time_within(&[silent], |_| true), None);
        assert_eq!(time_within(&[silent, source(90, None)], |_| true), Some(60));
    }

    #[test]
    fn a_stage_that_reads_another_field_goes_by_its_own_records_and_the_sources_disorder() {
        let watermark = Watermark {
            writer: "w".into(),
            name: "w".into(),
            origin: None,
            at: 1,
            time: Some(900_000),
            newest_output: Some(900_000),
            idle: false,
            complete_as_of: Some(1),
            held_by: None,
            ends: [].into(),
        };
        let writers = [WriterProgress {
            id: "w".into(),
            name: "w".into(),
            time_field: Some("/shipped".into()),
            out_of_order_ms: 60_000,
            watermark: Some(watermark.into()),
            is_at_its_end: false,
        }];
        let facts = InputFacts { writers: &writers, greatest: Some(100_000), restamped: false, idle_as_of: None };
        for (field, expected) in [("/shipped", 900_000), ("/ordered", 40_000)] {
            let rules = TimeRules { field: Some(field.into()), ..TimeRules::default() };
            let (mut input, mut bounds) = (InputTime::default(), Vec::new());
            (0..2).for_each(|now_ms| input.add_bounds(&facts, &rules, now_ms, &mut bounds));
            assert_eq!(bounds[1].time, Some(expected), "{field}");
        }
    }

    #[test]
    fn a_future_timestamp_counts_once_the_wall_clock_reaches_it() {
        let (mut future, mut greatest) = (FutureTimes::default(), None);
        [5, 9999, 120].into_iter().for_each(|time| future.observe(&mut greatest, Some(time), 100));
        assert_eq!((greatest, future.take_reached(119), future.take_reached(120)), (Some(5), None, Some(120)));
        assert_eq!(future.take_reached(9998), None);
    }
}
