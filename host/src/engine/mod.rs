//! Runs the catalog's transforms. It knows Kafka only by its traits, and nothing of Wasm or HTTP.
//!
//! ```text
//! Engine ─ a supervisor for each transform, which loads its guest and hands a plan to
//!            └ workers, one thread each, which are assigned tasks:
//!                read ▶ process ▶ write in a transaction ▶ commit ▶ apply state
//! ```
//!
//! Start with `worker`: it holds the loop, and the argument that each record counts once.

mod backlog_counts;
mod barrier;
mod census;
mod cleanup;
mod cluster_metrics;
mod commit_policy;
mod deployment;
mod growth;
mod guest;
mod host;
mod interruption;
mod letter_counts;
mod lifecycle;
mod machine;
mod meters;
mod metrics;
mod monitor;
mod ordering;
mod outcomes;
mod processor;
mod programs;
mod progress;
mod redrive;
mod restore;
mod resume;
mod rollout;
mod sampling;
mod scheduler;
mod secrets;
mod services;
mod session;
mod shadow;
mod status;
mod supervisor;
pub mod tables;
mod task;
mod task_report;
mod task_time;
mod topics;
mod transaction;
mod turn;
mod watermark_publisher;
mod worker;
mod worker_handle;

pub use guest::{Guest, Owner};
pub use host::Engine;
pub use machine::Machine;
pub use monitor::Point;
pub use rollout::end_rollout;
pub use secrets::read_secrets;
pub use services::Services;
pub use status::{ClusterView, HostProblem, PartitionStatus, Status, TransformState};
pub use topics::output_topic;
