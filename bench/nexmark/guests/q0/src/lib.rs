//! Pass-through: five columns of every bid.

use ichido_sdk::{Emitter, Output, Record, Result};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

ichido_sdk::export!(transform);

#[derive(Deserialize, Serialize)]
struct Bid<'a> {
    auction: u64,
    bidder: u64,
    price: u64,
    date_time: i64,
    #[serde(borrow)]
    extra: Cow<'a, str>,
}

fn transform(record: &Record, out: &mut Emitter) -> Result {
    out.emit_json(Output::default(), &record.json::<Bid>()?)?;
    Ok(())
}
