//! Modules, and what comes of running them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Bytes, OwnedRecord};

pub const MAX_MODULE_BYTES: usize = 128 << 20;

/// The way in that a module uses.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Abi {
    Record,
    Batch,
    Redpanda,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    /// The line's place in the cluster's log; the same on every host.
    pub sequence: i64,
    pub at: i64,
    pub host: String,
    pub level: Level,
    pub message: String,
}

/// Why a record or a timer failed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The guest returned an error.
    Error,
    Trap,
    Limit,
    /// Kafka would refuse an output.
    Output,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

/// What came of one record or timer.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Outcome {
    pub outputs: Vec<OwnedRecord>,
    #[schema(required)]
    pub error: Option<Failure>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StateEntry {
    pub partition: i32,
    pub key: Bytes,
    pub value: Bytes,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Letter {
    pub record: OwnedRecord,
    pub error: LetterError,
    /// Whether a redrive has been asked for it.
    pub redriven: bool,
    pub state: LetterState,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LetterState {
    /// The next redrive takes it.
    New,
    /// A redrive has been asked for it, and has not reached it yet.
    Waiting,
    Done,
    /// It was redriven, and a newer letter stands for its record.
    FailedAgain,
    /// A reset has its record processed again, so no redrive takes it.
    Superseded,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Letters {
    #[schema(required)]
    pub topic: Option<String>,
    pub letters: Vec<Letter>,
    /// How many the next redrive would run, among all the letters. Null while they are being counted.
    #[schema(required)]
    #[serde(default)]
    pub to_redrive: Option<u64>,
    /// Whether retention has deleted part of the topic before it was redriven.
    #[schema(required)]
    #[serde(default)]
    pub some_deleted: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LetterError {
    /// A timer's letter has no topic or offset.
    #[schema(required)]
    pub topic: Option<String>,
    pub partition: i32,
    #[schema(required)]
    pub offset: Option<i64>,
    /// The record's timestamp, or the time for which the timer was set.
    #[schema(required)]
    pub timestamp: Option<i64>,
    /// The clock, in a timer's letter.
    #[schema(required)]
    pub timer: Option<String>,
    pub kind: String,
    pub message: String,
    pub version: u32,
}
