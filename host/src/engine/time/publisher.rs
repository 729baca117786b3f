//! Works out how far in event time each transform's outputs have come, from what its tasks have
//! committed, and publishes that. The owner of a transform's first partition does it.
//!
//! The order of the three reads is what makes a watermark true: first the tasks' committed offsets
//! and times, then the inputs' ends, and last the outputs' ends.

use std::collections::BTreeMap;

use crate::cluster::Watermarks;
use crate::engine::host::Engine;
use crate::engine::status::ClusterView;
use crate::kafka::Position;
use crate::model::{
    IdleAdvance, InputFacts, InputTime, Partition, PartitionTime, TimeRules, Transform, Watermark, WriterProgress,
    holders_of, slowest, time_within,
};
use crate::runtime::now_ms;

/// For a transform that nothing downstream waits for. A reader that comes later needs some history.
const UNAWAITED_EVERY_MS: i64 = 1000;
/// How recently a writer that has never emitted must have been caught up, for its time to be told.
const CAUGHT_UP_WITHIN_MS: i64 = 2000;

/// What a task has committed for one input partition.
type Claim = (Partition, i64, PartitionTime);

#[derive(Default)]
struct InputWatch {
    time: InputTime,
    /// The partition's end, and since when it has been there.
    end: Option<(i64, i64)>,
    /// A wall time, and the end just after it.
    sample: Option<(i64, i64)>,
    /// The latest of those times whose end the committed offset has passed.
    complete_as_of: Option<i64>,
}

impl InputWatch {
    /// Returns whether the partition is idle. `end` is the high watermark: records of an open
    /// transaction are on their way.
    fn observe(&mut self, offset: i64, end: Option<i64>, at_ms: i64, rules: &TimeRules) -> bool {
        for _ in 0..2 {
            self.complete_as_of =
                self.sample.take_if(|(_, end)| offset >= *end).map(|(at, _)| at).or(self.complete_as_of);
            self.sample = self.sample.or(end.map(|end| (at_ms, end)));
        }
        let Some(end) = end else {
            return false;
        };
        let (_, since) = *self.end.insert(self.end.filter(|(before, _)| *before == end).unwrap_or((end, at_ms)));
        offset >= end && at_ms - since >= rules.idle_ms()
    }
}

#[derive(Default)]
struct WriterWatch {
    origin: Option<i64>,
    inputs: BTreeMap<Partition, InputWatch>,
    idle_inputs: IdleAdvance,
    /// How far the inputs have come, and whether that is in the outputs' own timestamps.
    input_time: (Option<i64>, bool),
    /// When it was last looked at, and what had been committed then.
    looked: Option<(i64, Vec<Claim>)>,
    published: Option<Watermark>,
}

/// `None` while a partition has no owner, or its owner has not said: the writer then holds time back.
fn claims(view: &ClusterView, transform: &Transform, partitions: &[Partition]) -> Option<Vec<Claim>> {
    let claimed = view.claims(transform);
    if claimed.get(partitions.first()?)?.0 != view.own_id() {
        return None;
    }
    let claim = |partition: &Partition| {
        let report = claimed.get(partition)?.1;
        let (origin, time) = report.time?;
        let knows_timers =
            !transform.spec().state || partition.topic != transform.spec().inputs[0] || time.timers.is_some();
        let is_current = origin == transform.origin(&partition.topic, partition.number)?.sequence;
        // Readers would take a redriven output that the watermark does not know of for another producer's.
        let is_redriving = report.redriving || report.letters_asked_for != transform.letters_asked_for();
        (knows_timers && is_current && !is_redriving).then_some((partition.clone(), report.offset?, time))
    };
    partitions.iter().map(claim).collect()
}

impl WriterWatch {
    fn is_due(&self, claims: &[Claim], at_ms: i64) -> bool {
        self.looked.as_ref().is_none_or(|(at, before)| {
            at_ms - at >= UNAWAITED_EVERY_MS
                && (before != claims || !self.published.as_ref().is_some_and(|published| published.idle))
        })
    }

