//! Wall time, as Kafka and the API count it, and a thread's CPU time.

use std::cell::Cell;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use std::time::Instant;

/// The system call costs as much as a short call of a guest. So for this long after one, the wall clock stands in.
const ESTIMATE_FOR: Duration = Duration::from_micros(200);

thread_local! {
    /// When the system was last asked, what it said, and the greatest answer so far.
    static READING: Cell<Option<(Instant, Duration, Duration)>> = const { Cell::new(None) };
}

/// It never goes back, and is at most `ESTIMATE_FOR` ahead.
pub fn thread_cpu() -> Duration {
    let (now, last) = (Instant::now(), READING.get());
    let (asked_at, told) =
        last.filter(|(at, ..)| now - *at < ESTIMATE_FOR).map(|(at, told, _)| (at, told)).unwrap_or_else(|| {
            let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: `time` is valid for writing.
            unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
            (now, Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
        });
    let answer = last.map_or(told, |(.., greatest)| greatest.max(told + (now - asked_at)));
    READING.set(Some((asked_at, told, answer)));
    answer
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
