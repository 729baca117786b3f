//! Puts records in order of time, for code whose result depends on their order.
//!
//! ```
//! use ichido_sdk::order::InOrder;
//! use ichido_sdk::timers::Timer;
//! use ichido_sdk::{Emitter, Record, Result};
//!
//! ichido_sdk::export!(hold, on_timer = pass_on);
//!
//! const SORTED: InOrder = InOrder::new("sorted");
//!
//! fn hold(record: &Record, _: &mut Emitter) -> Result {
//!     SORTED.hold(record)?.or_fail()
//! }
//!
//! fn pass_on(timer: &Timer, out: &mut Emitter) -> Result {
//!     if let Some(held) = SORTED.release(timer) {
//!         out.emit(held.record().to_output());
//!     }
//!     Ok(())
//! }
//! # fn main() {}
//! ```

pub use crate::held::Held;

use crate::helper::{self, Arrival};
use crate::timers::Timer;
use crate::{Record, Result, state};

/// Holds each record until event time has passed it.
#[derive(Clone, Copy, Debug)]
pub struct InOrder {
    name: &'static str,
}

impl InOrder {
    /// Keeps records under state and timer keys that start with `name/`. Panics if `name` has a
    /// slash.
    pub const fn new(name: &'static str) -> Self {
        helper::check_name(name);
        Self { name }
    }

    /// Keeps a record for [`release`](Self::release). One older than event time is late.
    pub fn hold(&self, record: &Record) -> Result<Arrival> {
        let timestamp = record.time()?;
        let passed = timestamp.saturating_add(1);
        if helper::has_reached(passed) {
            return Ok(Arrival::Late);
        }
        let key = Held::key(
            &helper::key(self.name, &helper::sortable(timestamp)),
            record,
        );
        state::put(&key, Held::new(record, timestamp).bytes);
        helper::emit_at(&key, passed, timestamp);
        Ok(Arrival::InTime)
    }

    /// Call this for every timer. If it is a held record's turn, it takes that record out of state
    /// and returns it, and the timer's outputs get the record's timestamp.
    pub fn release(&self, timer: &Timer) -> Option<Held> {
        helper::key_under(timer, self.name)?;
        helper::resume(timer, timer.at - 1);
        Held::take(timer.key)
    }
}
