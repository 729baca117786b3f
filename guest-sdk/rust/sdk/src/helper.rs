//! What the helpers for time share: their keys, their clock and the stamp of their outputs.

use crate::timers::{self, Clock, Timer};
use crate::{Bytes, Result, state};
use std::cell::Cell;
use std::time::Duration;

thread_local! {
    /// What an output with no timestamp gets. The least value leaves that to the host.
    static STAMP: Cell<i64> = const { Cell::new(i64::MIN) };
    /// The time of the helper's timer that is being handled.
    static RESUMED_AT: Cell<Option<i64>> = const { Cell::new(None) };
}

/// Whether a record came while it could still be counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a late record is left out of every result"]
pub enum Arrival {
    /// It is counted.
    InTime,
    /// Event time has passed it, and nothing was changed.
    Late,
}

impl Arrival {
    /// Fails a late record, which hands it to the deployment's `on_error`.
    pub fn or_fail(self) -> Result {
        match self {
            Self::InTime => Ok(()),
            Self::Late => Err("the record is late: event time has passed it".into()),
        }
    }
}

#[inline]
pub fn stamp() -> i64 {
    STAMP.get()
}

/// Stamps what `call` emits.
pub fn stamped<T>(timestamp: i64, call: impl FnOnce() -> T) -> T {
    let before = STAMP.replace(timestamp);
    let result = call();
    STAMP.set(before);
    result
}

/// Makes the rest of this timer's call stand for a result of the time `timestamp`.
pub fn resume(timer: &Timer, timestamp: i64) {
    STAMP.set(timestamp);
    RESUMED_AT.set(Some(timer.at));
}

/// Undoes [`resume`].
pub fn end_call() {
    STAMP.set(i64::MIN);
    RESUMED_AT.set(None);
}

/// Event time may have leapt far past a timer, but the later timers have yet to fire. So one helper
/// that is fed from another's timer goes by that timer's time.
pub fn now() -> Option<i64> {
    RESUMED_AT.get().or_else(|| timers::now(Clock::EventTime))
}

pub fn has_reached(time: i64) -> bool {
    now() >= Some(time)
}

/// Sets a timer whose outputs will be stamped `timestamp`.
pub fn emit_at(key: &[u8], at: i64, timestamp: i64) {
    timers::hold_watermark(at.saturating_sub(timestamp));
    timers::set(Clock::EventTime, key, at);
}

pub const fn milliseconds(duration: Duration) -> i64 {
    match duration.as_millis() {
        too_long if too_long > i64::MAX as u128 => i64::MAX,
        milliseconds => milliseconds as i64,
    }
}

/// With a slash in a name, one helper could take another's keys for its own.
pub const fn check_name(name: &str) {
    let mut rest = name.as_bytes();
    while let [first, others @ ..] = rest {
        assert!(*first != b'/', "the name must not contain a slash");
        rest = others;
    }
}

/// `name/REST`, as all the state and timer keys of a helper are.
pub fn key(name: &str, rest: &[u8]) -> Bytes {
    let mut key = Bytes::recycled();
    key.0.extend_from_slice(name.as_bytes());
    key.0.push(b'/');
    key.0.extend_from_slice(rest);
    key
}

/// The rest of a timer's key, if it is of the helper with this name.
pub fn key_under<'a>(timer: &Timer<'a>, name: &str) -> Option<&'a [u8]> {
    timer.key.strip_prefix(name.as_bytes())?.strip_prefix(b"/")
}

/// Removes a timer's entry from state, if it is of the helper with this name, and says whether it is.
pub fn expire(timer: &Timer, name: &str) -> bool {
    let is_ours = key_under(timer, name).is_some();
    if is_ours {
        state::delete(timer.key);
    }
    is_ours
}

/// The length of what [`sortable`] gives.
const SORTABLE: usize = 16;

/// Hexadecimal digits that sort as the numbers do.
pub fn sortable(number: i64) -> [u8; SORTABLE] {
    let bits = (number ^ i64::MIN) as u64;
    std::array::from_fn(|place| b"0123456789abcdef"[(bits >> (60 - 4 * place)) as usize & 15])
}

/// Reads the [`sortable`] that `bytes` start with, and returns the rest too.
pub fn split_sortable(bytes: &[u8]) -> Result<(i64, &[u8])> {
    let (digits, rest) = bytes.split_at_checked(SORTABLE).ok_or(NOT_OURS)?;
    let bits = u64::from_str_radix(std::str::from_utf8(digits)?, 16).map_err(|_| NOT_OURS)?;
    Ok((bits as i64 ^ i64::MIN, rest))
}

const NOT_OURS: &str = "other code has written state under a helper's name";

/// The entries that a helper keeps for one key, in order of time: `name/TAG LENGTH/KEY/TIME`.
/// The length keeps the entries of one key from falling among those of another.
pub struct Timeline(Vec<u8>);

impl Timeline {
    pub fn new(name: &str, tag: char, key: &[u8]) -> Self {
        let head = format!("{name}/{tag}{}/", key.len());
        Self([head.as_bytes(), key, b"/"].concat())
    }

    /// The tag, key and time of a timer, if it is of the helper with this name.
    pub fn parse<'a>(timer: &Timer<'a>, name: &str) -> Option<(char, &'a [u8], i64)> {
        let (&tag, rest) = key_under(timer, name)?.split_first()?;
        let slash = rest.iter().position(|&byte| byte == b'/')?;
        let length = std::str::from_utf8(&rest[..slash]).ok()?.parse().ok()?;
        let (key, rest) = rest[slash + 1..].split_at_checked(length)?;
        Some((tag.into(), key, split_sortable(rest.get(1..)?).ok()?.0))
    }

    pub fn at(&self, time: i64) -> Vec<u8> {
        [&self.0[..], &sortable(time)].concat()
    }

    #[cfg(feature = "serde")]
    pub fn time_of(&self, state_key: &[u8]) -> Result<i64> {
        Ok(split_sortable(&state_key[self.0.len()..])?.0)
    }

    /// Up to `limit` entries with `first <= time <= last`.
    pub fn scan(&self, first: i64, last: i64, limit: u32) -> Vec<state::Entry> {
        let end = [&self.at(last)[..], b"~"].concat();
        state::scan(self.at(first), Some(&end), limit)
    }
}
