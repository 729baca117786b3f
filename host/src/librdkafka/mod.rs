//! Group membership and admin requests, over librdkafka. Every workaround for that library is in here.
//!
//! It binds the C API directly. The safe wrapper has no topic ids or group generations.

mod admin;
mod client;
mod error;
mod ffi;
mod log_offsets;
mod member;
mod partition_list;
mod settings;
mod signals;
mod tokens;

pub use admin::AdminClient;
pub use member::{MemberClient, offsets_of_group};
pub use settings::Settings;
