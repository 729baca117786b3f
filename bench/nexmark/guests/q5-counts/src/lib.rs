//! Hot items, first stage: each auction's bids in the last ten seconds, every two seconds. Bids are
//! keyed by their auction, and the counts by their window. A bid is counted once, in its two seconds,
//! and those counts make up the windows.

use ichido_sdk::timers::Timer;
use ichido_sdk::window::{Hopping, Tumbling};
use ichido_sdk::{Emitter, Output, Record, Result};
use serde::Serialize;
use std::time::Duration;

ichido_sdk::export!(count, on_timer = report);

const STEPS: Tumbling<u64> = Tumbling::new("steps", Duration::from_secs(2));
/// A window and its last step end together, and the grace lets the step close first.
const BIDS: Hopping<u64> = Hopping::new("bids", Duration::from_secs(10), Duration::from_secs(2))
    .with_grace(Duration::from_millis(1));

#[derive(Serialize)]
struct Count {
    auction: u64,
    num: u64,
}

fn count(record: &Record, _: &mut Emitter) -> Result {
    let auction = record.key.ok_or("the bid names no auction")?;
    let arrival = STEPS.update(auction, record.time()?, |num| {
        *num += 1;
        Ok(())
    });
    arrival?.or_fail()
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    if let Some(step) = STEPS.close(timer)? {
        let arrival = BIDS.update(step.key, step.start, |num| {
            *num += step.value;
            Ok(())
        });
        arrival?.or_fail()?;
    }
    if let Some(window) = BIDS.close(timer)? {
        let count = Count {
            auction: str::from_utf8(window.key)?.parse()?,
            num: window.value,
        };
        out.emit_json(
            Output::default().with_key(&window.start.to_string()),
            &count,
        )?;
    }
    Ok(())
}
