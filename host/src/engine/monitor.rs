//! Probes Kafka once a second: whether it answers, and where the inputs end. Keeps a short history.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use super::Engine;
use crate::catalog::Transform;
use crate::clock::now_ms;
use crate::kafka::{self, Admin, Partition, Position};

const POINT_EVERY_MS: i64 = 1900;
const MAX_POINTS: usize = 450;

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
    /// By transform id and partition, the last offset reported, for while there is no owner.
    pub(super) offsets: Mutex<BTreeMap<String, BTreeMap<Partition, i64>>>,
    history: Mutex<BTreeMap<String, VecDeque<Point>>>,
}

impl Monitor {
    pub fn history(&self, transform_id: &str) -> Vec<Point> {
        self.history.lock().get(transform_id).map(|points| points.iter().copied().collect()).unwrap_or_default()
    }

    pub fn refresh_ends(&self, admin: &Admin, transforms: &[Arc<Transform>]) -> kafka::Result<()> {
        let inputs: Vec<_> =
            transforms.iter().flat_map(|transform| &transform.spec().inputs).map(String::as_str).collect();
        let found = admin.describe(&inputs)?;
        let partitions: Vec<_> =
            found.iter().flat_map(|(topic, info)| Partition::all(topic, info.partitions)).collect();
        let offsets = admin.offsets(&partitions, Position::StableEnd);
        let mut ends = self.ends.lock();
        ends.retain(|topic, _| found.contains_key(topic) || !inputs.contains(&&**topic));
        for (topic, info) in &found {
            let end = |partition| offsets.as_ref().ok()?.get(&partition).copied();
            ends.insert(topic.clone(), Partition::all(topic, info.partitions).map(end).collect());
        }
        offsets.map(drop)
    }
}

pub fn sample(engine: &Engine) {
    let (link, monitor) = (&engine.cluster.link, &engine.monitor);
    // The second try goes to another broker, if there is one.
    link.set_health(link.admin.broker_count().or_else(|_| link.admin.broker_count()).map(drop));
    let transforms = engine.cluster.catalog.transforms();
    // One unreadable input must not hide the lag of the others.
    if link.health().is_ok()
        && monitor.refresh_ends(&link.admin, &transforms).is_err_and(|error| error.cause == kafka::Cause::Denied)
    {
        transforms.chunks(1).for_each(|transform| drop(monitor.refresh_ends(&link.admin, transform)));
    }
    monitor.ends.lock().retain(|topic, _| transforms.iter().any(|transform| transform.spec().inputs.contains(topic)));

    let (board, at) = (engine.status_board(), now_ms());
    let (mut offsets, mut history) = (BTreeMap::new(), monitor.history.lock());
    history.retain(|id, _| transforms.iter().any(|transform| transform.id == *id));
    for transform in &transforms {
        let status = board.status(transform);
        let known = status
            .partitions
            .iter()
            .filter_map(|status| Some((Partition::new(&status.topic, status.partition), status.offset?)));
        offsets.insert(transform.id.clone(), known.collect());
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
    *monitor.offsets.lock() = offsets;
}
