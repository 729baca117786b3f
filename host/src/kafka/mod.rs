//! The only code that touches librdkafka. It deals in batches of borrowed records, and knows
//! nothing of transforms.
//!
//! It binds the C API directly. The safe wrapper has no batch reads, topic ids or group
//! generations, waits 100 ms in every commit, and panics on header names that are not UTF-8.

mod admin;
mod client;
mod decompression;
mod error;
mod gzip;
mod log_offsets;
mod member;
mod partition_list;
mod producer;
mod reader;
mod settings;
mod signals;

pub use admin::{Admin, NewTopic, Survey, TopicConfig, TopicInfo};
pub use error::{Cause, Error, Result};
pub use log_offsets::Position;
pub use member::{Generation, Member, Membership, Rebalance, group_offsets};
pub use partition_list::{Committed, Partition};
pub use producer::{Producer, ProducerOptions, TopicHandle};
pub use reader::{Event, Fetched, Reader};
pub use settings::{SESSION_TIMEOUT, Settings, TRANSACTION_TIMEOUT};
