//! Named threads.

use std::io;
use std::thread::{Builder, JoinHandle};

/// Enough for a guest's 1 MiB of stack and the host calls that it makes.
pub const STACK_BYTES: usize = 4 << 20;

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(work)
}
