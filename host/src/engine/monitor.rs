//! Probes Kafka once a second: whether it answers, which topics exist, and where the inputs end.
//! Keeps a short history.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use super::status::PartitionStatus;
use super::{Checkpoint, Engine, Resume};
use crate::catalog::Transform;
use crate::clock::now_ms;
use crate::kafka::{self, Admin, Partition, Survey, TopicInfo};

const POINT_EVERY_MS: i64 = 1900;
const MAX_POINTS: usize = 450;
const LOOK_UP_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Point {
    pub at: i64,
    pub rate_in: f64,
    pub rate_out: f64,
    pub rate_errors: f64,
    #[schema(required)]
    pub lag: Option<i64>,
    #[schema(required)]
    pub latency_ms: Option<i64>,
}

#[derive(Default)]
pub struct Monitor {
    /// By topic, each partition's last stable offset.
    pub(super) ends: Mutex<BTreeMap<String, Vec<Option<i64>>>>,
    /// By transform id and partition, the last offset known, for while no owner reports one.
    pub(super) offsets: Mutex<BTreeMap<String, BTreeMap<Partition, Option<i64>>>>,
    /// Those of every transform's topics that the last request described.
    topics: Mutex<BTreeMap<String, TopicInfo>>,
    history: Mutex<BTreeMap<String, VecDeque<Point>>>,
}

impl Monitor {
    pub fn history(&self, transform_id: &str) -> Vec<Point> {
        self.history.lock().get(transform_id).map(|points| points.iter().copied().collect()).unwrap_or_default()
    }

    /// The last stable offset, if the last probe learned it.
    pub fn end(&self, partition: &Partition) -> Option<i64> {
        *self.ends.lock().get(&partition.topic)?.get(partition.number as usize)?
    }

    /// Whether the last probe found these topics as `expected`.
    pub fn saw(&self, names: &[String], expected: &BTreeMap<String, TopicInfo>) -> bool {
        let topics = self.topics.lock();
        names.iter().all(|name| topics.get(name) == expected.get(name))
    }

    fn remember(&self, transform: &Transform, offsets: impl Iterator<Item = (Partition, Option<i64>)>) {
        self.offsets.lock().entry(transform.id.clone()).or_default().extend(offsets);
    }

    pub fn refresh_ends(&self, admin: &Admin, transforms: &[Arc<Transform>]) {
        let inputs = inputs_of(transforms);
        if let Ok(survey) = admin.survey(&inputs) {
            self.read_ends(admin, &inputs, &survey);
        }
    }

    fn read_ends(&self, admin: &Admin, inputs: &BTreeSet<&String>, survey: &Survey) {
        // Asking for a partition with no leader has librdkafka wait for one, and that code has a race.
        let led: Vec<_> = survey.led.iter().filter(|at| inputs.contains(&at.topic)).cloned().collect();
        let known = admin.known_stable_ends(&led);
        let mut ends = self.ends.lock();
        for &input in inputs {
            ends.remove(input);
            if let Some(info) = survey.topics.get(input) {
                let end = |partition| known.get(&partition).copied();
                ends.insert(input.clone(), Partition::all(input, info.partitions).map(end).collect());
            }
        }
    }
}

fn inputs_of(transforms: &[Arc<Transform>]) -> BTreeSet<&String> {
    transforms.iter().flat_map(|transform| &transform.spec().inputs).collect()
}

pub fn sample(engine: &Engine) {
    let (link, monitor) = (&engine.cluster.link, &engine.monitor);
    // The second try goes to another broker, if there is one.
    link.set_health(link.admin.brokers().or_else(|_| link.admin.brokers()).map(drop));
    let transforms = engine.cluster.catalog.transforms();
    let inputs = inputs_of(&transforms);
    if link.health().is_ok() {
        let survey = link.admin.survey(transforms.iter().flat_map(|transform| transform.topics()));
        *monitor.topics.lock() = survey.as_ref().map(|survey| survey.topics.clone()).unwrap_or_default();
        if let Ok(survey) = survey {
            monitor.read_ends(&link.admin, &inputs, &survey);
        }
    }
    monitor.ends.lock().retain(|topic, _| inputs.contains(topic));

    let (board, at) = (engine.status_board(), now_ms());
    let is_live = |id: &String| transforms.iter().any(|transform| transform.id == *id);
    monitor.offsets.lock().retain(|id, _| is_live(id));
    let mut history = monitor.history.lock();
    history.retain(|id, _| is_live(id));
    for transform in &transforms {
        let status = board.status(transform);
        let owned = status.partitions.iter().filter(|status| status.host.is_some());
        monitor.remember(transform, owned.map(|status| (status.place(), status.offset)));
        let points = history.entry(transform.id.clone()).or_default();
        if points.back().is_none_or(|last| at - last.at >= POINT_EVERY_MS) {
            let latency_ms = board.reports(transform).filter_map(|(_, report)| report.latency_ms).max();
            points.push_back(Point {
                at,
                rate_in: status.rate_in,
                rate_out: status.rate_out,
                rate_errors: status.rate_errors,
                lag: status.lag,
                latency_ms,
            });
            points.drain(..points.len().saturating_sub(MAX_POINTS));
        }
    }
}

/// Asks Kafka for the offsets that no owner reports. A transform that cannot run is the one whose
/// lag matters most.
pub fn unowned_offsets() -> impl FnMut(&Engine) {
    let mut due = BTreeMap::<String, Instant>::new();
    move |engine| {
        let (board, before) = (engine.status_board(), std::mem::take(&mut due));
        for transform in engine.cluster.catalog.transforms() {
            let partitions = board.partitions(&transform);
            let unowned: Vec<_> =
                partitions.iter().filter(|status| status.host.is_none()).map(PartitionStatus::place).collect();
            if unowned.is_empty() || engine.cluster.link.health().is_err() {
                continue;
            }
            let next = match before.get(&transform.id) {
                // Most partitions have an owner again by the next round.
                None => Instant::now(),
                Some(at) if *at <= Instant::now() && look_up(engine, &transform, &unowned).is_ok() => {
                    Instant::now() + LOOK_UP_EVERY
                }
                Some(at) => *at,
            };
            due.insert(transform.id.clone(), next);
        }
    }
}

fn look_up(engine: &Engine, transform: &Transform, partitions: &[Partition]) -> kafka::Result<()> {
    let committed = engine.committed(transform, partitions)?;
    let next_offset = |at: &Partition| {
        let origin = transform.origin(&at.topic, at.number)?;
        match Checkpoint::resume(committed.get(at), origin, u32::MAX) {
            Resume::Committed(offset, _) => Some(offset),
            Resume::Origin(_) => Some(origin.offset),
            Resume::Wait | Resume::Lost => None,
        }
    };
    engine.monitor.remember(transform, partitions.iter().map(|at| (at.clone(), next_offset(at))));
    Ok(())
}
