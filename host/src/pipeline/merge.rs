//! The order in which a task takes the records of its inputs.

use crate::model::{Record, TimeRules};

/// The input whose next record has the least key goes first, and of equals the first input. A record
/// with no time, or one ahead of the wall clock, goes at once: waiting would hold up all behind it.
pub fn merge_key(rules: &TimeRules, record: &Record, wall_ms: i64) -> i64 {
    rules.timestamp_of(record).ok().flatten().filter(|&time| time <= wall_ms).unwrap_or(i64::MIN)
}
