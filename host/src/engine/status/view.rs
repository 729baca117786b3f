//! A transform's status across the cluster, put together from the live hosts' reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::Unread;
use crate::engine::host::Engine;
use crate::model::{
    Halt, HeldBy, HostReport, Partition, PartitionReport, PartitionState, ProblemCode, Restore, Rollout, Tally,
    Transform, TransformReport, Trial,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransformState {
    Starting,
    Restoring,
    Running,
    Paused,
    Halted,
    Failing,
}

impl TransformState {
    pub fn name(self) -> &'static str {
        ["starting", "restoring", "running", "paused", "halted", "failing"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Status {
    pub state: TransformState,
    /// The consumer group's id.
    pub group: String,
    pub lag: Option<i64>,
    pub problems: Vec<HostProblem>,
    pub records_in: u64,
    pub records_out: u64,
    pub errors: u64,
    pub late: u64,
    pub event_time: Option<i64>,
    pub held_by: Option<HeldBy>,
    pub rate_in: f64,
    pub rate_out: f64,
    pub rate_errors: f64,
    pub partitions: Vec<PartitionStatus>,
}

#[derive(Clone, Debug)]
pub struct HostProblem {
    pub host: String,
    pub code: ProblemCode,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: i32,
    pub state: PartitionState,
    pub host: Option<String>,
    pub worker: Option<usize>,
    pub revision: Option<u32>,
    /// The next offset to process, as committed.
    pub offset: Option<i64>,
    pub end: Option<i64>,
    pub lag: Option<i64>,
    pub restore: Option<Restore>,
    pub redriving: bool,
    pub halt: Option<Halt>,
    pub event_time: Option<i64>,
    pub waiting_for: Option<String>,
}

impl PartitionStatus {
    pub fn place(&self) -> Partition {
        Partition::new(&self.topic, self.partition)
    }
}

/// The cluster at one moment.
pub struct ClusterView<'a> {
    engine: &'a Engine,
    /// The most recently heard first, so this host's own.
    pub hosts: Vec<Arc<HostReport>>,
}

impl Engine {
    pub fn view(&self) -> ClusterView<'_> {
        let mut peers = self.cluster.roster.peers();
        peers.sort_by_key(|peer| std::cmp::Reverse(peer.heard));
        let live = peers.into_iter().filter(|peer| peer.alive).map(|peer| peer.report);
        ClusterView { engine: self, hosts: [Arc::new(self.report())].into_iter().chain(live).collect() }
    }
}

impl ClusterView<'_> {
    pub fn own_id(&self) -> &str {
        &self.hosts[0].id
    }

    /// Each host's id and report.
    pub fn reports(&self, transform: &Transform) -> impl Iterator<Item = (&String, &TransformReport)> {
        self.hosts.iter().filter_map(|host| Some((&host.id, host.transforms.get(&transform.id)?)))
    }

    /// All hosts' parts in a rollout, added up.
    pub fn trial(&self, transform: &Transform, rollout: &Rollout) -> Trial {
        let mut total = Trial { rollout: rollout.id, tally: Tally::default(), cannot_start: None };
        for trial in self
            .reports(transform)
            .filter_map(|(_, report)| report.trial.as_ref())
            .filter(|trial| trial.rollout == rollout.id)
        {
            total.tally.add(&trial.tally);
            total.cannot_start = total.cannot_start.or(trial.cannot_start.clone());
        }
        total
    }

    /// A partition whose offset is not known counts from its beginning.
    pub fn unread(&self, transform: &Transform) -> Unread {
        self.partitions(transform).iter().map(|status| (status.place(), status.offset.unwrap_or(0))).collect()
    }

    /// Each partition's owner, and what it says.
    pub fn claims(&self, transform: &Transform) -> BTreeMap<Partition, (&String, &PartitionReport)> {
        let mut claims = BTreeMap::new();
        for (host, report) in self.reports(transform) {
            for claim in &report.partitions {
                claims.entry(Partition::new(&claim.topic, claim.partition)).or_insert((host, claim));
            }
        }
        claims
    }

    /// With state, that of the task that is furthest behind; without, the watermark of the outputs.
    fn event_time(&self, transform: &Transform) -> (Option<i64>, Option<HeldBy>) {
        if !transform.spec().state {
            let latest = self.engine.cluster.watermarks.latest(transform);
            return latest.map_or((None, None), |watermark| (watermark.time, watermark.held_by.clone()));
        }
        // A task that has no time yet is left out: its partitions may never get a record.
        let claims = self.claims(transform).into_values().map(|(_, claim)| claim);
        let slowest = claims.min_by_key(|claim| (claim.event_time.is_none(), claim.event_time));
        slowest.map_or((None, None), |claim| (claim.event_time, claim.held_by.clone()))
    }

    pub(in crate::engine) fn partitions(&self, transform: &Transform) -> Vec<PartitionStatus> {
        let claims = self.claims(transform);
        let monitor = &self.engine.monitor;
        let (ends, offsets) = (monitor.ends.lock(), monitor.offsets.lock());
        let mut partitions = Vec::new();
        for topic in &transform.spec().inputs {
            let ends = ends.get(topic).map_or(&[][..], Vec::as_slice);
            let claimed = claims.keys().rfind(|claimed| claimed.topic == *topic).map_or(0, |last| last.number + 1);
            for partition in 0..claimed.max(ends.len() as i32) {
                let (host, claim) = claims.get(&Partition::new(topic, partition)).copied().unzip();
                let remembered = || offsets.get(&transform.id)?.get(&Partition::new(topic, partition)).copied()?;
                let halted = claim.is_some_and(|claim| claim.halt.is_some());
                let offset = claim.and_then(|claim| claim.offset).or_else(|| remembered().filter(|_| !halted));
                let end = ends.get(partition as usize).copied().flatten().map(|end| end.offset);
                let blocked = monitor.growth.lock().behind_open_transaction(&Partition::new(topic, partition));
                let gaps = |offset| self.engine.backlog_counts.gaps(&(Partition::new(topic, partition), offset));
                let open_transaction = || {
                    (blocked > 0 && offset >= end)
                        .then(|| format!("another producer to end its transaction, which holds back {blocked} offsets"))
                };
                partitions.push(PartitionStatus {
                    topic: topic.clone(),
                    partition,
                    state: claim.map_or(PartitionState::Unassigned, |claim| claim.state),
                    host: host.cloned(),
                    worker: claim.map(|claim| claim.worker),
                    revision: claim.map(|claim| claim.revision),
                    offset,
                    end,
                    lag: offset.zip(end).map(|(offset, end)| (end + blocked - offset - gaps(offset)).max(0)),
                    restore: claim.and_then(|claim| claim.restore),
                    redriving: claim.is_some_and(|claim| claim.redriving),
                    halt: claim.and_then(|claim| claim.halt.clone()),
                    event_time: claim.and_then(|claim| claim.event_time),
                    waiting_for: claim.and_then(|claim| claim.waiting_for.clone()).or_else(open_transaction),
                });
            }
        }
        partitions
    }

    pub fn status(&self, transform: &Transform) -> Status {
        let link = &self.engine.cluster.link;
        let partitions = self.partitions(transform);
        let reported = self
            .reports(transform)
            .flat_map(|(host, report)| report.problems.iter().map(move |problem| (&**host, problem.clone())));
        let outage = link.health().err().map(|error| (self.own_id(), error.into()));
        let mut problems: Vec<_> = outage
            .into_iter()
            .chain(reported)
            .map(|(host, problem)| HostProblem { host: host.to_owned(), code: problem.code, message: problem.message })
            .collect();
        problems.dedup_by(|a, b| (&a.host, a.code) == (&b.host, b.code));

        let current = |partition: &&PartitionStatus| partition.revision == Some(transform.revision());
        let any = |state| partitions.iter().filter(current).any(|partition| partition.state == state);
        let settled = if transform.spec().paused { PartitionState::Paused } else { PartitionState::Running };
        let state = if !problems.is_empty() {
            TransformState::Failing
        } else if any(PartitionState::Halted) {
            TransformState::Halted
        } else if any(PartitionState::Restoring) {
            TransformState::Restoring
        } else if partitions.is_empty()
            || !partitions.iter().all(|partition| current(&partition) && partition.state == settled)
        {
            TransformState::Starting
        } else if transform.spec().paused {
            TransformState::Paused
        } else {
            TransformState::Running
        };
        let count = |pick: fn(&TransformReport) -> u64| self.reports(transform).map(|(_, report)| pick(report)).sum();
        let rate = |pick: fn(&TransformReport) -> f64| {
            self.reports(transform).fold(0.0, |sum, (_, report)| sum + pick(report))
        };
        let (event_time, held_by) = self.event_time(transform);
        Status {
            state,
            event_time,
            held_by,
            late: count(|report| report.counts.late),
            group: link.namespace.group(&transform.name, &transform.id),
            lag: partitions
                .iter()
                .map(|partition| partition.lag)
                .sum::<Option<i64>>()
                .filter(|_| !partitions.is_empty()),
            problems,
            records_in: count(|report| report.counts.records_in),
            records_out: count(|report| report.counts.records_out),
            errors: count(|report| report.counts.errors),
            rate_in: rate(|report| report.rates.records_in),
            rate_out: rate(|report| report.rates.records_out),
            rate_errors: rate(|report| report.rates.errors),
            partitions,
        }
    }
}
