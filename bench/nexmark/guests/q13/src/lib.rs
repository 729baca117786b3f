//! Side input join: every bid, with the row of a table that its auction picks.

use ichido_sdk::{Emitter, Output, Record, Result, tables};
use serde::{Deserialize, Serialize};

ichido_sdk::export!(transform);

#[derive(Deserialize, Serialize)]
struct Bid<'a> {
    auction: u64,
    bidder: u64,
    price: u64,
    date_time: i64,
    #[serde(skip_deserializing)]
    value: &'a str,
}

fn transform(record: &Record, out: &mut Emitter) -> Result {
    let bid: Bid = record.json()?;
    if let Some(row) = tables::get("side-input", (bid.auction % 10_000).to_string()) {
        let value = str::from_utf8(&row)?;
        out.emit_json(Output::default(), &Bid { value, ..bid })?;
    }
    Ok(())
}
