//! A time followed by JSON, which is how sessions and expiring values are stored.

use crate::{Result, helper};
use serde::{Serialize, de::DeserializeOwned};

pub fn encode(time: i64, value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = helper::sortable(time).to_vec();
    serde_json::to_writer(&mut bytes, value)?;
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<(i64, T)> {
    let (time, json) = helper::split_sortable(bytes)?;
    let value = serde_json::from_slice(json);
    let value = value.map_err(|why| format!("the state is not the expected JSON: {why}"))?;
    Ok((time, value))
}
