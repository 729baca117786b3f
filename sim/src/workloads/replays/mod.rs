//! Three stages that an operator keeps reprocessing, while late records correct their windows.

mod check;
mod guests;

use std::cell::Cell;

use serde_json::json;

use super::common::{
    Finding, Workload, append, create_topic, disturb, keep_running, one_in, only_at, order, partition_count, pick,
    running, spec,
};
use crate::broker::BROKER;
use crate::control::{self, Reprocess};
use crate::guests::{Module, record};
use crate::hosts::Hosts;
use crate::model::{Partition, Spec, format_ms};
use crate::runtime::now_ms;

const SALES: &str = "sales";
const STAGES: [&str; 3] = ["scaled", "short", "long"];
const LONG_MS: i64 = 10_000;
const BACKLOG_MS: i64 = 300_000;
const MOST_LATE_MS: i64 = 12_000;

#[derive(Default)]
pub struct Replays {
    /// Once the faults have ended: the factor, the short windows' size, and the time by which all must have come out.
    settled: Cell<Option<(i64, i64, i64)>>,
}

fn first_spec(stage: usize) -> Spec {
    let (input, outputs) = (if stage == 0 { SALES } else { STAGES[stage - 1] }, [STAGES[stage]]);
    let (module, config) = match stage {
        0 => ("scale", json!({"factor": "1"})),
        1 => ("totals", json!({"size": "2000", "corrections": "20000"})),
        _ => ("totals", json!({"size": LONG_MS.to_string(), "corrections": "30000"})),
    };
    spec(json!({"module": module, "inputs": [input], "outputs": outputs, "state": stage > 0, "config": config}))
}

fn sell(partition: i32, time: i64, is_late: bool) {
    let (key, value) = (fastrand::u8(..8).to_string(), format!("{} {}", fastrand::i64(1..1000), u8::from(is_late)));
    append(&Partition::new(SALES, partition), &record(Some(&key), Some(&value), Some(time)));
}

fn any_partition() -> i32 {
    fastrand::i32(0..partition_count(SALES))
}

/// From the start, perhaps with a change that the old state would not fit; or from a time.
fn reprocess(hosts: &Hosts, stage: usize) {
    let time = one_in(2).then(|| format_ms(now_ms() - fastrand::i64(5000..BACKLOG_MS / 2)));
    let changes = [("factor", fastrand::i64(1..10)), ("size", pick(&[1000, 2000, 5000]))];
    let change = changes.get(stage).copied().filter(|_| time.is_none() && one_in(2));
    let what =
        if time.is_some() { "an operator reprocesses from a time" } else { "an operator reprocesses from the start" };
    order(hosts, STAGES[stage], what, move |engine, request| {
        let transform = control::read_transform(engine, &request.name)?;
        let spec = change.map(|(setting, value)| {
            let mut spec = transform.spec().clone();
            spec.config.insert(setting.into(), value.to_string());
            spec
        });
        let reprocess = Reprocess { from: time.clone().unwrap_or("earliest".into()), spec, stages: None };
        control::reprocess(engine, &only_at(request, Some(transform.revision())), &reprocess)
    });
}

/// Deploys in order, and returns how many stages run.
fn keep_all_running(hosts: &Hosts) -> usize {
    (0..STAGES.len()).take_while(|&stage| keep_running(hosts, STAGES[stage], || first_spec(stage))).count()
}

impl Workload for Replays {
    fn modules(&self) -> &'static [Module] {
        guests::MODULES
    }

    fn create_topics(&self) {
        STAGES.iter().chain([&SALES]).for_each(|topic| create_topic(topic, fastrand::i32(1..=3), "delete"));
        (now_ms() - BACKLOG_MS..now_ms()).step_by(1700).for_each(|time| sell(any_partition(), time, false));
    }

    fn produce(&self) {
        let is_late = one_in(8);
        sell(any_partition(), now_ms() - if is_late { fastrand::i64(0..MOST_LATE_MS) } else { 0 }, is_late);
    }

    fn operate(&self, hosts: &Hosts) {
        if keep_all_running(hosts) == STAGES.len() {
            let stage = fastrand::usize(..STAGES.len());
            if one_in(3) { reprocess(hosts, stage) } else { disturb(hosts, STAGES[stage]) }
        }
    }

    fn mend(&self, hosts: &Hosts) {
        if keep_all_running(hosts) == STAGES.len() && self.settled.get().is_none() {
            let setting = |stage: usize, name: &str| running(hosts, STAGES[stage])??.config[name].parse::<i64>().ok();
            self.settled
                .set(setting(0, "factor").zip(setting(1, "size")).map(|(factor, size)| (factor, size, now_ms())));
        }
        (0..partition_count(SALES)).for_each(|partition| sell(partition, now_ms(), false));
    }

    fn check(&self) -> Result<(), Finding> {
        let (factor, short_ms, until) = self.settled.get().ok_or(Finding::Unfinished("a stage does not run".into()))?;
        BROKER.with_borrow(|broker| {
            check::check(broker, STAGES[1], short_ms, (factor, until))?;
            check::check(broker, STAGES[2], LONG_MS, (factor, until))
        })
    }
}
