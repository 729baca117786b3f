//! Kafka's record batches, as bytes.

mod codecs;
pub mod header;
mod legacy;
mod lz4;
mod read;
mod record;
#[cfg(test)]
mod tests;
mod write;

pub use codecs::Compression;
pub use read::{Batch, Unpacked, unpack};
pub use write::{BatchBuilder, Origin};
