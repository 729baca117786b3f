//! The host's side of `wit/helpers.wit`.

use super::context::Context;
use super::wit::ichido::transform::helpers::{Helper, Refusal};
use super::wit::ichido::transform::{dedup, expiring, helpers, in_order, joins, timers, types, windows};
use crate::helpers::{Error, Held, Item, Operation, Reply};
use crate::model::{Header, HelperKind, Record, Shape};
use crate::state::Slice;

type Answer<T> = wasmtime::Result<Result<T, Refusal>>;

impl Context {
    fn ask<T>(&mut self, shape: Shape, operation: Operation, read: impl FnOnce(Reply) -> T) -> Answer<T> {
        Ok(self.call_helper(&shape, operation)?.map(read).map_err(|error| match error {
            Error::Late => Refusal::Late,
            refusal => Refusal::Refused(refusal.to_string()),
        }))
    }
}

fn items(reply: Reply) -> impl Iterator<Item = Item> {
    reply.into_iter().flatten()
}

fn bytes(slice: Option<Slice>) -> Option<Vec<u8>> {
    slice.map(|slice| slice.to_vec())
}

fn encode_record(input: &types::InputRecord) -> Vec<u8> {
    let headers =
        input.headers.iter().map(|header| Header { name: (&header.name).into(), value: header.value.as_deref() });
    let (key, value) = (input.key.as_deref(), input.value.as_deref());
    let record = Record { offset: input.offset, timestamp: input.timestamp, key, value, headers: headers.collect() };
    Held { topic: &input.topic, partition: input.partition, record }.encode()
}

fn decode_record(encoded: Option<Slice>) -> Option<types::InputRecord> {
    let Held { topic, partition, record } = Held::decode(encoded.as_deref()?)?;
    Some(wit_input(topic, partition, &record))
}

pub fn wit_input(topic: &str, partition: i32, record: &Record) -> types::InputRecord {
    let headers = record
        .headers
        .iter()
        .map(|header| types::Header { name: header.name.clone().into_owned(), value: header.value.map(Vec::from) });
    types::InputRecord {
        topic: topic.to_owned(),
        partition,
        offset: record.offset,
        timestamp: record.timestamp,
        key: record.key.map(Vec::from),
        value: record.value.map(Vec::from),
        headers: headers.collect(),
    }
}

fn shape_of(helper: Helper, kind: HelperKind, (length_ms, step_ms): (i64, i64)) -> Shape<'static> {
    let (name, topics) = (helper.name.into(), helper.topics.join(",").into());
    Shape { name, kind, length_ms, step_ms, topics, is_partial: helper.partial, ..Shape::default() }
}

impl From<windows::Shape> for Shape<'static> {
    fn from(windows::Shape { helper, extent, grace_ms, corrections_ms }: windows::Shape) -> Self {
        let shape = match extent {
            windows::Extent::Fixed(lengths) => shape_of(helper, HelperKind::Fixed, lengths),
            windows::Extent::Sessions(gap_ms) => shape_of(helper, HelperKind::Sessions, (gap_ms, 0)),
            windows::Extent::Calendar((unit, zone)) => {
                let kind = [HelperKind::Days, HelperKind::Weeks, HelperKind::Months][unit as usize];
                Self { zone: zone.into(), ..shape_of(helper, kind, (0, 0)) }
            }
        };
        Self { grace_ms, corrections_ms, ..shape }
    }
}

impl From<joins::Shape> for Shape<'static> {
    fn from(joins::Shape { helper, kind }: joins::Shape) -> Self {
        let of_streams = |kind, bounds: joins::Bounds| (kind, (bounds.before_ms, bounds.after_ms), false);
        let (kind, lengths, by_foreign_key) = match kind {
            joins::Kind::Inner(bounds) => of_streams(HelperKind::InnerJoin, bounds),
            joins::Kind::Left(bounds) => of_streams(HelperKind::LeftJoin, bounds),
            joins::Kind::Outer(bounds) => of_streams(HelperKind::OuterJoin, bounds),
            joins::Kind::AsOf(age_ms) => (HelperKind::AsOfJoin, (age_ms, 0), false),
            joins::Kind::InnerTables(by_foreign_key) => (HelperKind::InnerTables, (0, 0), by_foreign_key),
            joins::Kind::LeftTables(by_foreign_key) => (HelperKind::LeftTables, (0, 0), by_foreign_key),
        };
        Self { by_foreign_key, ..shape_of(helper, kind, lengths) }
    }
}

impl From<dedup::Shape> for Shape<'static> {
    fn from(dedup::Shape { name, keep_ms, clock }: dedup::Shape) -> Self {
        let on_wall_time = matches!(clock, timers::Clock::WallTime);
        Self { name: name.into(), kind: HelperKind::Dedup, length_ms: keep_ms, on_wall_time, ..Self::default() }
    }
}

