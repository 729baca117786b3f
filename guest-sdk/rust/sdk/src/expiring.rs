//! State that is removed some event time after it was last written.
//!
//! Like all state, it sees records in the order that they come. If that order can change your
//! result, put [`InOrder`](crate::order::InOrder) before it.
//!
//! ```
//! use ichido_sdk::expiring::Expiring;
//! use ichido_sdk::timers::Timer;
//! use ichido_sdk::{Emitter, Record, Result};
//! use std::time::Duration;
//!
//! ichido_sdk::export!(count, on_timer = forget);
//!
//! const TRIES: Expiring<u32> = Expiring::new("tries", Duration::from_secs(900));
//!
//! fn count(record: &Record, out: &mut Emitter) -> Result {
//!     let (user, time) = (record.key.unwrap_or_default(), record.time()?);
//!     let tries = TRIES.get(user, time)?.unwrap_or(0) + 1;
//!     out.emit_json(record.to_output(), &tries)?;
//!     TRIES.put(user, time, &tries)?.or_fail()
//! }
//!
//! fn forget(timer: &Timer, _: &mut Emitter) -> Result {
//!     TRIES.expire(timer);
//!     Ok(())
//! }
//! # fn main() {}
//! ```

use crate::helper::{self, Arrival};
use crate::timed_json;
use crate::timers::{self, Clock, Timer};
use crate::{Result, state};
use serde::{Serialize, de::DeserializeOwned};
use std::marker::PhantomData;
use std::time::Duration;

/// A `T` for each key, kept as JSON.
#[derive(Debug)]
pub struct Expiring<T> {
    name: &'static str,
    keep_ms: i64,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> Expiring<T> {
    /// Values that last for `keep`, under the state and timer keys `name/KEY`. Panics if `name` has
    /// a slash.
    pub const fn new(name: &'static str, keep: Duration) -> Self {
        helper::check_name(name);
        Self {
            name,
            keep_ms: helper::milliseconds(keep),
            value: PhantomData,
        }
    }

    /// The value of `key`, unless it has expired by `timestamp`.
    pub fn get(&self, key: impl AsRef<[u8]>, timestamp: i64) -> Result<Option<T>> {
        let Some(stored) = state::get(helper::key(self.name, key.as_ref())) else {
            return Ok(None);
        };
        let (expiry, value) = timed_json::decode(&stored)?;
        Ok((timestamp < expiry).then_some(value))
    }

    /// Stores `value` until `keep` after `timestamp`, or for as long as the key had left if that is
    /// longer. It is late if event time is past the first of these.
    pub fn put(&self, key: impl AsRef<[u8]>, timestamp: i64, value: &T) -> Result<Arrival> {
        let mut expiry = timestamp.saturating_add(self.keep_ms);
        if helper::now() > Some(expiry) {
            return Ok(Arrival::Late);
        }
        let key = helper::key(self.name, key.as_ref());
        if let Some(stored) = state::get(&key) {
            expiry = expiry.max(helper::split_sortable(&stored)?.0);
        }
        state::put(&key, timed_json::encode(expiry, value)?);
        // At the expiry itself, `InOrder` releases the last records that may still read it.
        timers::set(Clock::EventTime, &key, expiry.saturating_add(1));
        Ok(Arrival::InTime)
    }

    /// Removes `key` now.
    pub fn delete(&self, key: impl AsRef<[u8]>) {
        let key = helper::key(self.name, key.as_ref());
        state::delete(&key);
        timers::cancel(Clock::EventTime, &key);
    }

    /// Call this for every timer. If the timer is one of these values', it removes that value and
    /// returns true.
    pub fn expire(&self, timer: &Timer) -> bool {
        helper::expire(timer, self.name)
    }
}
