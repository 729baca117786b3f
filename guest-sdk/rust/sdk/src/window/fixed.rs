use super::shared::{once, update, window_methods};
use crate::Result;
use crate::helper::{self, Arrival, Kind, Shape};
use serde::{Serialize, de::DeserializeOwned};
use std::marker::PhantomData;
use std::time::Duration;

const fn shape(name: &'static str, size: Duration, hop: Duration) -> Shape {
    let (size_ms, hop_ms) = (helper::milliseconds(size), helper::milliseconds(hop));
    assert!(size_ms > 0, "a window must last a millisecond or more");
    assert!(
        0 < hop_ms && hop_ms <= size_ms,
        "a hop must be from a millisecond to the window's size"
    );
    Shape::new(Kind::Fixed, name, [size_ms, hop_ms])
}

/// Windows of one size, end to end from the Unix epoch, each holding a `T` for each key.
#[derive(Debug)]
pub struct Tumbling<T> {
    shape: Shape,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned + Default> Tumbling<T> {
    /// Windows of this size, under the state and timer keys `name/START/END/KEY`. Panics if `name`
    /// has a slash, or `size` is under a millisecond.
    pub const fn new(name: &'static str, size: Duration) -> Self {
        Self {
            shape: shape(name, size, size),
            value: PhantomData,
        }
    }

    /// Changes the value of `key` in the window that holds `timestamp`. It starts as `T::default()`.
    pub fn update(
        &self,
        key: impl AsRef<[u8]>,
        timestamp: i64,
        change: impl FnOnce(&mut T) -> Result,
    ) -> Result<Arrival> {
        update(&self.shape, (key.as_ref(), timestamp, None), once(change))
    }

    window_methods!(with corrections);
}

/// Windows of one size that overlap: one starts at every hop from the Unix epoch.
#[derive(Debug)]
pub struct Hopping<T> {
    shape: Shape,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned + Default> Hopping<T> {
    /// As [`Tumbling::new`]. It also panics if `hop` is under a millisecond, or longer than `size`.
    pub const fn new(name: &'static str, size: Duration, hop: Duration) -> Self {
        Self {
            shape: shape(name, size, hop),
            value: PhantomData,
        }
    }

    /// Changes the value of `key` in every window that holds `timestamp`. If one of them has closed,
    /// the record is late for all.
    pub fn update(
        &self,
        key: impl AsRef<[u8]>,
        timestamp: i64,
        mut change: impl FnMut(&mut T) -> Result,
    ) -> Result<Arrival> {
        update(&self.shape, (key.as_ref(), timestamp, None), |value, _| {
            change(value)
        })
    }

    window_methods!(with corrections);
}
