//! Drops the duplicates that a source wrote, remembering each id for a while.
//!
//! Duplicates must have equal keys; if the id is a field of the value, deploy with `key_by` on it.
//! The first copy to arrive passes at once. If copies differ, or an id is used again after it has
//! expired, put [`InOrder`](crate::order::InOrder) before it so that arrival plays no part.
//!
//! ```
//! use ichido_sdk::dedup::Dedup;
//! use ichido_sdk::timers::Timer;
//! use ichido_sdk::{Emitter, Record, Result};
//! use std::time::Duration;
//!
//! ichido_sdk::export!(transform, on_timer = on_timer);
//!
//! const PAYMENTS: Dedup = Dedup::new("payments", Duration::from_secs(3600));
//!
//! fn transform(record: &Record, out: &mut Emitter) -> Result {
//!     if PAYMENTS.insert(record.key.ok_or("the key is null")?, record.timestamp) {
//!         out.emit(record.to_output());
//!     }
//!     Ok(())
//! }
//!
//! fn on_timer(timer: &Timer, _: &mut Emitter) -> Result {
//!     PAYMENTS.expire(timer);
//!     Ok(())
//! }
//! # fn main() {}
//! ```

use crate::timers::{self, Clock, Timer};
use crate::{helper, state};
use std::time::Duration;

/// A set of ids in state, each of which is forgotten some time after it was first seen.
#[derive(Clone, Copy, Debug)]
pub struct Dedup {
    name: &'static str,
    keep_ms: i64,
    clock: Clock,
}

impl Dedup {
    /// Remembers ids for `keep` of event time, under state and timer keys that start with `name/`.
    /// Panics if `name` has a slash.
    pub const fn new(name: &'static str, keep: Duration) -> Self {
        helper::check_name(name);
        Self {
            name,
            keep_ms: helper::milliseconds(keep),
            clock: Clock::EventTime,
        }
    }

    /// Measures the expiry on another clock than event time.
    pub const fn with_clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }

    /// Remembers `id`, and returns whether it is new. `timestamp` is its record's. A duplicate does
    /// not put the expiry off. On event time, an id is new again from the timestamp of its expiry.
    pub fn insert(&self, id: impl AsRef<[u8]>, timestamp: Option<i64>) -> bool {
        let key = helper::key(self.name, id.as_ref());
        if state::get(&key).is_some_and(|stored| !has_expired(&stored, timestamp)) {
            return false;
        }
        let seen_at = match self.clock {
            // Counted from its own timestamp, a late record's id could expire at once.
            Clock::EventTime => helper::now().max(timestamp),
            Clock::WallTime => None,
        };
        let seen_at = seen_at.or_else(|| timers::now(Clock::WallTime));
        let expiry = seen_at.unwrap_or(0).saturating_add(self.keep_ms);
        match self.clock {
            Clock::EventTime => state::put(&key, helper::sortable(expiry)),
            Clock::WallTime => state::put(&key, []),
        }
        timers::set(self.clock, &key, expiry);
        true
    }

    /// Call this for every timer. If the timer is one of this set's, it forgets that id and returns
    /// true.
    pub fn expire(&self, timer: &Timer) -> bool {
        helper::expire(timer, self.name)
    }
}

/// Event time can be far behind the records, so the answer must not wait for the timer. An id that
/// is stored without its expiry lasts until its timer fires.
fn has_expired(stored: &[u8], timestamp: Option<i64>) -> bool {
    helper::split_sortable(stored).is_ok_and(|(expiry, _)| timestamp >= Some(expiry))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Harness, TestRecord};

    fn harness(clock: Clock) -> Harness {
        let seen = Dedup::new("seen", Duration::from_millis(100)).with_clock(clock);
        let harness = Harness::new(move |record, out| {
            if seen.insert(record.text()?, record.timestamp) {
                out.emit(record.to_output());
            }
            Ok(())
        });
        harness.with_on_timer(move |timer, _| {
            assert!(seen.expire(timer));
            Ok(())
        })
    }

    fn passes(harness: &mut Harness, id: &str, timestamp: i64) -> bool {
        let record = TestRecord::new(id).with_timestamp(timestamp);
        !harness.send(record).unwrap().is_empty()
    }

    #[test]
    fn an_id_is_a_duplicate_until_it_expires() {
        let mut harness = harness(Clock::EventTime);
        assert!(passes(&mut harness, "a", 1000));
        assert!(!passes(&mut harness, "a", 1099));
        harness.advance(Clock::EventTime, 1100).unwrap();
        assert!(harness.state().is_empty());
        assert!(passes(&mut harness, "a", 1101));
    }

    #[test]
    fn a_late_id_is_remembered_for_the_whole_time() {
        let mut harness = harness(Clock::EventTime);
        assert!(passes(&mut harness, "a", 5000));
        assert!(passes(&mut harness, "late", 10));
        assert!(!passes(&mut harness, "late", 10));
    }

    #[test]
    fn an_id_stored_without_its_expiry_is_a_duplicate() {
        assert!(!has_expired(b"", Some(i64::MAX)));
    }

    #[test]
    fn on_wall_time_timestamps_play_no_part() {
        let mut harness = harness(Clock::WallTime);
        assert!(passes(&mut harness, "a", 1000));
        assert!(!passes(&mut harness, "a", 9000));
        harness.advance(Clock::WallTime, 100).unwrap();
        assert!(passes(&mut harness, "a", 9000));
    }
}
