//! Three stages whose totals must be exact: a look-up that gives each click a new key, windows over
//! those clicks and a second source, and larger windows over the first.

use std::cell::Cell;
use std::collections::BTreeMap;

use serde_json::json;

use super::common::{Finding, Workload, append, create_topic, disturb, keep_running, send, spec};
use crate::broker::BROKER;
use crate::guests::{Answer, Call, Emitted, Module, numbers, text};
use crate::hosts::Hosts;
use crate::model::{Partition, Record, Spec};
use crate::pipeline::key_partition;
use crate::runtime::now_ms;
use crate::state::{Clock, Timer};

const STAGES: [&str; 3] = ["rekey", "window", "roll-up"];
const MODULES: &[Module] = &[
    Module { name: "rekey", process: rekey, on_timer: |_, _| None },
    Module { name: "total", process: add_to_window, on_timer: close_window },
];
const CLICK_PARTITIONS: i32 = 3;
const KEYED_PARTITIONS: i32 = 2;
const WINDOW_MS: i64 = 2000;
const ROLL_UP_MS: i64 = 6000;

/// A click names a row, which was written just before it and holds its key.
fn rekey(call: Call, record: &Record) -> Answer {
    let row = call.environment.tables["rows"].get(record.value?).ok()?;
    let key = row.map_or_else(|| "a row that was not found".into(), |row| text(Some(&row)).to_owned());
    Some(vec![Emitted { value: format!("{key} {}", 1 + call.setting("skew")), key, ..Emitted::default() }])
}

/// A value is a key and an amount.
fn add_to_window(mut call: Call, record: &Record) -> Answer {
    let ((key, amount), size) = (text(record.value).rsplit_once(' ')?, call.setting("size"));
    let end = record.timestamp? / size * size + size;
    let name = format!("{key} {end}");
    let total = call.number(&name) + amount.parse::<i64>().ok()?;
    call.store(&name, Some(total));
    call.state().hold_watermark(1);
    call.state().set_timer(Clock::Event, name.as_bytes(), Some(end)).ok()?;
    Some(Vec::new())
}

/// A record that comes too late opens its window again, which then has two results.
fn close_window(mut call: Call, timer: &Timer) -> Answer {
    let name = text(Some(&timer.key));
    let (key, total) = (name.rsplit_once(' ')?.0, call.number(name) + call.setting("skew"));
    call.store(name, None);
    Some(vec![Emitted {
        key: key.into(),
        value: format!("{key} {total}"),
        timestamp: Some(timer.at - 1),
        partition: None,
    }])
}

fn spec_of(stage: &str) -> Spec {
    spec(match stage {
        "rekey" => json!({"module": "rekey", "inputs": ["clicks"], "outputs": ["keyed"], "tables": ["rows"]}),
        "window" => json!({
            "module": "total", "inputs": ["keyed", "extra"], "outputs": ["totals"], "state": true,
            "config": {"size": WINDOW_MS.to_string()},
        }),
        _ => json!({
            "module": "total", "inputs": ["totals"], "outputs": ["rolled-up"], "state": true,
            "config": {"size": ROLL_UP_MS.to_string()},
        }),
    })
}

pub struct Windows {
    rows: Cell<u64>,
    /// Windows that end by this time must all close.
    mended_at: Cell<Option<i64>>,
}

impl Windows {
    pub fn new() -> Self {
        Self { rows: Cell::new(0), mended_at: Cell::new(None) }
    }

    fn new_row(&self) -> String {
        let row = self.rows.replace(self.rows.get() + 1).to_string();
        append(&Partition::new("rows", 0), &row, &format!("k{}", fastrand::u8(..4)));
        row
    }
}

impl Workload for Windows {
    fn modules(&self) -> &'static [Module] {
        MODULES
    }

    fn create_topics(&self) {
        create_topic("rows", 1, "compact");
        create_topic("clicks", CLICK_PARTITIONS, "delete");
        ["keyed", "extra", "totals", "rolled-up"]
            .iter()
            .for_each(|topic| create_topic(topic, KEYED_PARTITIONS, "delete"));
    }

    fn produce(&self) {
        // The later partitions get so few that they fall idle now and then.
        match fastrand::u8(..60) {
            0 => {
                let key = format!("k{}", fastrand::u8(..4));
                send(
                    &Partition::new("extra", key_partition(key.as_bytes(), KEYED_PARTITIONS)),
                    &[format!("{key} 100")],
                );
            }
            chance => {
                send(&Partition::new("clicks", i32::from(chance < 20) + i32::from(chance < 3)), &[self.new_row()])
            }
        }
    }

    fn operate(&self, hosts: &Hosts) {
        // In order, since nothing can wait for a writer that does not exist yet.
        if STAGES.iter().all(|stage| keep_running(hosts, stage, || spec_of(stage))) {
            disturb(hosts, STAGES[fastrand::usize(..STAGES.len())]);
        }
    }

    fn mend(&self, hosts: &Hosts) {
        if STAGES.iter().all(|stage| keep_running(hosts, stage, || spec_of(stage))) {
            self.mended_at.set(self.mended_at.get().or(Some(now_ms())));
            // One partition moves time on, and the rest must be found idle.
            append(&Partition::new("clicks", 0), "", &self.new_row());
        }
    }

    fn check(&self) -> Result<(), Finding> {
        let read = |topic| BROKER.with_borrow(|broker| broker.committed(topic)).into_iter().flatten();
        let rows: BTreeMap<_, _> = read("rows").map(|row| (row.record.key.clone(), row.record.value.clone())).collect();
        let mut amounts = Vec::new();
        for (topic, amount) in [("clicks", 1), ("extra", 100)] {
            for stored in read(topic) {
                let value = rows.get(&stored.record.value).unwrap_or(&stored.record.value).clone().unwrap_or_default();
                amounts.push((text(Some(&value.0))[..2].to_owned(), stored.record.timestamp.unwrap_or(0), amount));
            }
        }
        let due_by = self.mended_at.get().ok_or(Finding::Unfinished("a stage does not run".into()));
        let mut unfinished = None;
        for (topic, size) in [("totals", WINDOW_MS), ("rolled-up", ROLL_UP_MS)] {
            let mut expected = BTreeMap::<_, i64>::new();
            amounts.iter().for_each(|(key, time, amount)| {
                *expected.entry((time / size * size + size, key.clone())).or_default() += amount
            });
            for stored in read(topic) {
                let record = stored.record.borrow();
                let window = (record.timestamp.unwrap_or(0) + 1, text(record.key).to_owned());
                let (total, right) = (numbers(record.value).pop(), expected.remove(&window));
                if total != right {
                    return Err(Finding::Anomaly(format!(
                        "{topic} has {total:?} for {window:?}, and should have {right:?}"
                    )));
                }
            }
            let open = expected.into_keys().next().filter(|(end, _)| due_by.as_ref().is_ok_and(|due_by| end <= due_by));
            unfinished = unfinished.or(open.map(|window| format!("{topic} has no result for {window:?}")));
        }
        due_by.and(unfinished.map_or(Ok(()), |what| Err(Finding::Unfinished(what))))
    }
}
