//! Reads a topic of results as a sink would: by key and window, the last of the greatest run.

use std::collections::BTreeMap;

use super::guests::group_of;
use crate::broker::Broker;
use crate::guests::{numbers, text};
use crate::workloads::Finding;

/// A source's record.
struct Sale {
    group: String,
    time: i64,
    amount: i64,
    is_late: bool,
}

fn sales(broker: &Broker) -> Vec<Sale> {
    let stored = broker.committed(super::SALES).into_iter().flatten();
    let sale = |record: crate::model::Record| {
        let (value, time) = (numbers(record.value), record.timestamp.unwrap_or(0));
        Sale { group: group_of(text(record.key)), time, amount: value[0], is_late: value[1] == 1 }
    };
    stored.map(|stored| sale(stored.record.borrow())).collect()
}

/// Every result must hold each record that was in time, none twice, and replace the one before it in its run.
/// In the end, the windows of `size_ms` that end by `until` must be the batch's.
pub fn check(broker: &Broker, topic: &str, size_ms: i64, (factor, until): (i64, i64)) -> Result<(), Finding> {
    let (sales, mut latest) = (sales(broker), BTreeMap::<_, (i64, Vec<i64>)>::new());
    for stored in broker.committed(topic).into_iter().flatten() {
        let record = stored.record.borrow();
        let header = record.headers.iter().find(|header| header.name == "ichido.run");
        let (run, value) = (header.map_or(0, |header| numbers(header.value)[0]), numbers(record.value));
        let (group, start, end) = (text(record.key).to_owned(), value[2], value[3]);
        let own = sales.iter().filter(|sale| sale.group == group && (start..end).contains(&sale.time));
        let counts = own.clone().filter(|sale| !sale.is_late).count() as i64..=own.count() as i64;
        let before = latest.insert((group.clone(), start, end), (run, value[..2].to_vec()));
        let replaces = before.as_ref().filter(|(earlier, _)| *earlier == run).map_or(&[][..], |(_, sums)| sums);
        if !counts.contains(&value[0])
            || value[4..] != *replaces
            || before.as_ref().is_some_and(|(earlier, _)| *earlier > run)
        {
            let anomaly = format!(
                "{topic} has {value:?} for {group} in run {run}, after {before:?}; its count must be in {counts:?}"
            );
            return Err(Finding::Anomaly(anomaly));
        }
    }
    let mut expected = BTreeMap::<_, Vec<i64>>::new();
    for Sale { group, time, amount, .. } in sales {
        let start = time / size_ms * size_ms;
        let sums = expected.entry((group, start, start + size_ms)).or_insert(vec![0, 0]);
        (sums[0], sums[1]) = (sums[0] + 1, sums[1] + amount * factor);
    }
    for (window, sums) in expected.iter().filter(|((.., end), _)| *end <= until) {
        let found = latest.get(window);
        if found.map(|(_, sums)| sums) != Some(sums) {
            return Err(Finding::Unfinished(format!("{topic} has {found:?} for {window:?}, and not {sums:?}")));
        }
    }
    Ok(())
}
