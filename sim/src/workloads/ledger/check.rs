//! Checks that each lane's outputs and letters are what one worker that never failed could
//! have written, given the resets in the catalog.

use std::collections::{BTreeMap, BTreeSet};

use super::guest::{Lane, expected_sum, sets_timer};
use crate::broker::{Broker, Stored};
use crate::guests::{numbers, text};
use crate::hosts::CLUSTER;
use crate::model::{Catalog, Command, Entry, Namespace, letter};
use crate::workloads::Finding;

/// The author of such a reset. It asks for no replay, so none may follow from it.
pub const TO_LATEST: &str = "an operator resets to the latest";

struct AppliedReset {
    sent: u64,
    offsets: BTreeMap<i32, i64>,
    clears_state: bool,
    is_to_latest: bool,
}

/// One creation of the transform.
struct Life {
    id: String,
    /// The offset of its first entry in the catalog.
    created: i64,
    resets: Vec<AppliedReset>,
}

#[derive(Clone, Copy, Debug)]
enum Item {
    Output { offset: i64, count: i64, sum: i64 },
    Timer { count: i64, sum: i64 },
    Letter { offset: i64 },
}

/// One way to explain a lane's items so far.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Reading {
    resets_passed: usize,
    next: i64,
    /// What `next` was after the last record, whatever resets have come since.
    reached: i64,
    count: i64,
    timers: BTreeSet<i64>,
    letters: BTreeSet<i64>,
}

/// By the setting `life`, and which of them is still there.
fn lives(broker: &Broker) -> (BTreeMap<i64, Life>, Option<i64>) {
    let (mut catalog, mut lives, mut seen) = (Catalog::default(), BTreeMap::<_, Life>::new(), BTreeSet::new());
    let mut current = None;
    for stored in broker.committed(&Namespace::new(CLUSTER).topic("catalog")).into_iter().flatten() {
        let record = stored.record.borrow();
        let entry: Entry = serde_json::from_str(text(record.value)).expect("only hosts write the catalog");
        let is_applied = catalog.apply(record.offset, &entry).is_ok() && seen.insert(entry.request.clone());
        current = catalog.transforms.values().next().map(|transform| {
            let number = numbers(Some(transform.spec().config["life"].as_bytes()))[0];
            let new = || Life { id: transform.id.clone(), created: record.offset, resets: Vec::new() };
            let life = lives.entry(number).or_insert_with(new);
            if let (true, Command::Reset { inputs, changelog, .. }) = (is_applied, &entry.command) {
                let (offsets, is_to_latest) = (inputs["in"].offsets.clone(), entry.author == TO_LATEST);
                life.resets.push(AppliedReset {
                    sent: stored.sent,
                    offsets,
                    clears_state: changelog.is_some(),
                    is_to_latest,
                });
            }
            number
        });
    }
    (lives, current)
}

impl Reading {
    fn pass(&self, reset: &AppliedReset, partition: i32) -> Self {
        let (mut reading, target) = (self.clone(), reset.offsets[&partition]);
        reading.resets_passed += 1;
        reading.next = if reset.is_to_latest { target.max(self.reached) } else { target };
        if reset.clears_state {
            (reading.count, reading.timers) = Default::default();
        }
        reading
    }

    /// `None` if the item cannot come next.
    fn take(mut self, item: Item, inputs: &BTreeSet<i64>, has_state: bool) -> Option<Self> {
        let (Item::Output { offset, .. } | Item::Letter { offset }) = item else {
            let is_set = matches!(item, Item::Timer { count, sum: 0 } if self.timers.remove(&count));
            return is_set.then_some(self);
        };
        if inputs.range(self.next..).next() == Some(&offset) {
            (self.next, self.reached) = (offset + 1, offset + 1);
        } else if !self.letters.remove(&offset) {
            return None;
        }
        let Item::Output { count, sum, .. } = item else {
            self.letters.insert(offset);
            return Some(self);
        };
        self.count += i64::from(has_state);
        self.timers.extend(sets_timer(self.count).then_some(self.count));
        ((count, sum) == (self.count, expected_sum(self.count))).then_some(self)
    }
}

