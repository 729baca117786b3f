//! One seed's run: a time of faults, and then a calm in which everything must come right.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use crate::broker::{self, BROKER, Broker};
use crate::engine::Status;
use crate::faults::{self, FAULTS, some_time};
use crate::hosts::{CLUSTER, Hosts};
use crate::model::{Checkpoint, CommitSummary, Namespace, envelope};
use crate::workloads::{self, Finding, Workload};
use crate::{control, runtime, truncations};

const STORM: Duration = Duration::from_secs(90);
/// After this, no request from the storm is still on its way.
const STRAGGLERS: Duration = Duration::from_secs(16);
/// Work that is not done this long after the last fault has stalled.
const RECOVERY: Duration = Duration::from_secs(90);

pub struct Outcome {
    pub verdict: Result<(), String>,
    pub faults: BTreeMap<&'static str, u64>,
    pub simulated: Duration,
    /// Of every committed record, with its time.
    pub digest: u64,
}

pub fn run(seed: u64) -> Outcome {
    fastrand::seed(seed);
    let verdict = Rc::new(RefCell::new(Ok(())));
    let slot = verdict.clone();
    let skew_ms = [0, 500, 3000][fastrand::usize(..3)];
    runtime::skew_clocks(skew_ms);
    let ran = runtime::run(move || *slot.borrow_mut() = play(workloads::choose(seed, skew_ms)));
    let verdict = ran.and(verdict.replace(Ok(())));
    Outcome { verdict, faults: FAULTS.take().counts, simulated: runtime::elapsed(), digest: BROKER.take().digest() }
}

fn play(workload: Rc<dyn Workload>) -> Result<(), String> {
    broker::start(fastrand::bool());
    workload.create_topics();
    let hosts = Hosts::start(fastrand::usize(2..=3), workload.modules());
    for module in workload.modules() {
        while !hosts.change(module.name, "upload", |engine, request| {
            control::upload(engine, &request.write, module.name, module.name.as_bytes(), None)
        }) {}
    }
    FAULTS.with_borrow_mut(|faults| faults.rate = 0.01 * 20f64.powf(fastrand::f64()));
    let (calm_at, busy) = (runtime::elapsed() + STORM, Rc::new(Cell::new(0)));
    let repeat = |name, least_ms, most_ms, step: fn(&dyn Workload, &Hosts)| {
        let (workload, hosts, busy) = (workload.clone(), hosts.clone(), busy.clone());
        busy.set(busy.get() + 1);
        runtime::spawn_on(0, name, move || {
            while runtime::elapsed() < calm_at {
                step(&*workload, &hosts);
                runtime::sleep(some_time(least_ms, most_ms));
            }
            busy.set(busy.get() - 1);
        });
    };
    if fastrand::u8(..4) == 0 {
        truncations::start(calm_at);
    }
    repeat("producer", 10, 1000, |workload, _| workload.produce());
    repeat("operator", 100, 8000, |workload, hosts| workload.operate(hosts));
    repeat("nemesis", 500, 8000, |_, hosts| strike(hosts));
    runtime::sleep(STORM);
    FAULTS.with_borrow_mut(|faults| faults.rate = 0.0);
    while busy.get() > 0 {
        runtime::sleep(Duration::from_millis(100));
    }
    runtime::sleep(STRAGGLERS);

    let deadline = runtime::elapsed() + RECOVERY + workload.delay();
    loop {
        workload.mend(&hosts);
        runtime::sleep(Duration::from_secs(2));
        match workload.check() {
            Ok(()) => return Ok(()),
            Err(Finding::Anomaly(anomaly)) => return Err(anomaly),
            Err(Finding::Unfinished(what)) if runtime::elapsed() > deadline => {
                return Err(format!("a stall or a loss: {what}\n{}", statuses(&hosts)));
            }
            Err(Finding::Unfinished(_)) => {}
        }
    }
}

fn statuses(hosts: &Hosts) -> String {
    let statuses = hosts.ask(|engine| {
        let describe = |name: &str, Status { state, problems, partitions, event_time, held_by, .. }| {
            let partitions: String = partitions.iter().map(|partition| format!("\n  {partition:?}")).collect();
            format!("{name}: {state:?} {problems:?} {event_time:?} {held_by:?}{partitions}\n")
        };
        Ok(engine
            .cluster
            .catalog
            .transforms()
            .iter()
            .map(|transform| describe(&transform.name, engine.view().status(transform)))
            .collect())
    });
    statuses.and_then(Result::ok).unwrap_or_default()
}

/// Always as far back as a commit that the hosts have recorded: they cannot miss a later one.
fn forget_commits(broker: &mut Broker, until: Duration) {
    let mut recorded = BTreeMap::new();
    for stored in broker.committed(&Namespace::new(CLUSTER).topic("commits")).into_iter().flatten() {
        let record = stored.record.borrow();
        recorded.insert(record.key.map(Vec::from), envelope::decode::<CommitSummary>(&record));
    }
    for (name, group) in &mut broker.groups {
        group.forget(until, |at, commit| {
            let summary = Checkpoint::decode(commit).map(|checkpoint| checkpoint.summary(commit.offset));
            recorded.get(&Some(format!("{name}/{}/{}", at.topic, at.number).into_bytes())) == Some(&summary)
        });
    }
}

/// One fault that is not a request's.
fn strike(hosts: &Hosts) {
    let Some((host, engine)) = fastrand::choice(hosts.running()) else {
        return;
    };
    let pause = some_time(500, 15_000);
    let until = runtime::elapsed() + pause;
    let alter = |kind, change: &dyn Fn(&mut faults::Connection)| {
        faults::alter(host, change);
        kind
    };
    faults::count(match fastrand::u8(..15) {
        0 => {
            faults::crash(host);
            "a host crashes"
        }
        1 => {
            runtime::spawn_on(host, "signal", move || {
                engine.stop(Duration::from_secs(10));
                faults::crash(host);
            });
            "a host is stopped"
        }
        2 => {
            faults::freeze(host, pause);
            "a host freezes"
        }
        3 => alter("a host is cut off", &|connection| connection.cut_off_until = until),
        4 | 5 => alter("a host is late for the catalog", &|connection| connection.catalog_late_until = until),
        6 => alter("a host's fetches are late", &|connection| connection.fetches_late_until = until),
        7 => alter("a host meets a quota", &|connection| connection.quota = (some_time(5, 100), until)),
        8 => alter("a disk is full", &|connection| connection.disk_full_until = until),
        9 => {
            BROKER.with_borrow_mut(|broker| {
                broker.groups.values_mut().for_each(|group| group.remove(|seat| seat.host == host))
            });
            "a host's heartbeats are lost"
        }
        10 => {
            BROKER.with_borrow_mut(|broker| broker.groups.values_mut().for_each(|group| group.rebalance()));
            "the groups rebalance"
        }
        11 => {
            BROKER.with_borrow_mut(|broker| forget_commits(broker, until));
            "the coordinator forgets commits"
        }
        12 | 13 => {
            BROKER.with_borrow_mut(Broker::move_leaders);
            "leaders move"
        }
        _ => {
            BROKER.with_borrow_mut(|broker| broker.compact());
            "the logs are compacted"
        }
    });
    tracing::debug!("FAULT on host {host}, for {pause:?}");
}
