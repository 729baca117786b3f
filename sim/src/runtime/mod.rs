//! Stands in for the host's `runtime`: threads are coroutines, and time passes only when all sleep.

mod clock;
mod scheduler;
mod sync;

pub use clock::{Instant, now_ms, skew_clocks, thread_cpu, true_ms};
pub use scheduler::{
    HostId, after, crash, current_host, elapsed, freeze, on_behalf_of, run, sleep, spawn, spawn_on, whereabouts,
};
pub use sync::{Changes, LongMutex, Wakeup};

pub fn new_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

/// A panic is an anomaly here, so it is not caught.
pub fn survive(work: impl FnOnce()) -> bool {
    work();
    true
}

/// Work takes no time here, so there is none to split.
#[derive(Default)]
pub struct Stopwatch([f64; crate::model::Activity::ALL.len()]);

impl Stopwatch {
    pub fn time_this_thread(&self) {}

    pub fn seconds(&self) -> [f64; crate::model::Activity::ALL.len()] {
        self.0
    }
}

pub fn doing(activity: crate::model::Activity) -> impl Sized {
    activity
}

/// Hosts crash at every request to Kafka, which covers these points.
pub mod crash_point {
    pub fn reach(_: &str, _: bool) {}
    pub fn linger(_: &str) {}
}
