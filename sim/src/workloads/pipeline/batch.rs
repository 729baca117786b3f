//! The oracle: a stage's outputs, computed in one batch from its committed inputs.

use std::collections::BTreeMap;

use super::plan::{Kind, Stage, Stamp};
use super::rows::Row;
use crate::runtime::true_ms;
use crate::workloads::Finding;

/// What must be right in an output.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Fact {
    key: Option<String>,
    /// `None` where a host's clock gives it.
    time: Option<i64>,
    id: String,
    amount: Option<i64>,
}

/// With the wall time by which the stage had all that it needs for it.
type Expected = (Fact, i64);

fn one_for_one(stage: &Stage, row: &Row) -> Option<Expected> {
    let amount = row.amount().unwrap_or(0);
    let mut fact = Fact { key: Some(row.name(stage)), time: Some(row.time), id: row.id.clone(), amount: Some(amount) };
    if let Kind::Map { rekeys, drops, stamp, .. } = stage.kind {
        if drops > 0 && amount % drops == 0 {
            return None;
        }
        fact.key = row.key.clone();
        if row.value.is_null() {
            (fact.id, fact.amount) = Default::default();
        } else if rekeys {
            fact.key = row.value["group"].as_str().map(str::to_owned);
        }
        if let Stamp::Earlier(ms) = stamp {
            fact.time = Some(row.time - ms);
        }
    }
    if is_stamped_by_hosts(stage) {
        fact.time = None;
    }
    Some((fact, true_ms(row.written).min(row.time + stage.behind_ms())))
}

fn windows(stage: &Stage, inputs: &[Row], size_ms: i64) -> Vec<Expected> {
    let mut totals = BTreeMap::<_, i64>::new();
    for row in inputs {
        let last_ms = row.time - row.time.rem_euclid(size_ms) + size_ms - 1;
        *totals.entry((row.name(stage), last_ms)).or_default() += row.amount().unwrap_or(1);
    }
    let results = totals.into_iter().map(|((name, last_ms), total)| {
        let fact = Fact { key: Some(name), time: Some(last_ms), id: String::new(), amount: Some(total) };
        (fact, last_ms + stage.behind_ms())
    });
    results.collect()
}

fn as_of(stage: &Stage, inputs: &[Row]) -> Vec<Expected> {
    let mut rights = BTreeMap::<_, Vec<_>>::new();
    for row in inputs.iter().filter(|row| row.input == 1) {
        rights.entry(row.name(stage)).or_default().push((row.time, row.amount().unwrap_or(0)));
    }
    let joined = inputs.iter().filter(|row| row.input == 0).map(|left| {
        let name = left.name(stage);
        let latest = rights.get(&name).into_iter().flatten().filter(|(time, _)| *time <= left.time).max();
        let amount = Some(latest.map_or(0, |(_, amount)| *amount));
        (Fact { key: Some(name), time: Some(left.time), id: left.id.clone(), amount }, left.time + stage.behind_ms())
    });
    joined.collect()
}

fn is_stamped_by_hosts(stage: &Stage) -> bool {
    matches!(stage.kind, Kind::Delay | Kind::Map { stamp: Stamp::WallClock, .. })
}

/// Every output is one that the batch has, and all that were due by `due_ms` are there.
pub fn compare(stage: &Stage, inputs: &[Row], outputs: &[Row], due_ms: i64) -> Result<(), Finding> {
    let expected = match stage.kind {
        Kind::Window { size_ms } => windows(stage, inputs, size_ms),
        Kind::AsOf => as_of(stage, inputs),
        _ => inputs.iter().filter_map(|row| one_for_one(stage, row)).collect(),
    };
    let mut missing = BTreeMap::<_, Vec<_>>::new();
    expected.into_iter().for_each(|(fact, due)| missing.entry(fact).or_default().push(due));
    for row in outputs {
        let fact = Fact {
            key: row.key.clone(),
            time: (!is_stamped_by_hosts(stage)).then_some(row.time),
            id: row.value["id"].as_str().unwrap_or_default().into(),
            amount: row.amount(),
        };
        if missing.get_mut(&fact).and_then(Vec::pop).is_none() {
            let right =
                missing.keys().find(|right| (&right.id, right.time) == (&fact.id, fact.time) && right.key == fact.key);
            let place = format!("{}, written at {:?},", row.id, row.written);
            return Err(Finding::Anomaly(format!("{place} is {fact:?}, where the batch has one of {right:?}")));
        }
    }
    match missing.iter().find(|(_, dues)| !dues.is_empty() && dues.iter().all(|due| *due <= due_ms)) {
        Some((fact, _)) => Err(Finding::Unfinished(format!("{} lacks {fact:?}", stage.output.topic))),
        None => Ok(()),
    }
}
