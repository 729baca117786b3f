//! Runs untrusted Wasm within limits. It knows nothing of Kafka.
//!
//! There are three ways in (components, core modules on the batch world, and Redpanda's modules),
//! and all three give their results in the batch world's encoding, so one decoder serves them.

mod budget;
pub mod codegen;
mod compiler;
mod component;
mod context;
mod core_batch;
mod guest_log;
mod guest_memory;
mod instance;
mod redpanda;
mod secrets;
mod wasi_p1;
mod wasi_p2;
mod wire;
mod wrap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use budget::{Limits, Usage};
pub use compiler::{Abi, Compiler, InvalidModule, Program};
pub use context::{Environment, Steps};
pub use guest_log::{Level, LogSink};
pub use instance::{Batch, CallError, Instance};
pub use secrets::Secrets;
pub use wire::{RawOutput, Results};

/// Why a record or a timer failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The guest returned an error.
    Error,
    Trap,
    Limit,
    /// Kafka would refuse an output.
    Output,
}

impl FailureKind {
    pub fn name(self) -> &'static str {
        ["error", "trap", "limit", "output"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}
