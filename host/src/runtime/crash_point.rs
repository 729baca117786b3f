//! Lets a test kill the host, or hold up a worker, at a named point of the commit. Release builds
//! have none of this.

#[cfg(not(debug_assertions))]
pub fn reach(_: &str, _: bool) {}

#[cfg(not(debug_assertions))]
pub fn linger(_: &str) {}

/// With `ICHIDO_LINGER_AT=POINT`, stands for a thread that a busy machine leaves waiting there.
#[cfg(debug_assertions)]
pub fn linger(point: &str) {
    if std::env::var("ICHIDO_LINGER_AT").is_ok_and(|wanted| wanted == point) {
        tracing::error!("lingering at {point}");
        std::thread::sleep(std::time::Duration::from_secs(3));
    }
}

/// `ICHIDO_CRASH_AT` is `POINT`, or `POINT:N` for the Nth transaction with records.
#[cfg(debug_assertions)]
pub fn reach(point: &str, has_records: bool) {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicU64, Ordering};
    use std::time::Duration;

    static WANTED: LazyLock<String> = LazyLock::new(|| std::env::var("ICHIDO_CRASH_AT").unwrap_or_default());
    static VISITS: AtomicU64 = AtomicU64::new(1);
    let (wanted, visit) = WANTED.split_once(':').unwrap_or((&WANTED, "1"));
    if !has_records || point != wanted || visit.parse() != Ok(VISITS.fetch_add(1, Ordering::SeqCst)) {
        return;
    }
    tracing::error!("crashing at {point}");
    if point != "during-commit" {
        std::process::abort();
    }
    // Long enough for the request to leave.
    std::thread::spawn(|| {
        std::thread::sleep(Duration::from_micros(500));
        std::process::abort();
    });
}
