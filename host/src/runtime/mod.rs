//! The clock, threads and random ids. Everything between `model` and `control` gets them here, and
//! never from the standard library, so that the simulation can put its own in this module's place.

mod activity;
mod clock;
pub mod crash_point;
mod ids;
mod threads;
mod wakeup;

pub use activity::{Stopwatch, doing};
pub use clock::{Instant, now_ms, stop_clock_at, thread_cpu};
pub use ids::new_id;
pub use threads::{LongMutex, STACK_BYTES, sleep, spawn, survive};
pub use wakeup::{Changes, Wakeup};
