//! The one path from a record to checked outputs, shared by workers, previews and offline runs.
//! It decides whose fault a failure is. It knows nothing of Kafka's client or of HTTP.

mod offline;
mod outputs;
mod runner;

pub use offline::{Offline, Outcome};
pub use outputs::{Expiry, Output, OutputRules, OutputTopic, Stamp, key_partition, would_expire};
pub use runner::{Flow, RunError, Runner, State, Verdict};
