//! The virtual clock.

use std::ops::{Add, Sub};
use std::time::Duration;

use super::scheduler::{elapsed, tick};

const EPOCH_MS: i64 = 1_800_000_000_000;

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

pub fn now_ms() -> i64 {
    EPOCH_MS + elapsed().as_millis() as i64
}

/// A guest's work is a sleep here, so no thread uses any.
pub fn thread_cpu() -> Duration {
    Duration::ZERO
}
