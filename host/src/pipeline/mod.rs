//! The one path from a record to checked outputs, shared by workers, previews and offline runs.
//! It decides whose fault a failure is. It knows nothing of Kafka, Wasm or HTTP.

mod guest;
mod merge;
mod offline;
mod outputs;
mod runner;
mod secrets;

pub use guest::{
    Batch, CallError, Compiler, Environment, Instance, InvalidModule, LogSink, Program, RawOutput, Results, State,
    Steps, Usage,
};
pub use merge::merge_key;
pub use offline::{Offline, Outcome};
pub use outputs::{Expiry, Output, OutputRules, OutputTopic, Stamp, key_partition, would_expire};
pub use runner::{Flow, RunError, Runner, Verdict};
pub use secrets::{MAX_LINE_BYTES, MAX_RAW_BYTES, Secrets};
