//! The virtual clock.

use std::cell::Cell;
use std::ops::{Add, Sub};
use std::time::Duration;

use super::scheduler::{current_host, elapsed, tick};

const EPOCH_MS: i64 = 1_800_000_000_000;

thread_local! {
    /// How far each machine's wall clock is ahead. A host's number ends with its machine's.
    static AHEAD_MS: Cell<[i64; 10]> = Cell::default();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        Self(tick())
    }

    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    pub fn checked_sub(&self, earlier: Duration) -> Option<Self> {
        self.0.checked_sub(earlier).map(Self)
    }

    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        *self - earlier
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, later: Duration) -> Self {
        Self(self.0 + later)
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

/// Sets each machine's wall clock wrong, by up to `most_ms` either way.
pub fn skew_clocks(most_ms: i64) {
    AHEAD_MS.set(std::array::from_fn(|_| fastrand::i64(-most_ms..=most_ms)));
}

/// What a wall clock that is right shows at a moment of the run.
pub fn true_ms(moment: Duration) -> i64 {
    EPOCH_MS + moment.as_millis() as i64
}

pub fn now_ms() -> i64 {
    let host = current_host();
    true_ms(elapsed()) + if host == 0 { 0 } else { AHEAD_MS.get()[host % 10] }
}

/// A guest's work is a sleep here, so no thread uses any.
pub fn thread_cpu() -> Duration {
    Duration::ZERO
}
