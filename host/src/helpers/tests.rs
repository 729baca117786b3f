//! The helpers against batch computations, and over state that was stored under other settings.
//! `guest-sdk/conformance/time-cases.json` has the worked cases.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::call::{Error, Item, Operation, Reply};
use super::keys::{Timeline, sortable};
use super::wire::put_bytes;
use super::{Held, calendar, call};
use crate::model::{HelperKind, Record, Shape, key_partition, parse_rfc3339};
use crate::state::{Clock, Share, TaskState};

struct Task {
    state: TaskState,
    shape: Shape<'static>,
}

fn number(bytes: Option<&[u8]>) -> i64 {
    bytes.map_or(0, |bytes| str::from_utf8(bytes).unwrap().parse().unwrap())
}

fn record(offset: i64, time: i64, value: Option<&str>) -> Vec<u8> {
    let record = Record { offset, timestamp: Some(time), value: value.map(str::as_bytes), ..Record::default() };
    Held { topic: "in", partition: 0, record }.encode()
}

fn offsets(pair: &Item) -> [Option<i64>; 2] {
    [&pair.first, &pair.second].map(|side| Some(Held::decode(side.as_deref()?).unwrap().record.offset))
}

impl Task {
    fn new(kind: HelperKind, length_ms: i64, step_ms: i64) -> Self {
        Self {
            state: TaskState::throwaway(),
            shape: Shape { name: "h".into(), kind, length_ms, step_ms, ..Shape::default() },
        }
    }

    fn deploy(&mut self, change: impl FnOnce(&mut Shape)) {
        self.state.note_hold();
        self.state.run_guest(self.state.guest_revision() + 1);
        change(&mut self.shape);
    }

    fn call(&mut self, operation: Operation) -> Result<Reply, Error> {
        call(&mut self.state, &self.shape, operation, None, || 0)
    }

    fn add(&mut self, time: i64, amount: i64) -> Result<(), Error> {
        for Item { start, end, first, second, .. } in
            self.call(Operation::Open { key: b"k", time: Some(time), zone: None })?.unwrap()
        {
            let value = (number(first.as_deref()) + number(second.as_deref()) + amount).to_string();
            self.call(Operation::Store { key: b"k", start, end, value: value.as_bytes() })?;
        }
        Ok(())
    }

    fn advance(&mut self, time: i64) -> Vec<Item> {
        let (mut items, revision) = (Vec::new(), self.state.guest_revision());
        self.state.advance_to(Some(time));
        while let Some(timer) = self.state.due_timer(0).unwrap() {
            self.state.take_timer(&timer).unwrap();
            items.extend(self.call(Operation::Fire { key: &timer.key, at: timer.at }).unwrap().unwrap());
            self.state.run_guest(revision);
        }
        items
    }

    fn totals(&mut self, time: i64) -> Vec<(i64, i64)> {
        self.advance(time).iter().map(|window| (window.start, number(window.first.as_deref()))).collect()
    }
}

#[test]
fn a_longer_grace_opens_no_closed_window_and_keeps_the_open_ones_longer() {
    for (kind, open_start) in [(HelperKind::Fixed, 100), (HelperKind::Sessions, 150)] {
        let mut task = Task::new(kind, 100, 100);
        task.add(0, 1).unwrap();
        task.add(150, 2).unwrap();
        assert_eq!(task.totals(120), [(0, 1)]);
        task.deploy(|shape| shape.grace_ms = 1000);
        assert_eq!(task.totals(120), []);
        assert!(matches!(task.add(50, 4), Err(Error::Late)));
        assert_eq!(task.totals(300), []);
        task.add(160, 8).unwrap();
        assert_eq!(task.totals(5000), [(open_start, 10)]);
    }
}

#[test]
fn a_window_that_closed_before_corrections_began_is_not_corrected() {
    let mut task = Task::new(HelperKind::Fixed, 100, 100);
    task.add(0, 1).unwrap();
    task.advance(120);
    task.deploy(|shape| shape.corrections_ms = 1000);
    assert!(matches!(task.add(50, 2), Err(Error::Late)));
}

#[test]
fn another_size_does_not_fit_the_state_whoever_stored_that() {
    let mut task = Task::new(HelperKind::Fixed, 60, 60);
    task.add(0, 1).unwrap();
    task.deploy(|shape| (shape.length_ms, shape.step_ms) = (300, 300));
    assert!(matches!(task.add(70, 1), Err(Error::Misfit(_))));

    let mut task = Task::new(HelperKind::Fixed, 300, 300);
    task.state.put(b"h/0/60/k", Some(b"1"));
    assert!(matches!(task.add(70, 1), Err(Error::Misfit(_))));
}

#[test]
fn only_a_partial_window_takes_the_key_of_another_task() {
    let mut task = Task::new(HelperKind::Fixed, 60, 60);
    task.state.share = Share::Keys { task: 1 - key_partition(b"k", 2), tasks: 2 };
    assert!(task.add(0, 1).unwrap_err().to_string().contains("key_by"));
    task.shape.is_partial = true;
    task.add(0, 1).unwrap();
}

