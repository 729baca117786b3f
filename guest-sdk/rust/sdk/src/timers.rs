//! Durable timers. They need `state`, and an `on_timer` in [`export!`](crate::export).
//!
//! ```
//! use ichido_sdk::timers::{self, Clock, Timer};
//! use ichido_sdk::{Emitter, Output, Record, Result};
//!
//! ichido_sdk::export!(heard, on_timer = gone_quiet);
//!
//! fn heard(record: &Record, _: &mut Emitter) -> Result {
//!     let now = timers::now(Clock::WallTime).ok_or("no clock")?;
//!     timers::set(Clock::WallTime, record.key.unwrap_or_default(), now + 60_000);
//!     Ok(())
//! }
//!
//! fn gone_quiet(timer: &Timer, out: &mut Emitter) -> Result {
//!     out.emit(Output::new("silent for a minute").with_key(timer.key));
//!     Ok(())
//! }
//! # fn main() {
//! # use ichido_sdk::testing::{Harness, TestRecord};
//! # let mut harness = Harness::new(heard).with_on_timer(gone_quiet);
//! # harness.send(TestRecord::new("")).unwrap();
//! # assert_eq!(harness.advance(Clock::WallTime, 60_000).unwrap().len(), 1);
//! # }
//! ```

use crate::host;

/// What a timer is measured against. Times are milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clock {
    /// How far the inputs have come: no record that is in time and older than this is still to come.
    EventTime,
    /// The host's clock.
    WallTime,
}

/// A timer that is due.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Timer<'a> {
    /// The number of the task whose store holds it.
    pub partition: i32,
    /// The clock that it was set on.
    pub clock: Clock,
    /// The key that it was set with.
    pub key: &'a [u8],
    /// The time that it was set for.
    pub at: i64,
}

/// The time on this clock. Event time is `None` while it is not yet known, and can be far behind
/// the current record: for an answer that a replay repeats, go by the record's timestamp.
pub fn now(clock: Clock) -> Option<i64> {
    host::timer_now(clock)
}

/// Sets a timer, or moves the one with this clock and key.
pub fn set(clock: Clock, key: impl AsRef<[u8]>, at: i64) {
    host::timer_set(clock, key.as_ref(), at);
}

/// Cancels the timer with this clock and key, if there is one.
pub fn cancel(clock: Clock, key: impl AsRef<[u8]>) {
    host::timer_cancel(clock, key.as_ref());
}

/// Declares that the outputs of event-time timers may be stamped up to `ms` before the timer's time,
/// so that they are not late for the next transform. Call it whenever you set such a timer; the
/// SDK's windows and joins do.
pub fn hold_watermark(ms: i64) {
    host::hold_watermark(ms);
}