impl From<expiring::Shape> for Shape<'static> {
    fn from(expiring::Shape { name, keep_ms }: expiring::Shape) -> Self {
        Self { name: name.into(), kind: HelperKind::Expiring, length_ms: keep_ms, ..Self::default() }
    }
}

impl helpers::Host for Context {}

impl windows::Host for Context {
    fn open(
        &mut self,
        shape: windows::Shape,
        key: Vec<u8>,
        time: i64,
        zone: Option<String>,
    ) -> Answer<Vec<windows::OpenWindow>> {
        let window = |Item { start, end, first, second, .. }| windows::OpenWindow {
            start,
            end,
            value: bytes(first),
            later: bytes(second),
        };
        let open = Operation::Open { key: &key, time: Some(time), zone: zone.as_deref().map(str::as_bytes) };
        self.ask(shape.into(), open, |reply| items(reply).map(window).collect())
    }

    fn store(&mut self, shape: windows::Shape, key: Vec<u8>, start: i64, end: i64, value: Vec<u8>) -> Answer<()> {
        self.ask(shape.into(), Operation::Store { key: &key, start, end, value: &value }, drop)
    }

    fn close(&mut self, shape: windows::Shape, key: Vec<u8>, at: i64) -> Answer<Option<windows::ClosedWindow>> {
        let window = |Item { start, end, key, first, second, .. }| {
            Some(windows::ClosedWindow { key: bytes(key)?, start, end, value: bytes(first)?, replaces: bytes(second) })
        };
        self.ask(shape.into(), Operation::Fire { key: &key, at }, |reply| items(reply).find_map(window))
    }
}

fn pair(Item { key, first, second, timestamp, .. }: Item) -> joins::Pair {
    joins::Pair {
        key: bytes(key).unwrap_or_default(),
        left: decode_record(first),
        right: decode_record(second),
        timestamp,
    }
}

impl joins::Host for Context {
    fn add(
        &mut self,
        shape: joins::Shape,
        side: joins::Side,
        key: Vec<u8>,
        foreign_key: Option<Vec<u8>>,
        input: types::InputRecord,
    ) -> Answer<Vec<joins::Pair>> {
        let (is_left, record) = (matches!(side, joins::Side::Left), encode_record(&input));
        let add = Operation::Add { is_left, key: &key, foreign_key: foreign_key.as_deref(), record: &record };
        self.ask(shape.into(), add, |reply| items(reply).map(pair).collect())
    }

    fn fire(&mut self, shape: joins::Shape, key: Vec<u8>, at: i64) -> Answer<Option<joins::Pair>> {
        self.ask(shape.into(), Operation::Fire { key: &key, at }, |reply| items(reply).next().map(pair))
    }
}

impl in_order::Host for Context {
    fn hold(&mut self, helper: Helper, input: types::InputRecord) -> Answer<()> {
        self.ask(
            shape_of(helper, HelperKind::InOrder, (0, 0)),
            Operation::Hold { record: &encode_record(&input) },
            drop,
        )
    }

    fn release(&mut self, helper: Helper, key: Vec<u8>, at: i64) -> Answer<Option<types::InputRecord>> {
        let record = |reply| items(reply).find_map(|item| decode_record(item.first));
        self.ask(shape_of(helper, HelperKind::InOrder, (0, 0)), Operation::Fire { key: &key, at }, record)
    }
}

impl dedup::Host for Context {
    fn insert(&mut self, shape: dedup::Shape, id: Vec<u8>, time: Option<i64>) -> Answer<bool> {
        self.ask(shape.into(), Operation::Insert { id: &id, time }, |reply| reply.is_some())
    }

    fn expire(&mut self, shape: dedup::Shape, key: Vec<u8>, at: i64) -> Answer<bool> {
        self.ask(shape.into(), Operation::Fire { key: &key, at }, |reply| reply.is_some())
    }
}

impl expiring::Host for Context {
    fn get(&mut self, shape: expiring::Shape, key: Vec<u8>, time: i64) -> Answer<Option<Vec<u8>>> {
        let value = |reply| items(reply).find_map(|item| bytes(item.first));
        self.ask(shape.into(), Operation::Get { key: &key, time: Some(time) }, value)
    }

    fn put(&mut self, shape: expiring::Shape, key: Vec<u8>, time: i64, value: Vec<u8>) -> Answer<()> {
        self.ask(shape.into(), Operation::Put { key: &key, time: Some(time), value: &value }, drop)
    }

    fn delete(&mut self, shape: expiring::Shape, key: Vec<u8>) -> Answer<()> {
        self.ask(shape.into(), Operation::Delete { key: &key }, drop)
    }

    fn expire(&mut self, shape: expiring::Shape, key: Vec<u8>, at: i64) -> Answer<bool> {
        self.ask(shape.into(), Operation::Fire { key: &key, at }, |reply| reply.is_some())
    }
}
