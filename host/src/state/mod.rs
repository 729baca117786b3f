//! Key-value state, timers and tables on this host. It knows nothing of Kafka or Wasm: changes go
//! out, and come back in, as opaque keys and values.

mod disk;
mod event_time;
mod keys;
mod overlay;
mod partition;

pub use disk::{Disk, Mark, Store};
pub use fjall::Slice;
pub use keys::{Clock, Timer};
pub use partition::{MAX_KEY_BYTES, PartitionState, Savepoint, committed_entries, restore};

/// The host's fault, never a record's.
#[derive(Debug, thiserror::Error)]
#[error("local state: {0}")]
pub struct Error(pub String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A topic's latest values, by key.
pub trait Table: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Slice>>;
}
