//! What is stored about event time: with each offset, and in the topic of watermarks.
//! `docs/time.md` explains it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What a task has seen of time on one input partition. It commits with the offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PartitionTime {
    /// Of the records that were processed without failing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub greatest: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newest_output: Option<i64>,
    /// Of the outputs of redriven letters, which move no clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newest_redriven: Option<i64>,
    /// Whether the guest has stamped outputs itself, so that the inputs' time says nothing of theirs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restamps: bool,
    /// On a stateful task's first input, once its state has been open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timers: Option<EventTimers>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventTimers {
    /// The time of the first that is set.
    pub first: Option<i64>,
    pub any_fired: bool,
    /// How far before their time their outputs may be stamped, once any is known to emit.
    pub hold_ms: Option<i64>,
}

/// A statement about committed facts: once a reader has passed `ends`, nothing older than `time`
/// is still to come from this writer. So a double is harmless, and a loss only delays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watermark {
    /// The transform's id and name.
    pub writer: String,
    pub name: String,
    /// `Transform::last_origin`. A reset voids the watermarks from before it.
    pub origin: Option<i64>,
    pub at: i64,
    pub time: Option<i64>,
    /// `None` until the writer has emitted anything.
    pub newest_output: Option<i64>,
    /// Whether every source before it is idle, and no timer is waiting to emit.
    pub idle: bool,
    /// Whatever had entered the sources by this wall time has been handled, and lies before `ends`.
    pub complete_as_of: Option<i64>,
    pub held_by: Option<HeldBy>,
    /// By the id of each output topic, its partitions' high watermarks.
    pub ends: BTreeMap<String, Vec<i64>>,
}

/// What holds event time back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldBy {
    pub topic: String,
    pub partition: i32,
    /// The transform that writes the topic, if it is that and not the partition's records.
    pub writer: Option<String>,
}

impl Watermark {
    /// Its key in the compacted topic. Keys come round again, so that what is kept thins out with
    /// age: 64 watermarks a quarter of a second apart, 64 two seconds apart, and so on up to weeks.
    pub fn key(&self, previous_at: Option<i64>) -> String {
        let period = |level: u32, at: i64| at / (250 << (3 * level));
        let is_first_of_period =
            |&level: &u32| previous_at.is_none_or(|at| period(level, at) != period(level, self.at));
        let level = (1..7).rev().find(is_first_of_period).unwrap_or(0);
        format!("{}/{level}/{}", self.writer, period(level, self.at) % 64)
    }
}
