//! What Ichido needs of Kafka, as traits. They deal in batches of borrowed records, one partition
//! at a time. `protocol` implements the reader and the producer. The rest is `librdkafka`'s on a host,
//! and a model's in the simulation.

mod admin;
mod clients;
mod error;
mod member;
mod producer;
mod reader;
mod subscription;
mod topic_config;

pub use admin::{Admin, ListedOffset, NewTopic, Position, Survey};
pub use clients::Kafka;
pub use error::{Cause, Error, Result};
pub use member::{Generation, Member, Membership, Rebalance, SESSION_TIMEOUT};
pub use producer::{Producer, ProducerOptions, TRANSACTION_TIMEOUT, TopicHandle};
pub use reader::{Event, Reader, Stream};
pub use subscription::Subscription;
pub use topic_config::TopicConfig;
