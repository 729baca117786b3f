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

use crate::helper::{Arrival, Kind, Op, Request, Shape};
use crate::timers::Timer;
use crate::{Record, Result, held};

/// Holds each record until event time has passed it.
#[derive(Clone, Copy, Debug)]
pub struct InOrder(Shape);

impl InOrder {
    /// Keeps records under state and timer keys that start with `name/`. Panics if `name` has a
    /// slash.
    pub const fn new(name: &'static str) -> Self {
        Self(Shape::new(Kind::InOrder, name, [0; 2]))
    }

    /// Keeps a record for [`release`](Self::release). One older than event time is late.
    pub fn hold(&self, record: &Record) -> Result<Arrival> {
        let record = held::encode(record);
        Ok(self
            .0
            .call(Request {
                op: Op::Hold,
                value: Some(&record),
                ..Request::default()
            })?
            .arrival())
    }

    /// Call this for every timer. If it is a held record's turn, it takes that record out of state
    /// and returns it, and the timer's outputs get the record's timestamp.
    pub fn release(&self, timer: &Timer) -> Option<Held> {
        let reply = self.0.fire(timer).expect("a held record can be released");
        reply.first().map(|record| Held(record.into()))
    }
}
