//! A model of a Kafka cluster, and clients of it. The reader and the producer are the host's own.

mod admin;
mod clients;
mod connection;
mod fetches;
mod group;
mod log;
mod member;
mod network;
mod producer;
mod transactions;
mod whole;
mod writes;

pub use clients::ModelKafka;
pub use log::Stored;
pub use transactions::Epoch;
pub use whole::{BROKER, Broker, start};
