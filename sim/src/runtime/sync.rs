//! The host's ways of waiting for another thread.

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::scheduler::{current_thread, elapsed, park, sleep, unpark};

#[derive(Default)]
pub struct Changes(Mutex<(u64, Vec<u64>)>);

impl Changes {
    pub fn announce(&self) {
        let (count, sleepers) = &mut *self.0.lock();
        *count += 1;
        sleepers.drain(..).for_each(unpark);
    }

    pub fn wait_past(&self, seen: u64, at_most: Duration) -> u64 {
        let until = elapsed().saturating_add(at_most);
        while self.0.lock().0 == seen && elapsed() < until {
            self.0.lock().1.push(current_thread());
            park(until - elapsed());
            self.0.lock().1.retain(|&sleeper| sleeper != current_thread());
        }
        self.0.lock().0
    }
}

#[derive(Default)]
pub struct Wakeup {
    changes: Changes,
    seen: Mutex<u64>,
}

impl Wakeup {
    pub fn wake(&self) {
        self.changes.announce();
    }

    pub fn wait(&self, at_most: Duration) {
        let seen = *self.seen.lock();
        // A real wait also lets other threads run when it ends at once.
        park(Duration::ZERO);
        let seen = self.changes.wait_past(seen, at_most);
        *self.seen.lock() = seen;
    }
}

/// Its holder may be asleep, so a real lock would stop the one real thread for good.
#[derive(Default)]
pub struct LongMutex<T>(Mutex<T>);

impl<T> LongMutex<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn try_lock_for(&self, at_most: Duration) -> Option<MutexGuard<'_, T>> {
        let until = elapsed() + at_most;
        while self.0.is_locked() && elapsed() < until {
            sleep(Duration::from_millis(20));
        }
        self.0.try_lock()
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.try_lock_for(Duration::from_secs(3600)).expect("a lock is never released")
    }
}
