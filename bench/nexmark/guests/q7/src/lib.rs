//! Highest bid: the bids with the highest price of every ten seconds. It is deployed twice. In the
//! first stage each task finds its own highest bids, and in the second those meet under one key.

use ichido_sdk::timers::Timer;
use ichido_sdk::window::Tumbling;
use ichido_sdk::{Emitter, Output, Record, Result};
use serde::{Deserialize, Serialize};
use std::time::Duration;

ichido_sdk::export!(compare, on_timer = report);

const HIGHEST: Tumbling<Vec<Bid>> = Tumbling::new("highest", Duration::from_secs(10)).partial();
const ALL: &str = "all";

#[derive(Deserialize, Serialize)]
struct Bid {
    auction: u64,
    bidder: u64,
    price: u64,
    date_time: i64,
    extra: String,
}

fn compare(record: &Record, _: &mut Emitter) -> Result {
    let bid: Bid = record.json()?;
    let arrival = HIGHEST.update(ALL, record.time()?, |highest| {
        let best = highest.first().map_or(0, |first| first.price);
        if bid.price > best {
            highest.clear();
        }
        if bid.price >= best {
            highest.push(bid);
        }
        Ok(())
    });
    arrival?.or_fail()
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    if let Some(window) = HIGHEST.close(timer)? {
        for bid in &window.value {
            out.emit_json(Output::default().with_key(ALL), bid)?;
        }
    }
    Ok(())
}
