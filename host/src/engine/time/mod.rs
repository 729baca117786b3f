//! Publishes each transform's event time. The rule itself is in `model/time`.

mod publisher;

pub use publisher::watermark_publisher;
