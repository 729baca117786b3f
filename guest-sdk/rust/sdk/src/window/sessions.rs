use super::shared::{once, update, window_methods};
use crate::Result;
use crate::helper::{self, Arrival, Kind, Shape};
use serde::{Serialize, de::DeserializeOwned};
use std::time::Duration;

/// Windows that last from a key's first record until it has been silent for a gap. A session ends a
/// gap after its last record.
///
/// ```
/// # use ichido_sdk::window::Sessions;
/// # use std::time::Duration;
/// const CLICKS: Sessions<u32> =
///     Sessions::new("clicks", Duration::from_secs(1800), |a, b| Ok(*a += b));
/// ```
#[derive(Debug)]
pub struct Sessions<T> {
    shape: Shape,
    merge: fn(&mut T, T) -> Result,
}

impl<T: Serialize + DeserializeOwned + Default> Sessions<T> {
    /// Records less than `gap` apart share a session. When one falls between two sessions, `merge`
    /// adds the later's value to the earlier's. Panics if `name` has a slash, or `gap` is under a
    /// millisecond.
    pub const fn new(name: &'static str, gap: Duration, merge: fn(&mut T, T) -> Result) -> Self {
        let gap_ms = helper::milliseconds(gap);
        assert!(gap_ms > 0, "a gap must last a millisecond or more");
        Self {
            shape: Shape::new(Kind::Sessions, name, [gap_ms, 0]),
            merge,
        }
    }

    /// Changes the value of `key` in the session that holds `timestamp`. It starts as
    /// `T::default()`. A record more than the grace behind event time is late, since its session
    /// may have closed.
    pub fn update(
        &self,
        key: impl AsRef<[u8]>,
        timestamp: i64,
        change: impl FnOnce(&mut T) -> Result,
    ) -> Result<Arrival> {
        let mut change = once(change);
        update(
            &self.shape,
            (key.as_ref(), timestamp, None),
            |value, later| {
                later.map_or(Ok(()), |later| (self.merge)(value, later))?;
                change(value, None)
            },
        )
    }

    window_methods!();
}
