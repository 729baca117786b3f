//! Named threads.

use std::io;
use std::thread::Builder;

pub use std::thread::sleep;

/// Enough for a guest's 1 MiB of stack and the host calls that it makes.
pub const STACK_BYTES: usize = 4 << 20;

/// The only kind of lock that may be held while sleeping, or while waiting for Kafka.
pub type LongMutex<T> = parking_lot::Mutex<T>;

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(work).map(drop)
}

/// Returns whether `work` came to its end, rather than panicked.
pub fn survive(work: impl FnOnce()) -> bool {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_ok()
}
