//! Lets threads sleep until another has something for them.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// For one sleeper.
#[derive(Default)]
pub struct Wakeup {
    woken: Mutex<bool>,
    sleeper: Condvar,
}

impl Wakeup {
    /// If nobody is waiting, the next wait ends at once.
    pub fn wake(&self) {
        *self.woken.lock() = true;
        self.sleeper.notify_one();
    }

    pub fn wait(&self, at_most: Duration) {
        let mut woken = self.woken.lock();
        self.sleeper.wait_while_for(&mut woken, |woken| !*woken, at_most);
        *woken = false;
    }
}

/// For any number of sleepers.
#[derive(Default)]
pub struct Changes {
    count: Mutex<u64>,
    sleepers: Condvar,
}

impl Changes {
    pub fn announce(&self) {
        *self.count.lock() += 1;
        self.sleepers.notify_all();
    }

    /// Waits for a change after `seen`, which is 0 or an earlier result of this.
    pub fn wait_past(&self, seen: u64, at_most: Duration) -> u64 {
        let mut count = self.count.lock();
        self.sleepers.wait_while_for(&mut count, |count| *count == seen, at_most);
        *count
    }
}
