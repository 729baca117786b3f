//! Currency conversion: every bid, with its price in euros.

use ichido_sdk::{Emitter, Output, Record, Result};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

ichido_sdk::export!(transform);

#[derive(Deserialize, Serialize)]
struct Bid<'a> {
    auction: u64,
    bidder: u64,
    price: f64,
    date_time: i64,
    #[serde(borrow)]
    extra: Cow<'a, str>,
}

fn transform(record: &Record, out: &mut Emitter) -> Result {
    let mut bid: Bid = record.json()?;
    // Prices are whole, so this prints as the exact decimal, which `* 0.908` would not.
    bid.price = bid.price * 908.0 / 1000.0;
    out.emit_json(Output::default(), &bid)?;
    Ok(())
}
