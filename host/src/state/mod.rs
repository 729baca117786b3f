//! Key-value state, timers and tables on this host. It knows nothing of Kafka or Wasm: changes go
//! out, and come back in, as opaque keys and values.

mod cached;
mod change;
mod gaps;
mod key_order;
mod keys;
mod notes;
mod overlay;
mod store;
mod task_state;

pub use cached::{CACHE_BYTES, CachedStores};
pub use change::{Change, count_some};
pub use keys::{Clock, Timer, entry as entry_key};
pub use notes::{HelperNote, Notes};
pub use store::{Entries, Error, Mark, Result, Slice, Store, Stores, Table};
pub use task_state::{MAX_KEY_BYTES, Savepoint, Share, TaskState, committed_entries, restore};
