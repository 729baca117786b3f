//! Avro, Protobuf and JSON Schema, each to and from JSON, and the registries that hold them.
//! `docs/schemas.md` has the mapping.

mod avro;
mod cache;
#[cfg(test)]
mod edit_tests;
mod http;
mod json_schema;
mod misfit;
mod protobuf;
mod scratch;

pub use cache::CachedRegistry;
pub use http::{Credentials, HttpSubjects, SecretSource};
pub use scratch::ScratchSubjects;
