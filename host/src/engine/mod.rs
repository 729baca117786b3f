//! Runs the catalog's transforms. It knows Kafka only by its traits, and nothing of Wasm or HTTP.
//!
//! ```text
//! Engine ─ a supervisor for each transform, which loads its guest and hands a plan to
//!            └ workers, one thread each, which are assigned tasks:
//!                read ▶ process ▶ write in a transaction ▶ commit ▶ apply state
//! ```
//!
//! Start with `worker/lifecycle.rs`: it holds the loop, and the argument that each record counts once.

mod cleanup;
mod host;
mod key_check;
mod lifecycle;
mod rollout;
mod routed_topics;
mod runs;
mod services;
mod status;
mod supervisor;
mod time;
mod worker;

pub use cleanup::delete_state;
pub use host::Engine;
pub use rollout::end_rollout;
pub use services::{Guest, Machine, Owner, Point, Services, read_secrets, tables};
pub use status::{Busiest, ClusterView, HostProblem, PartitionStatus, Status, TransformState, WorkerStatus};
pub use worker::output_topic;
