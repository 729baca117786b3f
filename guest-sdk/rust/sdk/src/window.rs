//! Tumbling windows on event time. Each window of each key closes exactly once.
//!
//! Windows are kept by partition, so the records of one window key must share one. A window closes
//! only when later records move that partition's event time past its end and its grace period.
//!
//! ```
//! use ichido_sdk::timers::Timer;
//! use ichido_sdk::window::{Arrival, Tumbling};
//! use ichido_sdk::{Emitter, Output, Record, Result};
//! use std::time::Duration;
//!
//! ichido_sdk::export!(add, on_timer = report);
//!
//! const TOTALS: Tumbling<i64> =
//!     Tumbling::new("totals", Duration::from_secs(60)).with_grace(Duration::from_secs(5));
//!
//! fn add(record: &Record, _: &mut Emitter) -> Result {
//!     let amount: i64 = record.json()?;
//!     let key = record.key.unwrap_or_default();
//!     let timestamp = record.timestamp.ok_or("no timestamp")?;
//!     match TOTALS.update(key, timestamp, |total| Ok(*total += amount))? {
//!         Arrival::InTime => Ok(()),
//!         Arrival::Late => Err("its minute has closed".into()),
//!     }
//! }
//!
//! fn report(timer: &Timer, out: &mut Emitter) -> Result {
//!     if let Some(window) = TOTALS.close(timer)? {
//!         out.emit_json(Output::default().with_key(window.key), &window.value)?;
//!     }
//!     Ok(())
//! }
//! # fn main() {}
//! ```

use crate::timers::{self, Clock, Timer};
use crate::{Result, state};
use serde::{Serialize, de::DeserializeOwned};
use std::io::Write;
use std::marker::PhantomData;
use std::time::Duration;

/// Windows of one size, end to end from the Unix epoch, each holding a `T` for each key.
#[derive(Debug)]
pub struct Tumbling<T> {
    name: &'static str,
    size_ms: i64,
    grace_ms: i64,
    value: PhantomData<fn() -> T>,
}

/// Whether a record came before its window closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a late record is in no window"]
pub enum Arrival {
    /// It is counted.
    InTime,
    /// Its window has closed, and nothing was changed.
    Late,
}

/// A window that has closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Window<'a, T> {
    /// The key given to [`Tumbling::update`].
    pub key: &'a [u8],
    /// Its first millisecond.
    pub start: i64,
    /// The first millisecond after it.
    pub end: i64,
    /// Its final value.
    pub value: T,
}

impl<T: Serialize + DeserializeOwned + Default> Tumbling<T> {
    /// Windows of this size, under the state and timer keys `name/START/END/KEY`. Panics if `name`
    /// has a slash, or `size` is under a millisecond.
    pub const fn new(name: &'static str, size: Duration) -> Self {
        timers::check_helper_name(name);
        let size_ms = timers::milliseconds(size);
        assert!(size_ms > 0, "a window must last a millisecond or more");
        Self {
            name,
            size_ms,
            grace_ms: 0,
            value: PhantomData,
        }
    }

    /// Keeps each window open this long after its end, for records that come out of order.
    ///
    /// Raising it in a later version lets late records reopen a window that closed just before.
    pub const fn with_grace(mut self, grace: Duration) -> Self {
        self.grace_ms = timers::milliseconds(grace);
        self
    }

    /// Changes the value of `key` in the window that holds `timestamp`. It starts as `T::default()`.
    pub fn update(
        &self,
        key: impl AsRef<[u8]>,
        timestamp: i64,
        change: impl FnOnce(&mut T) -> Result,
    ) -> Result<Arrival> {
        let start = timestamp.saturating_sub(timestamp.rem_euclid(self.size_ms));
        let end = start.saturating_add(self.size_ms);
        let closes_at = end.saturating_add(self.grace_ms);
        if timers::now(Clock::EventTime).is_some_and(|now| now >= closes_at) {
            return Ok(Arrival::Late);
        }
        let mut state_key = timers::key_prefix(self.name);
        write!(state_key.0, "{start}/{end}/")?;
        state_key.0.extend_from_slice(key.as_ref());

        let stored = state::get_json(&state_key)?;
        let is_new = stored.is_none();
        let mut value = stored.unwrap_or_default();
        change(&mut value)?;
        state::put_json(&state_key, &value)?;
        if is_new {
            timers::set(Clock::EventTime, &state_key, closes_at);
        }
        Ok(Arrival::InTime)
    }

    /// Call this for every timer. If the timer ends one of these windows, it takes that window out
    /// of state and returns it.
    pub fn close<'a>(&self, timer: &Timer<'a>) -> Result<Option<Window<'a, T>>> {
        let Some((start, end, key)) = timer.key_under(self.name).and_then(split_key) else {
            return Ok(None);
        };
        let value = state::get_json(timer.key)?;
        state::delete(timer.key);
        Ok(value.map(|value| Window {
            key,
            start,
            end,
            value,
        }))
    }
}

fn split_key(key: &[u8]) -> Option<(i64, i64, &[u8])> {
    let mut parts = key.splitn(3, |&byte| byte == b'/');
    let mut time = || std::str::from_utf8(parts.next()?).ok()?.parse().ok();
    Some((time()?, time()?, parts.next()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Output;
    use crate::testing::{Harness, TestRecord};

    const COUNTS: Tumbling<u32> =
        Tumbling::new("counts", Duration::from_millis(100)).with_grace(Duration::from_millis(20));

    /// Sends keys at times, and returns what came out.
    fn run(records: &[(&str, i64)]) -> (Vec<String>, Harness) {
        let harness = Harness::new(|record, out| {
            let arrival = COUNTS.update(record.text()?, record.timestamp.unwrap(), |count| {
                *count += 1;
                Ok(())
            })?;
            if arrival == Arrival::Late {
                out.emit(Output::new("late"));
            }
            Ok(())
        });
        let mut harness = harness.with_on_timer(|timer, out| {
            let window = COUNTS.close(timer)?.unwrap();
            let (key, count) = (window.key.escape_ascii(), window.value);
            let line = format!("{key} {}..{} {count}", window.start, window.end);
            out.emit(Output::new(&line));
            Ok(())
        });
        let mut lines = Vec::new();
        for &(key, at) in records {
            let outputs = harness.send(TestRecord::new(key).with_timestamp(at));
            lines.extend(outputs.unwrap().iter().map(|line| line.text().to_owned()));
        }
        (lines, harness)
    }

    #[test]
    fn a_window_takes_stragglers_until_its_grace_ends() {
        let records = [("a", 0), ("a", 119), ("a", 99), ("a", 120), ("a", 99)];
        assert_eq!(run(&records).0, ["a 0..100 2", "late"]);
    }

    #[test]
    fn keys_have_windows_of_their_own_and_closed_ones_leave_no_state() {
        let (lines, harness) = run(&[("a/1", -1), ("b", 5), ("b", 6), ("c", 500)]);
        assert_eq!(lines, ["a/1 -100..0 1", "b 0..100 2"]);
        assert_eq!(harness.state(), [(b"counts/500/600/c".into(), b"1".into())]);
    }
}