    /// Without the outputs' ends, which must be read afterwards.
    fn watermark(
        &mut self,
        transform: &Transform,
        claims: &[Claim],
        ends: &BTreeMap<Partition, i64>,
        at: i64,
        watermarks: &Watermarks,
    ) -> Watermark {
        let (rules, times) = (&transform.spec().time, claims.iter().map(|(.., time)| time));
        let restamps = times.clone().any(|time| time.restamps);
        if restamps != self.input_time.1 || transform.last_origin() != self.origin {
            *self = Self {
                origin: transform.last_origin(),
                input_time: (None, restamps),
                published: self.published.take(),
                ..Self::default()
            };
        }
        let (mut bounds, mut holders, mut complete_as_of) = (Vec::new(), Vec::new(), Some(at));
        for (partition, offset, time) in claims {
            let watch = self.inputs.entry(partition.clone()).or_default();
            let idle_as_of = watch.observe(*offset, ends.get(partition).copied(), at, rules).then_some(at);
            let writers = watermarks.progress(partition, &transform.inputs[&partition.topic].topic_id, *offset);
            let greatest = if restamps { time.newest_output } else { time.greatest };
            watch.time.add_bounds(
                &InputFacts { writers: &writers, greatest, restamped: restamps, idle_as_of },
                rules,
                at,
                &mut bounds,
            );
            holders.extend(holders_of(partition, &writers));
            complete_as_of = writers
                .iter()
                .map(WriterProgress::complete_as_of)
                .fold(complete_as_of.min(watch.complete_as_of), Ord::min);
        }
        let input_time =
            time_within(&bounds, |_| true).max(self.idle_inputs.advance(&bounds, at, rules)).max(self.input_time.0);
        self.input_time.0 = input_time;

        // A timer that is set may still emit, unless those that have fired show that this guest's do not.
        let timers = claims.iter().filter_map(|(partition, _, time)| Some((partition, time.timers?)));
        let hold_ms = timers.clone().filter_map(|(_, timers)| timers.hold_ms).max();
        let may_emit = hold_ms.is_some() || !timers.clone().any(|(_, timers)| timers.any_fired);
        let first_timer =
            timers.filter_map(|(partition, timers)| Some((timers.first.filter(|_| may_emit)?, partition))).min();
        let mut held_by = slowest(&bounds).map(|index| holders.swap_remove(index));
        if let Some((_, partition)) = first_timer.filter(|(first, _)| Some(*first) < input_time) {
            held_by = holders_of(partition, &[]).pop();
        }
        let time = input_time
            .map(|time| first_timer.map_or(time, |(first, _)| time.min(first)).saturating_sub(hold_ms.unwrap_or(0)));

        let newest_output = times.filter_map(|time| time.newest_output.max(time.newest_redriven)).max();
        Watermark {
            writer: transform.id.clone(),
            name: transform.name.clone(),
            origin: self.origin,
            at,
            // Until it has emitted, nothing says that its outputs will be stamped as its inputs are.
            time: time.filter(|_| newest_output.is_some() || complete_as_of >= Some(at - CAUGHT_UP_WITHIN_MS)),
            newest_output,
            idle: first_timer.is_none() && bounds.iter().all(|bound| bound.idle_as_of.is_some()),
            complete_as_of,
            held_by,
            ends: BTreeMap::new(),
        }
    }
}

pub fn watermark_publisher() -> impl FnMut(&Engine) {
    let mut watches = BTreeMap::<String, WriterWatch>::new();
    move |engine| {
        let (cluster, monitor) = (&engine.cluster, &engine.monitor);
        let (transforms, flows) = (cluster.catalog.transforms(), cluster.catalog.flows());
        watches.retain(|id, _| transforms.iter().any(|transform| transform.id == *id));
        if transforms.is_empty() || cluster.link.health().is_err() {
            return;
        }
        let (view, at) = (engine.view(), now_ms());
        let due = transforms.iter().filter_map(|transform| {
            let claims =
                claims(&view, transform, &Partition::of_topics(&monitor.described(&transform.spec().inputs)?))?;
            let is_due = flows.is_awaited(&transform.id)
                || watches.get(&transform.id).is_none_or(|watch| watch.is_due(&claims, at));
            is_due.then_some((transform, claims, monitor.described(&transform.spec().outputs)?))
        });
        let due: Vec<_> = due.collect();
        let inputs = due.iter().flat_map(|(_, claims, _)| claims).map(|(partition, ..)| partition.clone());
        let input_ends = monitor.list_offsets(engine.admin(), &inputs.collect(), Position::TrueEnd);
        // The high watermarks: the last stable offset can stop short of committed records.
        let outputs = due.iter().flat_map(|(.., outputs)| Partition::of_topics(outputs));
        let output_ends = monitor.list_offsets(engine.admin(), &outputs.collect(), Position::TrueEnd);

        let mut news = Vec::new();
        for (transform, claims, outputs) in due {
            let watch = watches.entry(transform.id.clone()).or_default();
            let mut watermark = watch.watermark(transform, &claims, &input_ends, at, &cluster.watermarks);
            for (topic, info) in outputs {
                // A partition whose leader has not answered is never passed.
                let ends = Partition::all(&topic, info.partitions)
                    .map(|partition| output_ends.get(&partition).copied().unwrap_or(i64::MAX));
                watermark.ends.insert(info.id, ends.collect());
            }
            watch.looked = Some((at, claims));
            let before = watch.published.replace(watermark.clone());
            let is_repeat = |before: &Watermark| {
                Watermark { at, complete_as_of: watermark.complete_as_of, ..before.clone() } == watermark
            };
            if flows.is_awaited(&transform.id) || !before.as_ref().is_some_and(is_repeat) {
                news.push((watermark, before.map(|before| before.at)));
            }
        }
        if !news.is_empty()
            && let Err(error) = cluster.watermarks.publish(&news)
        {
            tracing::debug!("{error}");
            news.iter().filter_map(|(watermark, _)| watches.remove(&watermark.writer)).for_each(drop);
        }
    }
}
