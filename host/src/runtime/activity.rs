//! Finds out where the workers' time goes. A thread notes what it is doing, and another looks a hundred
//! times a second: reading a clock around each call for state would cost as much as the call.

use std::cell::OnceCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::model::Activity;

const LOOK_EVERY: Duration = Duration::from_millis(10);

/// A sampler runs while this is not empty.
static SAMPLED: Mutex<Vec<Weak<Stopwatch>>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: OnceCell<Arc<Stopwatch>> = const { OnceCell::new() };
}

/// One thread's time, by activity.
#[derive(Default)]
pub struct Stopwatch {
    current: AtomicUsize,
    spent_ns: [AtomicU64; Activity::ALL.len()],
}

impl Stopwatch {
    pub fn time_this_thread(self: &Arc<Self>) {
        OWN.with(|own| drop(own.set(self.clone())));
        let mut sampled = SAMPLED.lock();
        if !sampled.is_empty() || super::threads::spawn("stopwatch", sample).is_ok() {
            sampled.push(Arc::downgrade(self));
        }
    }

    /// In the order of `Activity::ALL`.
    pub fn seconds(&self) -> [f64; Activity::ALL.len()] {
        self.spent_ns.each_ref().map(|ns| ns.load(Relaxed) as f64 / 1e9)
    }
}

fn sample() {
    let mut last = Instant::now();
    loop {
        std::thread::sleep(LOOK_EVERY);
        let before = std::mem::replace(&mut last, Instant::now());
        let mut sampled = SAMPLED.lock();
        sampled.retain(|stopwatch| {
            let add = |stopwatch: &Arc<Stopwatch>| {
                stopwatch.spent_ns[stopwatch.current.load(Relaxed)]
                    .fetch_add((last - before).as_nanos() as u64, Relaxed);
            };
            stopwatch.upgrade().inspect(add).is_some()
        });
        if sampled.is_empty() {
            return;
        }
    }
}

/// Goes back to the earlier activity when it is dropped.
#[must_use]
pub struct Doing(usize);

fn switch_to(activity: usize) -> usize {
    OWN.with(|own| {
        own.get().map_or(0, |stopwatch| {
            let before = stopwatch.current.load(Relaxed);
            stopwatch.current.store(activity, Relaxed);
            before
        })
    })
}

pub fn doing(activity: Activity) -> Doing {
    Doing(switch_to(activity as usize))
}

impl Drop for Doing {
    fn drop(&mut self) {
        switch_to(self.0);
    }
}
