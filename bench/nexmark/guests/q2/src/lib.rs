//! Selection: the bids for one auction in 123.

use ichido_sdk::{Emitter, Output, Record, Result};
use serde::{Deserialize, Serialize};

ichido_sdk::export!(transform);

#[derive(Deserialize, Serialize)]
struct Bid {
    auction: u64,
    price: u64,
}

fn transform(record: &Record, out: &mut Emitter) -> Result {
    let bid: Bid = record.json()?;
    if bid.auction.is_multiple_of(123) {
        out.emit_json(Output::default(), &bid)?;
    }
    Ok(())
}
