//! Lets a thread sleep until any of several others has something for it.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Bell {
    rung: Mutex<bool>,
    sleeper: Condvar,
}

impl Bell {
    /// If nobody is waiting, the next wait ends at once.
    pub fn ring(&self) {
        *self.rung.lock() = true;
        self.sleeper.notify_one();
    }

    pub fn wait(&self, at_most: Duration) {
        let mut rung = self.rung.lock();
        self.sleeper.wait_while_for(&mut rung, |rung| !*rung, at_most);
        *rung = false;
    }
}
