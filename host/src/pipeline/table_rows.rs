//! The rows of a table that has a format. They are decoded as they are loaded, so a look-up never
//! waits for the registry.

use std::borrow::Cow;

use serde_json::Value;

use super::formats::Decoded;
use super::registry::{REQUEST_PATIENCE, Registry, SchemaError};
use crate::model::Record;
use crate::state::{self, Slice, Table};

/// Starts the value of a row that cannot be decoded, before the reason. No JSON starts so.
const UNDECODABLE: u8 = 0xff;

/// A guest may spell a key's JSON in any way, and leave the quotes off a string.
fn plain_key(json: &[u8]) -> Cow<'_, [u8]> {
    match json.trim_ascii_start().first().filter(|first| b"\"{[".contains(first)).map(|_| serde_json::from_slice(json))
    {
        Some(Ok(Value::String(text))) => text.into_bytes().into(),
        Some(Ok(value)) => value.to_string().into_bytes().into(),
        _ => json.into(),
    }
}

/// The key and the value to store. A refusal means that the key cannot be decoded, so nobody can ask for it.
pub fn decode_row(
    registry: &dyn Registry,
    row: &Record,
    [key, value]: [bool; 2],
) -> Result<(Vec<u8>, Option<Slice>), SchemaError> {
    let mut json = Vec::new();
    let decoded = Decoded::of(registry, row, [key, false], &mut json, REQUEST_PATIENCE)?;
    let stored_key = decoded.view(row, &json).key.unwrap_or_default();
    let stored_key = if key { plain_key(stored_key).into_owned() } else { stored_key.to_vec() };
    match Decoded::of(registry, row, [false, value], &mut json, REQUEST_PATIENCE) {
        Ok(decoded) => Ok((stored_key, decoded.view(row, &json).value.map(Slice::from))),
        // Leaving it out would pass for a missing row, or for the row before it.
        Err(SchemaError::Refused(reason)) => {
            Ok((stored_key, Some([&[UNDECODABLE], reason.as_bytes()].concat().into())))
        }
        Err(error) => Err(error),
    }
}

/// The inner error says why the row cannot be decoded.
pub fn look_up(table: &dyn Table, key: &[u8], parts: [bool; 2]) -> state::Result<Result<Option<Slice>, String>> {
    let found = table.get(&if parts[0] { plain_key(key) } else { key.into() })?;
    Ok(match found.as_deref() {
        Some([UNDECODABLE, reason @ ..]) if parts[1] => Err(String::from_utf8_lossy(reason).into_owned()),
        _ => Ok(found),
    })
}
