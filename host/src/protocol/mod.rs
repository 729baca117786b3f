//! The reader and the producer: Kafka's protocol for fetching, producing and transactions, on whole
//! record batches. It touches no socket, so the simulation runs it too, over a model of the network.
//!
//! A client's logic runs on its caller's thread. Replies wait in a mailbox until the next call.

pub mod batch;
mod brokers;
mod codes;
mod coordinator;
mod fetch;
mod leaders;
mod mailbox;
mod network;
mod outbox;
mod producer;
mod reader;
mod stream;
mod transactions;
mod tuning;

pub use brokers::Brokers;
pub use codes::error_of;
pub use network::{Abilities, Address, Call, Connection, Network, OnAnswer, Reply, Request, Response, Unanswered};
pub use producer::BatchProducer;
pub use reader::BatchReader;
pub use tuning::Tuning;
