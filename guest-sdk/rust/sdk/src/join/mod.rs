//! Joins two streams by a key and by time, or two tables. The results do not depend on the order of arrival.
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

mod streams;
mod tables;

pub use streams::{CombineEither, Join};
pub use tables::{ForeignKey, TableJoin};

use crate::helper::Op;
use crate::{Emitter, Record, Result};

/// Which of a join's inputs a record is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The input whose records a left or an as-of join always reports.
    Left,
    /// The other one.
    Right,
}

impl Side {
    fn op(self) -> Op {
        if self == Self::Left {
            Op::AddLeft
        } else {
            Op::AddRight
        }
    }
}

/// Emits the result for a left record and its partner, if it has one.
pub type Combine = fn(&Record, Option<&Record>, &mut Emitter) -> Result;
