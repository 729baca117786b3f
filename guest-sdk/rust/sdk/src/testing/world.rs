//! What a transform can see of its host during a native test.

use super::event_clock::EventClock;
use crate::log::Level;
use crate::timers::Clock;
use std::cell::RefCell;
use std::collections::BTreeMap;

const NOT_IN_INIT: &str = "only config and log work in init";

type Table = BTreeMap<Vec<u8>, Vec<u8>>;

/// All that a failed call's writes can touch, for one partition number.
#[derive(Clone, Default)]
pub struct Store {
    pub entries: Table,
    pub timers: BTreeMap<(Clock, Vec<u8>), i64>,
    pub event_time: Option<i64>,
    pub event_clock: EventClock,
}

#[derive(Default)]
pub struct World {
    pub config: BTreeMap<String, &'static str>,
    pub tables: BTreeMap<String, Table>,
    pub logs: Vec<(Level, String)>,
    pub stores: BTreeMap<i32, Store>,
    pub wall_time: i64,
    pub watermark_hold_ms: i64,
    /// `None` during `init`.
    pub partition: Option<i32>,
}

thread_local! {
    static CURRENT: RefCell<Option<World>> = const { RefCell::new(None) };
}

impl World {
    /// Lends this world to the SDK's functions while `call` runs.
    pub fn enter<T>(&mut self, partition: Option<i32>, call: impl FnOnce() -> T) -> T {
        self.partition = partition;
        CURRENT.set(Some(std::mem::take(self)));
        let result = call();
        *self = CURRENT.take().expect("harnesses are not nested");
        result
    }

    pub fn now(&self, clock: Clock, store: &Store) -> Option<i64> {
        match clock {
            Clock::EventTime => store.event_time,
            Clock::WallTime => Some(self.wall_time),
        }
    }

    fn store(&mut self) -> &mut Store {
        let partition = self.partition.expect(NOT_IN_INIT);
        self.stores.entry(partition).or_default()
    }
}

fn with<T>(call: impl FnOnce(&mut World) -> T) -> T {
    CURRENT.with_borrow_mut(|world| {
        let world = world.as_mut();
        call(world.expect("outside Ichido, run the transform through testing::Harness"))
    })
}

pub mod calls {
    use super::{Clock, Level, NOT_IN_INIT, with};
    use crate::Bytes;
    use crate::state::Entry;

    pub fn config_get(name: &str) -> Option<&'static str> {
        with(|world| world.config.get(name).copied())
    }

    pub fn log(level: Level, message: &str) {
        with(|world| world.logs.push((level, message.to_owned())));
    }

    pub fn state_get(key: &[u8]) -> Option<Bytes> {
        with(|world| world.store().entries.get(key).cloned().map(Bytes))
    }

    pub fn state_put(key: &[u8], value: &[u8]) {
        with(|world| world.store().entries.insert(key.into(), value.into()));
    }

    pub fn state_delete(key: &[u8]) {
        with(|world| world.store().entries.remove(key));
    }

    pub fn state_scan(start: &[u8], end: Option<&[u8]>, limit: u32) -> Vec<Entry> {
        with(|world| {
            (world.store().entries.range(start.to_vec()..))
                .take_while(|(key, _)| end.is_none_or(|end| key.as_slice() < end))
                .take(limit as usize)
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        })
    }

    pub fn table_get(topic: &str, key: &[u8]) -> Option<Bytes> {
        with(|world| {
            let Some(table) = world.tables.get(topic) else {
                panic!("{topic} is not a table; declare it with Harness::with_table");
            };
            table.get(key).cloned().map(Bytes)
        })
    }

    pub fn timer_now(clock: Clock) -> Option<i64> {
        with(|world| match clock {
            Clock::EventTime => world.store().event_time,
            Clock::WallTime => Some(world.wall_time),
        })
    }

    pub fn timer_set(clock: Clock, key: &[u8], at: i64) {
        with(|world| world.store().timers.insert((clock, key.into()), at));
    }

    pub fn timer_cancel(clock: Clock, key: &[u8]) {
        with(|world| world.store().timers.remove(&(clock, key.into())));
    }

    pub fn hold_watermark(ms: i64) {
        with(|world| {
            assert!(world.partition.is_some(), "{NOT_IN_INIT}");
            world.watermark_hold_ms = world.watermark_hold_ms.max(ms);
        });
    }
}
