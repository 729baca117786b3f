//! Reads and replaces the top-level fields of a JSON object, in place and with no tree.
//!
//! Order, spacing and numbers too large for a float stay as they were. Every function checks the
//! whole object, to a depth of 128, and no error quotes any of it. To decode many fields, use
//! [`Record::json`](crate::Record::json) instead.
//!
//! ```
//! use ichido_sdk::json;
//!
//! let order = r#"{"id": 7, "email": "aiko@example.com"}"#;
//! assert_eq!(json::text(json::require(order, "email")?), "aiko@example.com");
//! let masked = json::replace(order, "email", "null")?;
//! assert_eq!(masked.unwrap(), r#"{"id": 7, "email": null}"#);
//! # Ok::<(), ichido_sdk::Error>(())
//! ```

mod scan;
#[cfg(test)]
mod tests;

use crate::{Error, Result};
use std::borrow::Cow;
use std::ops::Range;

/// The JSON of the field `name`; the last, if the name repeats.
pub fn get<'a>(object: &'a str, name: &str) -> Result<Option<&'a str>> {
    let mut last = None;
    find_all(object, name, &mut |place| last = Some(&object[place]))?;
    Ok(last)
}

/// As [`get`], but a missing field is an error.
pub fn require<'a>(object: &'a str, name: &str) -> Result<&'a str> {
    get(object, name)?.ok_or_else(|| format!("the field {name} is missing").into())
}

/// What a JSON string says, or any other JSON value as it is written.
pub fn text(json: &str) -> Cow<'_, str> {
    let quoted = json
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    match quoted {
        Some(plain) if !plain.contains('\\') => plain.into(),
        Some(_) => serde_json::from_str(json).map_or(json.into(), Cow::Owned),
        None => json.into(),
    }
}

/// The object with `json`, which is not checked, as the value of each field `name`. `None` if there
/// is no such field.
pub fn replace(object: &str, name: &str, json: &str) -> Result<Option<String>> {
    let (mut result, mut copied) = (String::new(), 0);
    find_all(object, name, &mut |place| {
        result.reserve(object.len() - copied + json.len());
        result.push_str(&object[copied..place.start]);
        result.push_str(json);
        copied = place.end;
    })?;
    Ok((copied > 0).then(|| result + &object[copied..]))
}

fn find_all(object: &str, name: &str, found: &mut dyn FnMut(Range<usize>)) -> Result {
    let bytes = object.as_bytes();
    let scanned = scan::whole_object(bytes, |member| {
        let is_wanted = match member.name_has_escapes {
            true => text(&object[member.name]) == name,
            false => bytes[member.name.start + 1..member.name.end - 1] == *name.as_bytes(),
        };
        if is_wanted {
            found(member.value);
        }
    });
    scanned.ok_or_else(|| what_is_wrong(object))
}

#[cold]
fn what_is_wrong(json: &str) -> Error {
    match serde_json::from_str::<serde::de::IgnoredAny>(json) {
        Err(why) => format!("the value is not JSON: {why}").into(),
        Ok(_) if json.trim_start().starts_with('{') => "the value is nested too deeply".into(),
        Ok(_) => "the value is not a JSON object".into(),
    }
}
