//! Publishes each transform's event time. The rule itself is in `model/time`.

mod claims;
mod publisher;
mod stall;

pub use publisher::{ROUND, is_urgent, watermark_publisher};