#[test]
fn a_record_that_rusts_own_helpers_stored_is_read() {
    let mut stored = vec![0];
    put_bytes(&mut stored, Some(b"left"));
    stored.extend([&3_i32.to_le_bytes()[..], &10_i64.to_le_bytes(), &10_i64.to_le_bytes()].concat());
    [None, Some(&b"v"[..])].into_iter().for_each(|part| put_bytes(&mut stored, part));
    stored.extend(0_i32.to_le_bytes());
    let (mut task, key) = (
        Task::new(HelperKind::LeftJoin, 5, 5),
        [&Timeline::new("h", b'l', b"k").at(10)[..], &sortable(10), b"left"].concat(),
    );
    task.state.put(&key, Some(&stored));
    task.state.set_timer(Clock::Event, &key, Some(16)).unwrap();
    let unmatched = task.advance(16).remove(0).first.unwrap();
    let record = Record { offset: 10, timestamp: Some(10), value: Some(b"v"), ..Record::default() };
    assert_eq!(Held::decode(&unmatched), Some(Held { topic: "left", partition: 3, record }));
}

#[test]
fn calendars_follow_their_zone() {
    use HelperKind::{Days, Months, Weeks};
    for (kind, zone, time, start, end) in [
        (Days, "America/New_York", "2026-11-01T12:00:00Z", "2026-11-01T04:00:00Z", "2026-11-02T05:00:00Z"),
        (Days, "America/Santiago", "2026-09-06T12:00:00Z", "2026-09-06T04:00:00Z", "2026-09-07T03:00:00Z"),
        (Days, "America/Havana", "2026-11-01T05:30:00Z", "2026-11-01T04:00:00Z", "2026-11-02T05:00:00Z"),
        (Weeks, "Asia/Kolkata", "2026-03-01T18:29:59Z", "2026-02-22T18:30:00Z", "2026-03-01T18:30:00Z"),
        (Months, "Europe/Berlin", "2026-03-31T21:59:59Z", "2026-02-28T23:00:00Z", "2026-03-31T22:00:00Z"),
    ] {
        let [time, start, end] = [time, start, end].map(|text| parse_rfc3339(text).unwrap());
        assert_eq!(calendar::bounds(kind, zone, time).unwrap(), (start, end), "{zone}");
    }
    assert!(calendar::bounds(Days, "Mars/Olympus", 0).is_err());
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_outer_join_equals_the_batch(records in prop::collection::vec((any::<bool>(), 0..60i64), 0..20), before in 0..9i64, after in 0..9i64) {
        let (mut task, mut pairs) = (Task::new(HelperKind::OuterJoin, before, after), Vec::new());
        for (index, &(is_left, time)) in records.iter().enumerate() {
            pairs.extend(task.advance(records[index..].iter().map(|record| record.1).min().unwrap()));
            let record = record(index as i64, time, Some(""));
            pairs.extend(task.call(Operation::Add { is_left, key: b"k", foreign_key: None, record: &record }).unwrap().unwrap());
        }
        pairs.extend(task.advance(1000));
        let side = |wanted: bool| (0..).zip(&records).filter(move |(_, record)| record.0 == wanted);
        let mut expected = Vec::new();
        for ((left, (_, a)), (right, (_, b))) in side(true).flat_map(|left| side(false).map(move |right| (left, right))) {
            expected.extend((a - before..=a + after).contains(b).then_some([Some(left), Some(right)]));
        }
        let alone = Vec::from_iter((0..).zip(&records).filter(|(offset, _)| !expected.as_flattened().contains(&Some(*offset))));
        expected.extend(alone.iter().map(|(offset, record)| if record.0 { [Some(*offset), None] } else { [None, Some(*offset)] }));
        let mut found = Vec::from_iter(pairs.iter().map(offsets));
        found.sort();
        expected.sort();
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn a_join_of_tables_equals_the_batch_after_every_change(changes in prop::collection::vec((any::<bool>(), 0..3u8, prop::option::of(0..4u8)), 0..30), is_inner: bool) {
        let mut task = Task::new(if is_inner { HelperKind::InnerTables } else { HelperKind::LeftTables }, 0, 0);
        task.shape.by_foreign_key = true;
        let (mut tables, mut results) = ([BTreeMap::new(), BTreeMap::new()], BTreeMap::new());
        for (offset, (is_left, key, row)) in (0..).zip(changes) {
            let (record, foreign_key) = (record(offset, 0, row.map(|_| "")), row.map(|key| [key]));
            let add = Operation::Add { is_left, key: &[key], foreign_key: foreign_key.as_ref().map(|key| &key[..]), record: &record };
            for result in task.call(add).unwrap().unwrap() {
                let key = result.key.as_ref().unwrap()[0];
                match result.first {
                    Some(_) => drop(results.insert(key, offsets(&result))),
                    None => prop_assert!(results.remove(&key).is_some()),
                }
            }
            let table = &mut tables[usize::from(!is_left)];
            match row {
                Some(refers_to) => table.insert(key, (offset, refers_to)),
                None => table.remove(&key),
            };
            let joined = tables[0].iter().map(|(&key, (offset, refers_to))| (key, [Some(*offset), tables[1].get(refers_to).map(|row| row.0)]));
            prop_assert_eq!(&results, &joined.filter(|(_, [_, right])| !is_inner || right.is_some()).collect());
        }
    }
}
