//! Puts back the long (TOAST) values that PostgreSQL leaves out of an UPDATE that does not change them.

use crate::change::{Change, Members, Operation};
use crate::store;
use ichido_sdk::{Record, Result, json};
use std::borrow::Cow;

/// What Debezium writes for such a value, alone or as the one element of an array.
const PLACEHOLDERS: [&str; 7] = [
    r#""__debezium_unavailable_value""#,
    // bytea, in base64 and in hex
    r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#,
    r#""5f5f646562657a69756d5f756e617661696c61626c655f76616c7565""#,
    // hstore, as a string and as a map
    r#""{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}""#,
    r#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#,
    // uuid[]
    r#""b68a35a7-17ad-35b3-af2a-ae46edb4545a""#,
    // int[] and bigint[]
    "95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101",
];

fn is_placeholder(value: &str) -> bool {
    let element = value
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    PLACEHOLDERS.contains(&element.unwrap_or(value))
}

/// The row after a change, with values from the key's last row in place of placeholders.
pub fn whole_row<'a>(record: &Record, change: &Change<'a>, key: &str) -> Result<Cow<'a, str>> {
    let after = change.after.filter(|after| after.starts_with('{'));
    let after = after.ok_or("the field after is missing, or is not an object")?;
    // An UPDATE of the key comes as a DELETE and an INSERT. In any other INSERT, the text is the user's own.
    let is_moved = record.headers.get("__debezium.oldkey").is_some();
    let mut row = Cow::Borrowed(after);
    if change.operation != Operation::Update && !is_moved {
        return Ok(row);
    }
    for (name, value) in serde_json::from_str::<Members>(after)? {
        if !is_placeholder(value.get()) {
            continue;
        }
        let pointer = format!("/{}", name.replace('~', "~0").replace('/', "~1"));
        let last = store::row(key).filter(|_| !is_moved);
        let last = std::str::from_utf8(last.as_deref().unwrap_or(b"{}"))?;
        // A null is never left out, so that row is not the one before this change.
        let kept = json::get(last, &pointer)?.filter(|kept| *kept != "null");
        let kept = kept.ok_or_else(|| {
            format!("the column {name} was left out, and its value is not known: the table needs REPLICA IDENTITY FULL")
        })?;
        row = json::set(&row, &pointer, kept)?.into();
    }
    Ok(row)
}
