//! Event time. Start with `rule`: it says how far time may go, and argues why.

mod clock;
mod holds;
mod progress;
mod reading;
mod rule;
mod settings;
mod topic_set;
mod watch;
mod watermark;

pub use clock::TransformClock;
pub use holds::{Hold, Holds};
pub use progress::{PartitionTime, Timers};
pub use reading::lateness;
pub use rule::{Bound, Silence, least_time};
pub use settings::{InputRules, InputTimeRules, TimeFormat, TimeRules};
pub use watch::{Claim, Reach, Round};
pub use watermark::{HeldBy, Offsets, Watermark, WriterProgress, inputs_id, time_now};
