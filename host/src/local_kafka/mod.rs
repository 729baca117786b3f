//! A real Apache Kafka broker and a real schema registry on loopback, for `ichido dev` and for the tests.

mod broker;
mod java;
mod maven;
pub mod registry;

pub use broker::{DEFAULT_PORT, DEFAULT_VERSION, Node, fetch};
