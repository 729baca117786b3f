//! User sessions: how many bids each bidder made in each session. Bids are keyed by their bidder.

use ichido_sdk::timers::Timer;
use ichido_sdk::window::Sessions;
use ichido_sdk::{Emitter, Output, Record, Result};
use serde::Serialize;
use std::time::Duration;

ichido_sdk::export!(count, on_timer = report);

/// In Flink, bids exactly ten seconds apart share a session. Here only those less than the gap
/// apart do, so the gap is a millisecond longer, and `report` takes that off the end.
const BIDS: Sessions<u64> = Sessions::new("bids", Duration::from_millis(10_001), |count, later| {
    *count += later;
    Ok(())
});

#[derive(Serialize)]
struct Session {
    bidder: u64,
    bid_count: u64,
    starttime: i64,
    endtime: i64,
}

fn count(record: &Record, _: &mut Emitter) -> Result {
    let bidder = record.key.ok_or("the bid names no bidder")?;
    let arrival = BIDS.update(bidder, record.time()?, |count| {
        *count += 1;
        Ok(())
    });
    arrival?.or_fail()
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    if let Some(window) = BIDS.close(timer)? {
        let session = Session {
            bidder: str::from_utf8(window.key)?.parse()?,
            bid_count: window.value,
            starttime: window.start,
            endtime: window.end - 1,
        };
        out.emit_json(Output::default(), &session)?;
    }
    Ok(())
}
