//! What should run: a pure fold over a log of commands. Every host folds the same log, so its
//! order settles every race. This does no I/O, and must never read a clock or a random number.

mod command;
mod fold;
mod model;
mod spec;

pub use command::{Base, Command, Entry, FORMAT, InputStart, Put};
pub use fold::{Applied, Refusal};
pub use model::{
    Blob, Catalog, Change, Example, ExampleKind, Garbage, ModuleVersion, Origin, Revision, Rollout, RolloutState,
    SecretDigests, Skip, Tally, TopicRef, Transform,
};
pub use spec::{Guard, Invalid, Limits, OnError, Partitioner, Secret, Spec, Start};
