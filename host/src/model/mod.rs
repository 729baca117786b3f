//! Records, specs, the catalog's fold, checkpoints, reports: everything that is stored, and the
//! rules over it. It does no I/O, and reads no clock and no random number.

mod catalog;
mod checkpoint;
mod command;
pub mod envelope;
mod event_time;
mod flows;
mod fold;
mod formats;
mod guest;
pub mod letter;
pub mod names;
mod partition;
mod record;
mod report;
mod span;
mod spec;
mod time_rules;
mod timestamps;
pub mod varint;
mod watermark;

pub use catalog::{
    Applied, Base, Blob, Catalog, Change, Example, ExampleKind, Garbage, ModuleVersion, Revision, Rollout,
    RolloutState, SecretDigests, Skip, Tally, TopicRef, Transform,
};
pub use checkpoint::{Checkpoint, CommitSummary, Resume};
pub use command::{Command, Entry, FORMAT, InputStart, Put};
pub use event_time::{
    Bound, FutureTimes, IdleAdvance, InputFacts, InputTime, WriterProgress, holders_of, slowest, time_within,
};
pub use flows::Flows;
pub use fold::Refusal;
pub use formats::{Format, Part, SchemaChoice, SchemaName, SchemaType, TopicFormats};
pub use guest::{Abi, Failure, FailureKind, Level, sha256_of};
pub use letter::LetterError;
pub use names::Namespace;
pub use partition::{CommittedOffset, Partition, TopicInfo};
pub use record::{Bytes, Header, OwnedHeader, OwnedRecord, Record, compact};
pub use report::{
    Counts, Halt, HaltCode, HostReport, PartitionReport, PartitionState, Problem, ProblemCode, Restore, StateSize,
    TransformReport, Trial,
};
pub use span::{Replays, Span, span_key_prefix};
pub use spec::{Guard, Invalid, Limits, OnError, Partitioner, Secret, Spec, Start};
pub use time_rules::{TimeFormat, TimeRules};
pub use timestamps::{format_ms, parse_rfc3339};
pub use watermark::{HeldBy, PartitionTime, Watermark};
