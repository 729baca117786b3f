use super::Window;
use crate::helper::{self, Arrival, Timeline};
use crate::timers::{self, Clock, Timer};
use crate::{Result, state, timed_json};
use serde::{Serialize, de::DeserializeOwned};
use std::time::Duration;

/// Each session is stored under its end, with its start and its value.
const SESSION: char = 's';

/// Windows that last from a key's first record until it has been silent for a gap.
///
/// ```
/// # use ichido_sdk::window::Sessions;
/// # use std::time::Duration;
/// const CLICKS: Sessions<u32> =
///     Sessions::new("clicks", Duration::from_secs(1800), |a, b| Ok(*a += b));
/// ```
#[derive(Debug)]
pub struct Sessions<T> {
    name: &'static str,
    gap_ms: i64,
    grace_ms: i64,
    merge: fn(&mut T, T) -> Result,
}

impl<T: Serialize + DeserializeOwned + Default> Sessions<T> {
    /// Records less than `gap` apart share a session. When one falls between two sessions, `merge`
    /// adds the later's value to the earlier's. Panics if `name` has a slash, or `gap` is under a
    /// millisecond.
    pub const fn new(name: &'static str, gap: Duration, merge: fn(&mut T, T) -> Result) -> Self {
        helper::check_name(name);
        let gap_ms = helper::milliseconds(gap);
        assert!(gap_ms > 0, "a gap must last a millisecond or more");
        Self {
            name,
            gap_ms,
            grace_ms: 0,
            merge,
        }
    }

    /// Keeps each session open this long after its end, for records that come out of order.
    pub const fn with_grace(mut self, grace: Duration) -> Self {
        self.grace_ms = helper::milliseconds(grace);
        self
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
        if helper::now() > Some(timestamp.saturating_add(self.grace_ms)) {
            return Ok(Arrival::Late);
        }
        let sessions = Timeline::new(self.name, SESSION, key.as_ref());
        let reach = timestamp.saturating_add(self.gap_ms);
        let (mut start, mut end, mut merged) = (timestamp, reach, None);
        let mut replaced = Vec::new();
        // Sessions do not overlap and last a gap or more, so a record touches at most two.
        for (state_key, stored) in sessions.scan(timestamp.saturating_add(1), i64::MAX, 2) {
            let (its_start, value) = timed_json::decode(&stored)?;
            if its_start >= reach {
                break;
            }
            start = start.min(its_start);
            end = end.max(sessions.time_of(&state_key)?);
            match &mut merged {
                Some(earlier) => (self.merge)(earlier, value)?,
                None => merged = Some(value),
            }
            replaced.push(state_key);
        }
        let mut value = merged.unwrap_or_default();
        change(&mut value)?;

        let state_key = sessions.at(end);
        state::put(&state_key, timed_json::encode(start, &value)?);
        helper::emit_at(&state_key, end.saturating_add(self.grace_ms), end - 1);
        for old in replaced.iter().filter(|old| **old != state_key) {
            state::delete(old);
            timers::cancel(Clock::EventTime, old);
        }
        Ok(Arrival::InTime)
    }

    /// As [`Tumbling::close`](super::Tumbling::close). A session ends a gap after its last record.
    pub fn close<'a>(&self, timer: &Timer<'a>) -> Result<Option<Window<'a, T>>> {
        let Some((_, key, end)) = Timeline::parse(timer, self.name) else {
            return Ok(None);
        };
        let stored = state::get(timer.key).map(|stored| timed_json::decode(&stored));
        let stored = stored.transpose()?;
        Ok(stored.map(|(start, value)| Window::closed(timer, key, start..end, value)))
    }
}
