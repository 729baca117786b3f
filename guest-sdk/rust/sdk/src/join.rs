//! Joins two inputs by a key and by time. The results do not depend on the order of arrival.
//!
//! Only records with equal keys meet, so to join by a field, deploy with `key_by` on it.
//!
//! ```
//! use ichido_sdk::join::{Join, Side};
//! use ichido_sdk::timers::Timer;
//! use ichido_sdk::{Emitter, Record, Result};
//! use std::time::Duration;
//!
//! ichido_sdk::export!(add, on_timer = fire);
//!
//! const PAID: Join = Join::left("paid", Duration::from_secs(600), |order, payment, out| {
//!     out.emit(order.to_output()).header("paid", payment.is_some().to_string());
//!     Ok(())
//! });
//!
//! fn add(record: &Record, out: &mut Emitter) -> Result {
//!     let side = if record.topic == "orders" { Side::Left } else { Side::Right };
//!     PAID.add(side, record.key.unwrap_or_default(), record, out)?.or_fail()
//! }
//!
//! fn fire(timer: &Timer, out: &mut Emitter) -> Result {
//!     PAID.fire(timer, out)
//! }
//! # fn main() {}
//! ```

use crate::held::Held;
use crate::helper::{self, Arrival, Timeline};
use crate::timers::{self, Clock, Timer};
use crate::{Emitter, Record, Result, state};
use std::time::Duration;

const LEFT: char = 'l';
const RIGHT: char = 'r';
/// The right side of an as-of join. Its times are inverted, so that a scan goes back in time.
const VERSION: char = 'v';

/// Which of a join's inputs a record is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The input whose records a left or an as-of join always reports.
    Left,
    /// The other one.
    Right,
}

/// Emits the result for a left record and its partner, if it has one.
pub type Combine = fn(&Record, Option<&Record>, &mut Emitter) -> Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Inner,
    Left,
    AsOf,
}

/// A join, under state and timer keys that start with its name and a slash. The constructors panic
/// if the name has a slash of its own.
#[derive(Clone, Copy, Debug)]
pub struct Join {
    kind: Kind,
    name: &'static str,
    within_ms: i64,
    combine: Combine,
}

impl Join {
    /// Combines each left and right record that are at most `within` apart, as soon as both have
    /// come. The outputs get the later of their timestamps.
    pub const fn inner(name: &'static str, within: Duration, combine: Combine) -> Self {
        Self::new(Kind::Inner, name, within, combine)
    }

    /// As [`inner`](Self::inner), but a left record that finds no partner is combined with `None`
    /// once its time is up. Those outputs get its timestamp.
    pub const fn left(name: &'static str, within: Duration, combine: Combine) -> Self {
        Self::new(Kind::Left, name, within, combine)
    }

    /// Combines each left record, once event time has passed it, with the latest right record that
    /// is not after it. That is `None` if it is a tombstone or more than `within` older. Of right
    /// records with one timestamp, the last to come counts. The outputs get the left's timestamp.
    pub const fn as_of(name: &'static str, within: Duration, combine: Combine) -> Self {
        Self::new(Kind::AsOf, name, within, combine)
    }

    const fn new(kind: Kind, name: &'static str, within: Duration, combine: Combine) -> Self {
        helper::check_name(name);
        Self {
            kind,
            name,
            within_ms: helper::milliseconds(within),
            combine,
        }
    }

