//! Runs a transform in `cargo test`, with config, state, tables and timers kept in memory.
//!
//! ```
//! use ichido_sdk::testing::{Harness, TestRecord};
//! use ichido_sdk::{Emitter, Record, Result, config};
//!
//! fn greet(record: &Record, out: &mut Emitter) -> Result {
//!     let greeting = format!("{} {}", config::require("GREETING")?, record.text()?);
//!     out.emit(record.to_output().with_value(&greeting));
//!     Ok(())
//! }
//!
//! let mut harness = Harness::new(greet).with_config("GREETING", "Hello");
//! assert_eq!(harness.send(TestRecord::new("Aiko")), Ok(vec![TestRecord::new("Hello Aiko")]));
//! assert_eq!(harness.send(TestRecord::default()), Err("the value is null".into()));
//! ```

mod event_clock;
mod record;
#[cfg(test)]
mod tests;
pub(crate) mod world;

pub use record::TestRecord;

use crate::log::Level;
use crate::state::Entry;
use crate::timers::{Clock, Timer};
use crate::{Emitter, Record, Result, batch, helper};
use event_clock::Inputs;
use std::time::Duration;
use world::{Store, World};

/// What came out, or the message of the first error.
pub type Outcome = std::result::Result<Vec<TestRecord>, String>;

type Transform = Box<dyn Fn(&Record, &mut Emitter) -> Result>;
type OnTimer = Box<dyn Fn(&Timer, &mut Emitter) -> Result>;

/// A stand-in for the host. As there, a failed call's outputs and writes are undone.
///
/// Wall time starts at 0 and moves only with [`advance`](Self::advance). Event time is the least,
/// over the inputs, of the greatest timestamp that each has sent. A record's partition number picks
/// its store. For the real rules of keys and time, limits and output topics, use `ichido test`.
pub struct Harness {
    transform: Transform,
    /// Taken once it has succeeded.
    init: Option<Box<dyn Fn() -> Result>>,
    on_timer: Option<OnTimer>,
    world: World,
    next_offset: i64,
    inputs: Inputs,
    /// Whether the test has said what time it is, so that a timestamp can be ahead of it.
    has_wall_time: bool,
}

impl Harness {
    /// A harness around this transform.
    pub fn new(transform: impl Fn(&Record, &mut Emitter) -> Result + 'static) -> Self {
        Self {
            transform: Box::new(transform),
            init: None,
            on_timer: None,
            world: World::default(),
            next_offset: 0,
            inputs: Inputs::default(),
            has_wall_time: false,
        }
    }

    /// Runs `init` before the first record. Its error is the outcome of [`send`](Self::send).
    pub fn with_init(mut self, init: impl Fn() -> Result + 'static) -> Self {
        self.init = Some(Box::new(init));
        self
    }

    /// Hands due timers to `on_timer`.
    pub fn with_on_timer(
        mut self,
        on_timer: impl Fn(&Timer, &mut Emitter) -> Result + 'static,
    ) -> Self {
        self.on_timer = Some(Box::new(on_timer));
        self
    }

    /// Adds a setting.
    pub fn with_config(mut self, name: &str, value: &str) -> Self {
        let value = value.to_owned().leak();
        self.world.config.insert(name.into(), value);
        self
    }

