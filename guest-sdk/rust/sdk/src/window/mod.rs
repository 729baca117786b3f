//! Tumbling, hopping, calendar and session windows on event time. Each window of each key closes
//! exactly once, unless it is corrected.
//!
//! Only records with equal keys meet, so to group by a field, deploy with `key_by` on it. A window
//! closes once event time reaches its end and its grace period.
//!
//! ```
//! use ichido_sdk::timers::Timer;
//! use ichido_sdk::window::Tumbling;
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
//!     TOTALS.update(key, record.time()?, |total| Ok(*total += amount))?.or_fail()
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

mod calendar;
mod fixed;
mod sessions;
mod shared;

pub use crate::Arrival;
pub use calendar::{Calendar, Unit};
pub use fixed::{Hopping, Tumbling};
pub use sessions::Sessions;
pub use shared::Window;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Output;
    use crate::testing::{Harness, TestRecord};
    use std::time::Duration;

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
