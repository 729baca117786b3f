//! A model of a Kafka cluster, and clients of it that implement the host's traits.

mod admin;
mod clients;
mod group;
mod log;
mod member;
mod network;
mod producer;
mod reader;
mod transactions;
mod whole;

pub use clients::ModelKafka;
pub use log::Stored;
pub use transactions::Epoch;
pub use whole::{BROKER, Broker, start};