    /// Declares a table, and adds these keys and values to it.
    pub fn with_table(
        mut self,
        topic: &str,
        rows: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Self {
        let table = self.world.tables.entry(topic.into()).or_default();
        for (key, value) in rows {
            table.insert(key.as_ref().into(), value.as_ref().into());
        }
        self
    }

    /// Declares an input, which holds event time back until it has a record or goes
    /// [`idle`](Self::idle). Any other topic becomes an input with its first record.
    pub fn with_input(mut self, topic: &str) -> Self {
        self.inputs.topics.insert(topic.into());
        self
    }

    /// Declares an input that another transform writes. Its records may come in any order, and only
    /// [`watermark`](Self::watermark) moves its time.
    pub fn with_upstream_input(mut self, topic: &str) -> Self {
        self.inputs.upstream.insert(topic.into());
        self.with_input(topic)
    }

    /// Stands for the spec's `time.out_of_order_seconds`.
    pub fn with_out_of_order(mut self, by: Duration) -> Self {
        self.inputs.out_of_order_ms = helper::milliseconds(by);
        self
    }

    /// Starts wall time here. A timestamp that is ahead of it then counts only once it is reached.
    pub fn with_wall_time(mut self, now: i64) -> Self {
        (self.world.wall_time, self.has_wall_time) = (now, true);
        self
    }

    /// Runs one record, and then the timers that have become due.
    pub fn send(&mut self, record: TestRecord) -> Outcome {
        if let Some(init) = &self.init {
            let started = self.world.enter(None, init);
            started.map_err(|error| batch::describe(&error))?;
            self.init = None;
        }
        let input = record.to_batch(self.next_offset);
        self.next_offset += 1;
        let partition = record.partition.unwrap_or(0);
        let topic = record.input_topic();
        self.inputs.topics.insert(topic.into());
        let mut outputs = attempt(&mut self.world, partition, |out| {
            batch::run(&input, out, &self.transform, |_| true);
        })?;
        let store = self.world.stores.entry(partition).or_default();
        store.event_clock.see(&self.inputs, topic, record.timestamp);
        outputs.extend(self.fire_due_timers()?);
        Ok(outputs)
    }

    /// Moves a clock forward to the time `to`, and runs the timers that have become due.
    pub fn advance(&mut self, clock: Clock, to: i64) -> Outcome {
        match clock {
            Clock::WallTime => self.world.wall_time = self.world.wall_time.max(to),
            Clock::EventTime => {
                for store in self.stores() {
                    store.event_time = store.event_time.max(Some(to));
                }
            }
        }
        self.fire_due_timers()
    }

    /// Says that an input has caught up and gone silent, so that it holds no other back until its
    /// next record. Runs the timers that have become due.
    pub fn idle(&mut self, topic: &str) -> Outcome {
        for store in self.stores() {
            store.event_clock.idle.insert(topic.into());
        }
        self.fire_due_timers()
    }

    /// Moves the time of an [upstream input](Self::with_upstream_input) forward, and runs the timers
    /// that have become due.
    pub fn watermark(&mut self, topic: &str, to: i64) -> Outcome {
        for store in self.stores() {
            store.event_clock.raise(topic, to);
        }
        self.fire_due_timers()
    }

    /// The greatest value given to [`hold_watermark`](crate::timers::hold_watermark).
    pub fn watermark_hold_ms(&self) -> i64 {
        self.world.watermark_hold_ms
    }

    /// Every entry in state, by partition and then by key.
    pub fn state(&self) -> Vec<Entry> {
        let stores = self.world.stores.values();
        stores.flat_map(|store| store.entries.clone()).collect()
    }

    /// Every line logged so far.
    pub fn logs(&self) -> &[(Level, String)] {
        &self.world.logs
    }

    /// Those of the first partition, and of any other that has had a record.
    fn stores(&mut self) -> impl Iterator<Item = &mut Store> {
        self.world.stores.entry(0).or_default();
        self.world.stores.values_mut()
    }

    fn fire_due_timers(&mut self) -> Outcome {
        let wall_time = Some(self.world.wall_time).filter(|_| self.has_wall_time);
        for store in self.world.stores.values_mut() {
            let reached = (store.event_clock).read(&self.inputs, wall_time.unwrap_or(i64::MAX));
            store.event_time = store.event_time.max(reached);
        }
        let mut outputs = Vec::new();
        while let Some((at, partition, (clock, key))) = self.earliest_due_timer() {
            let store = self.world.stores.entry(partition).or_default();
            store.timers.remove(&(clock, key.clone()));
            let on_timer = self.on_timer.as_ref();
            let on_timer = on_timer.expect("a timer is due; use Harness::with_on_timer");
            let timer = Timer {
                partition,
                clock,
                key: &key,
                at,
            };
            outputs.extend(attempt(&mut self.world, partition, |out| {
                batch::write_result(out, |out| on_timer(&timer, out));
            })?);
        }
        Ok(outputs)
    }

    fn earliest_due_timer(&self) -> Option<(i64, i32, (Clock, Vec<u8>))> {
        let due = self.world.stores.iter().flat_map(|(&partition, store)| {
            (store.timers.iter())
                .filter(|((clock, _), at)| self.world.now(*clock, store) >= Some(**at))
                .map(move |(id, &at)| (at, partition, id.clone()))
        });
        due.min()
    }
}

/// Runs one call, and undoes its writes if it fails.
fn attempt(world: &mut World, partition: i32, call: impl FnOnce(&mut Emitter)) -> Outcome {
    let before = world.stores.entry(partition).or_default().clone();
    let mut out = Emitter::default();
    // Before, since an earlier call may have panicked.
    helper::end_call();
    world.enter(Some(partition), || call(&mut out));
    TestRecord::from_result(&out.buffer).inspect_err(|_| {
        world.stores.insert(partition, before);
    })
}
