use super::Window;
use crate::helper::{self, Arrival};
use crate::timers::Timer;
use crate::{Result, state};
use serde::{Serialize, de::DeserializeOwned};
use std::io::Write;
use std::marker::PhantomData;
use std::time::Duration;

/// Windows of one size, end to end from the Unix epoch, each holding a `T` for each key.
#[derive(Debug)]
pub struct Tumbling<T>(Hopping<T>);

impl<T: Serialize + DeserializeOwned + Default> Tumbling<T> {
    /// Windows of this size, under the state and timer keys `name/START/END/KEY`. Panics if `name`
    /// has a slash, or `size` is under a millisecond.
    pub const fn new(name: &'static str, size: Duration) -> Self {
        Self(Hopping::new(name, size, size))
    }

    /// Keeps each window open this long after its end, for records that come out of order.
    ///
    /// Raising it in a later version lets late records reopen a window that closed just before.
    pub const fn with_grace(self, grace: Duration) -> Self {
        Self(self.0.with_grace(grace))
    }

    /// Changes the value of `key` in the window that holds `timestamp`. It starts as `T::default()`.
    pub fn update(
        &self,
        key: impl AsRef<[u8]>,
        timestamp: i64,
        change: impl FnOnce(&mut T) -> Result,
    ) -> Result<Arrival> {
        let start = self.0.last_start(timestamp);
        if self.0.has_closed(start) {
            return Ok(Arrival::Late);
        }
        self.0.update_one(key.as_ref(), start, change)?;
        Ok(Arrival::InTime)
    }

    /// Call this for every timer. If the timer ends one of these windows, it takes that window out
    /// of state and returns it, and the timer's outputs get the window's last millisecond as their
    /// timestamp.
    pub fn close<'a>(&self, timer: &Timer<'a>) -> Result<Option<Window<'a, T>>> {
        self.0.close(timer)
    }
}

/// Windows of one size that overlap: one starts at every hop from the Unix epoch.
#[derive(Debug)]
pub struct Hopping<T> {
    name: &'static str,
    size_ms: i64,
    hop_ms: i64,
    grace_ms: i64,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned + Default> Hopping<T> {
    /// As [`Tumbling::new`]. It also panics if `hop` is under a millisecond, or longer than `size`.
    pub const fn new(name: &'static str, size: Duration, hop: Duration) -> Self {
        helper::check_name(name);
        let (size_ms, hop_ms) = (helper::milliseconds(size), helper::milliseconds(hop));
        assert!(size_ms > 0, "a window must last a millisecond or more");
        assert!(
            0 < hop_ms && hop_ms <= size_ms,
            "a hop must be from a millisecond to the window's size"
        );
        Self {
            name,
            size_ms,
            hop_ms,
            grace_ms: 0,
            value: PhantomData,
        }
    }

    /// As [`Tumbling::with_grace`].
    pub const fn with_grace(mut self, grace: Duration) -> Self {
        self.grace_ms = helper::milliseconds(grace);
        self
    }

    /// Changes the value of `key` in every window that holds `timestamp`. If one of them has closed,
    /// the record is late for all.
    pub fn update(
        &self,
        key: impl AsRef<[u8]>,
        timestamp: i64,
        mut change: impl FnMut(&mut T) -> Result,
    ) -> Result<Arrival> {
        let just_ended = self.last_start(timestamp.saturating_sub(self.size_ms));
        let mut next = just_ended.checked_add(self.hop_ms);
        if next.is_some_and(|first| self.has_closed(first)) {
            return Ok(Arrival::Late);
        }
        while let Some(start) = next.filter(|&start| start <= timestamp) {
            self.update_one(key.as_ref(), start, &mut change)?;
            next = start.checked_add(self.hop_ms);
        }
        Ok(Arrival::InTime)
    }

    /// As [`Tumbling::close`].
    pub fn close<'a>(&self, timer: &Timer<'a>) -> Result<Option<Window<'a, T>>> {
        let Some((start, end, key)) = helper::key_under(timer, self.name).and_then(split_key)
        else {
            return Ok(None);
        };
        let value = state::get_json(timer.key)?;
        Ok(value.map(|value| Window::closed(timer, key, start..end, value)))
    }

    fn last_start(&self, timestamp: i64) -> i64 {
        timestamp.saturating_sub(timestamp.rem_euclid(self.hop_ms))
    }

    fn has_closed(&self, start: i64) -> bool {
        let end = start.saturating_add(self.size_ms);
        helper::has_reached(end.saturating_add(self.grace_ms))
    }

    fn update_one(&self, key: &[u8], start: i64, change: impl FnOnce(&mut T) -> Result) -> Result {
        let end = start.saturating_add(self.size_ms);
        let mut state_key = helper::key(self.name, b"");
        write!(state_key.0, "{start}/{end}/")?;
        state_key.0.extend_from_slice(key);

        let stored = state::get_json(&state_key)?;
        let is_new = stored.is_none();
        let mut value = stored.unwrap_or_default();
        change(&mut value)?;
        state::put_json(&state_key, &value)?;
        if is_new {
            helper::emit_at(&state_key, end.saturating_add(self.grace_ms), end - 1);
        }
        Ok(())
    }
}

fn split_key(key: &[u8]) -> Option<(i64, i64, &[u8])> {
    let mut parts = key.splitn(3, |&byte| byte == b'/');
    let mut time = || std::str::from_utf8(parts.next()?).ok()?.parse().ok();
    Some((time()?, time()?, parts.next()?))
}