/// Returns the readings that explain all of the items.
fn explain(
    items: &[(u64, Item)],
    life: &Life,
    lane: Lane,
    inputs: &BTreeSet<i64>,
    has_state: bool,
) -> Result<BTreeSet<Reading>, Finding> {
    let mut readings = BTreeSet::from([Reading::default()]);
    for &(sent, item) in items {
        let after_a_reset = |reading: &Reading| {
            let reset = life.resets.get(reading.resets_passed).filter(|reset| reset.sent < sent)?;
            Some(reading.pass(reset, lane.0))
        };
        let possible = readings.iter().flat_map(|reading| std::iter::successors(Some(reading.clone()), after_a_reset));
        let explaining: BTreeSet<_> = possible.filter_map(|reading| reading.take(item, inputs, has_state)).collect();
        if explaining.is_empty() {
            return Err(Finding::Anomaly(format!("in lane {lane:?}, {item:?} cannot follow {readings:?}")));
        }
        readings = explaining;
    }
    Ok(readings)
}

/// With its life, its lane and its revision.
fn read_output(stored: &Stored) -> (i64, Lane, i64, Item) {
    let record = stored.record.borrow();
    let [life, key, offset, count, sum] = numbers(record.value)[..] else {
        unreachable!("the guest writes five numbers")
    };
    let revision =
        record.headers.iter().find(|header| header.name == "ichido.revision").and_then(|header| header.value);
    let item =
        if text(record.key) == "timer" { Item::Timer { count, sum } } else { Item::Output { offset, count, sum } };
    (life, (stored.record.partition.unwrap_or(0), key), numbers(revision)[0], item)
}

/// The offsets of each lane's records.
pub fn inputs(broker: &Broker) -> BTreeMap<Lane, BTreeSet<i64>> {
    let mut lanes = BTreeMap::<_, BTreeSet<_>>::new();
    for (partition, log) in (0..).zip(broker.committed("in")) {
        for record in log.iter().map(|stored| stored.record.borrow()) {
            lanes.entry((partition, numbers(record.key)[0])).or_default().insert(record.offset);
        }
    }
    lanes
}

pub fn check(broker: &Broker, has_state: bool) -> Result<(), Finding> {
    let (lives, current) = lives(broker);
    let (mut items, mut newest) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for stored in broker.committed("out").into_iter().flatten() {
        let (life, lane, revision, item) = read_output(&stored);
        let writer = (lives[&life].created, revision);
        if newest.insert(lane, writer) > Some(writer) {
            let anomaly = format!("in lane {lane:?}, life {life} at revision {revision} wrote after a later one");
            return Err(Finding::Anomaly(anomaly));
        }
        items.entry((life, lane)).or_default().push((stored.sent, item));
    }
    for stored in broker.committed("letters").into_iter().flatten() {
        let (record, error) = letter::open(&stored.record.borrow()).expect("only hosts write letters");
        let life = lives.iter().find(|(_, life)| life.id == error.transform_id).map_or(0, |(number, _)| *number);
        let (lane, offset) = ((error.partition, numbers(record.key)[0]), error.offset.unwrap_or(-1));
        items.entry((life, lane)).or_default().push((stored.sent, Item::Letter { offset }));
    }
    let mut outcome = Ok(());
    for (lane, inputs) in inputs(broker) {
        for (&number, life) in &lives {
            let mut items = items.remove(&(number, lane)).unwrap_or_default();
            items.sort_by_key(|(sent, _)| *sent);
            let readings = explain(&items, life, lane, &inputs, has_state)?;
            let is_complete = |reading: &Reading| {
                reading.resets_passed == life.resets.len()
                    && inputs.range(reading.next..).next().is_none()
                    && reading.timers.is_empty()
                    && reading.letters.is_empty()
            };
            if Some(number) == current && !readings.iter().any(is_complete) {
                let what = format!("lane {lane:?} has records up to {:?}, and stands at {readings:?}", inputs.last());
                outcome = Err(Finding::Unfinished(what));
            }
        }
    }
    items.first_key_value().map_or(outcome, |stray| Err(Finding::Anomaly(format!("no record explains {stray:?}"))))
}
