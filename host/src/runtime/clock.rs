//! Wall time, as Kafka and the API count it, and a thread's CPU time.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use std::time::Instant;

pub fn thread_cpu() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

const REAL_TIME: i64 = i64::MIN;
static STOPPED_AT_MS: AtomicI64 = AtomicI64::new(REAL_TIME);

/// For `ichido test`, whose fixtures move the clock.
pub fn stop_clock_at(ms: i64) {
    STOPPED_AT_MS.store(ms, Relaxed);
}

/// Milliseconds since the Unix epoch.
pub fn now_ms() -> i64 {
    match STOPPED_AT_MS.load(Relaxed) {
        REAL_TIME => jiff::Timestamp::now().as_millisecond(),
        stopped => stopped,
    }
}
