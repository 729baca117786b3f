//! The producers of one source. They go as far as "What is in time" in `docs/time.md` allows, and no further.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use super::plan::{DEFAULT_IDLE_SECONDS, Flow, Plan, Timing};
use crate::faults;
use crate::guests::record;
use crate::model::Partition;
use crate::runtime::{self, now_ms};
use crate::workloads::common::{append, murmur2_place, one_in, pick, send};

/// How a client chooses a key's partition.
#[derive(Clone, Copy, Debug)]
pub enum Partitioner {
    Murmur2,
    Fnv1a,
    Random,
}

impl Partitioner {
    pub fn place(self, key: &str, partitions: i32) -> i32 {
        let fnv1a = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        match self {
            Self::Murmur2 => murmur2_place(key, partitions),
            Self::Fnv1a => (key.bytes().fold(0x811c_9dc5, fnv1a) % partitions as u32) as i32,
            Self::Random => fastrand::i32(0..partitions),
        }
    }
}

/// Later keys are rarer, so that some partitions fall silent.
pub fn draw_key() -> String {
    format!("k{}", fastrand::u8(..8).min(fastrand::u8(..8)))
}

#[derive(Debug)]
pub struct Source {
    pub topic: String,
    timing: Timing,
    partitioner: Partitioner,
    /// Another client, and when it starts.
    stranger: Option<(Partitioner, Duration)>,
    /// By partition, how far its producer's clock is behind.
    lags_ms: [i64; 3],
    /// The most that a record's time may be before its writing.
    most_lag_ms: i64,
    disorder_ms: i64,
    has_nulls: bool,
    has_transactions: bool,
    /// As the producers know it.
    partitions: Cell<i32>,
    greatest: RefCell<BTreeMap<i32, i64>>,
    silent_until: Cell<Duration>,
}

impl Source {
    pub fn draw(flow: &Flow, plan: &Plan) -> Self {
        let timing = flow.timing.expect("a source's time is declared");
        let out_of_order_ms = timing.out_of_order_seconds * 1000;
        // A host whose clock is fast takes a record to be that much older.
        let slowest_ms = timing.idle_seconds.min(15) * 1000 + out_of_order_ms - plan.skew_ms;
        let lags = if flow.is_prompt { [0; 4] } else { [0, -2000, slowest_ms / 2, slowest_ms] };
        let others = [Partitioner::Fnv1a, Partitioner::Random];
        let is_in_place = plan.common_partitions.is_some() || one_in(2);
        Self {
            topic: flow.topic.clone(),
            timing,
            partitioner: if is_in_place { Partitioner::Murmur2 } else { pick(&others) },
            stranger: one_in(4).then(|| (pick(&others), Duration::from_secs(fastrand::u64(..80)))),
            lags_ms: [(); 3].map(|()| pick(&lags)),
            most_lag_ms: if flow.is_prompt { out_of_order_ms } else { slowest_ms },
            disorder_ms: pick(&[0, out_of_order_ms]),
            has_nulls: one_in(2),
            has_transactions: one_in(3),
            partitions: flow.partitions.into(),
            greatest: RefCell::default(),
            silent_until: Cell::default(),
        }
    }

    /// Ten minutes of old records, before any transform reads them.
    pub fn write_backlog(&self) {
        let mut time = now_ms() - 600_000;
        while time < now_ms() {
            // It takes many keys in place for a transform with several inputs to start out direct.
            let key = format!("k{}", fastrand::u8(..30));
            self.write(&key, self.place(&key), time - fastrand::i64(0..=self.disorder_ms));
            time += faults::some_time(10, 30_000).as_millis() as i64;
        }
    }

    pub fn fall_silent(&self, pause: Duration) {
        self.silent_until.set(runtime::elapsed() + pause);
    }

    /// No host can hold time back for a partition that does not exist yet. So a new one starts with the
    /// greatest time that the others have had.
    pub fn notice_growth(&self, partitions: i32) {
        let mut greatest = self.greatest.borrow_mut();
        let time = greatest.values().copied().fold(now_ms(), i64::max);
        greatest.extend((self.partitions.get()..partitions).map(|partition| (partition, time)));
        self.partitions.set(partitions.max(self.partitions.get()));
    }

    pub fn produce(&self, key: &str) {
        if runtime::elapsed() >= self.silent_until.get() {
            self.write_live(key, self.place(key));
        }
    }

    /// Moves time on in one partition, so that the rest must be found silent; or in all, where that takes too long.
    pub fn pulse(&self) {
        let partitions = self.partitions.get();
        for partition in 0..if self.timing.idle_seconds == DEFAULT_IDLE_SECONDS { partitions } else { 1 } {
            let mut keys = (0..).map(|number| format!("k{number}"));
            let key = keys.find(|key| self.partitioner.place(key, partitions) == partition);
            self.write_live(&key.expect("the keys never end"), partition);
        }
    }

    fn place(&self, key: &str) -> i32 {
        match self.stranger {
            Some((stranger, from)) if runtime::elapsed() >= from && one_in(3) => stranger,
            _ => self.partitioner,
        }
        .place(key, self.partitions.get())
    }

    fn write_live(&self, key: &str, partition: i32) {
        let disorder_ms = pick(&[0, fastrand::i64(0..=self.disorder_ms), self.disorder_ms]);
        let lag_ms = self.lags_ms[partition as usize % 3] + disorder_ms;
        self.write(key, partition, now_ms() - lag_ms.min(self.most_lag_ms));
    }

    fn write(&self, key: &str, partition: i32, time: i64) {
        let mut greatest = self.greatest.borrow_mut();
        let greatest = greatest.entry(partition).or_insert(time);
        let time = time.max(*greatest - self.timing.out_of_order_seconds * 1000);
        *greatest = time.max(*greatest);

        let mut value = json!({"group": draw_key(), "amount": fastrand::i64(1..1000)});
        let mut timestamp = time;
        if let Some(field) = self.timing.field {
            value[field] = time.into();
            timestamp = time.max(now_ms());
        }
        let value = value.to_string();
        let record = match fastrand::u8(..20) {
            0 if self.has_nulls => record(None, Some(&value), Some(timestamp)),
            1 if self.has_nulls => record(Some(key), None, Some(timestamp)),
            _ => record(Some(key), Some(&value), Some(timestamp)),
        };
        let at = Partition::new(&self.topic, partition);
        if self.has_transactions { send(&at, &[record]) } else { append(&at, &record) }
    }
}