    /// Takes in a record of either side. One older than event time is late.
    pub fn add(
        &self,
        side: Side,
        key: impl AsRef<[u8]>,
        record: &Record,
        out: &mut Emitter,
    ) -> Result<Arrival> {
        let (key, time) = (key.as_ref(), record.time()?);
        // Records of this very time may come until event time is past it.
        let passed = time.saturating_add(1);
        if helper::has_reached(passed) {
            return Ok(Arrival::Late);
        }
        let mut held = Held::new(record, time);
        let state_key = match (self.kind, side) {
            (Kind::AsOf, Side::Right) => self.timeline(VERSION, key).at(!time),
            (_, Side::Right) => Held::key(&self.timeline(RIGHT, key).at(time), record),
            (_, Side::Left) => Held::key(&self.timeline(LEFT, key).at(time), record),
        };
        let mut due = passed;
        if self.kind != Kind::AsOf {
            due = passed.saturating_add(self.within_ms);
            if self.pair(side, key, record, out)? {
                held.mark();
            }
        }
        state::put(&state_key, &held.bytes);
        match side == Side::Left && self.kind != Kind::Inner {
            true => helper::emit_at(&state_key, due, time),
            false => timers::set(Clock::EventTime, &state_key, due),
        }
        Ok(Arrival::InTime)
    }

    /// Call this for every timer. If the timer is this join's, it emits what is due and removes
    /// what is no longer needed.
    pub fn fire(&self, timer: &Timer, out: &mut Emitter) -> Result {
        let Some((tag, key, time)) = Timeline::parse(timer, self.name) else {
            return Ok(());
        };
        if tag == VERSION {
            self.age_version(timer, key, !time);
            return Ok(());
        }
        if tag == RIGHT || self.kind == Kind::Inner {
            state::delete(timer.key);
            return Ok(());
        }
        let Some(left) = Held::take(timer.key).filter(|left| !left.is_marked()) else {
            return Ok(());
        };
        let version = (self.kind == Kind::AsOf).then(|| self.version_at(key, time));
        let version = version.flatten();
        let right = version.as_ref().map(Held::record);
        let right = right.filter(|right| right.value.is_some());
        helper::resume(timer, time);
        (self.combine)(&left.record(), right.as_ref(), out)
    }

    /// Combines a record with its partners so far, and says whether it has any.
    fn pair(&self, side: Side, key: &[u8], record: &Record, out: &mut Emitter) -> Result<bool> {
        let time = record.time()?;
        let others = self.timeline(if side == Side::Left { RIGHT } else { LEFT }, key);
        let first = time.saturating_sub(self.within_ms);
        let partners = others.scan(first, time.saturating_add(self.within_ms), u32::MAX);
        let has_any = !partners.is_empty();
        for (state_key, bytes) in partners {
            let mut held = Held { bytes };
            if side == Side::Right && self.kind == Kind::Left && !held.is_marked() {
                held.mark();
                state::put(state_key, &held.bytes);
            }
            let other = held.record();
            helper::stamped(time.max(other.time()?), || match side {
                Side::Left => (self.combine)(record, Some(&other), out),
                Side::Right => (self.combine)(&other, Some(record), out),
            })?;
        }
        Ok(has_any)
    }

    fn version_at(&self, key: &[u8], time: i64) -> Option<Held> {
        let oldest = time.saturating_sub(self.within_ms);
        let (_, bytes) = self.timeline(VERSION, key).scan(!time, !oldest, 1).pop()?;
        Some(Held { bytes })
    }

    /// A version's timer fires when it replaces the one before, and again when it is too old.
    fn age_version(&self, timer: &Timer, key: &[u8], time: i64) {
        let versions = self.timeline(VERSION, key);
        for (older, _) in versions.scan((!time).saturating_add(1), i64::MAX, 1) {
            state::delete(&older);
            timers::cancel(Clock::EventTime, &older);
        }
        // One millisecond after the last record that may use it is combined.
        let too_old = time.saturating_add(self.within_ms).saturating_add(2);
        let version = state::get(timer.key).map(|bytes| Held {
            bytes: bytes.to_vec(),
        });
        match timer.at < too_old && version.is_some_and(|held| held.record().value.is_some()) {
            true => timers::set(Clock::EventTime, timer.key, too_old),
            false => state::delete(timer.key),
        }
    }

    fn timeline(&self, tag: char, key: &[u8]) -> Timeline {
        Timeline::new(self.name, tag, key)
    }
}
