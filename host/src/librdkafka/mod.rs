//! The traits of `kafka`, over librdkafka. Every workaround for that library is on this side of them.
//!
//! It binds the C API directly. The safe wrapper has no batch reads, topic ids or group
//! generations, waits 100 ms in every commit, and panics on header names that are not UTF-8.

mod admin;
mod client;
mod clients;
#[cfg(test)]
mod contract;
mod decompression;
mod error;
mod ffi;
mod gzip;
mod log_offsets;
mod member;
mod message;
mod partition_list;
mod producer;
mod reader;
mod settings;
mod signals;
mod tokens;

pub use settings::Settings;
