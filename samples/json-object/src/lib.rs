//! Finds the top-level fields of a JSON object without rewriting it, so that order, spacing and
//! numbers too large for a float stay as they were. The samples share this.

use ichido_sdk::Result;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::ops::Range;

/// Calls `found` with the place of each value named `name`; JSON lets a name repeat. The whole
/// object is checked, and the error quotes none of it.
pub fn find_all(object: &str, name: &str, mut found: impl FnMut(Range<usize>)) -> Result {
    let search = Search {
        name,
        found: |value: &str| {
            let start = value.as_ptr().addr() - object.as_ptr().addr();
            found(start..start + value.len());
        },
    };
    let mut parser = serde_json::Deserializer::from_str(object);
    match parser.deserialize_map(search).and_then(|()| parser.end()) {
        Ok(()) => Ok(()),
        Err(why) if why.is_data() => Err("the value is not a JSON object".into()),
        Err(why) => Err(format!("the value is not JSON: {why}").into()),
    }
}

/// The JSON of the last field named `name`.
pub fn get<'a>(object: &'a str, name: &str) -> Result<Option<&'a str>> {
    let mut last = None;
    find_all(object, name, |place| last = Some(&object[place]))?;
    Ok(last)
}

/// As [`get`], but a missing field is an error.
pub fn require<'a>(object: &'a str, name: &str) -> Result<&'a str> {
    get(object, name)?.ok_or_else(|| format!("the field {name} is missing").into())
}

/// What a JSON string says, or any other JSON value as it is written.
pub fn text(json: &str) -> Cow<'_, str> {
    match json
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(plain) if !plain.contains('\\') => plain.into(),
        Some(_) => serde_json::from_str(json).map_or(json.into(), Cow::Owned),
        None => json.into(),
    }
}

/// The object with `json` in place of each value named `name`; `None` if there is none.
pub fn replace(object: &str, name: &str, json: &str) -> Result<Option<String>> {
    let mut result = String::new();
    let mut copied = 0;
    find_all(object, name, |place| {
        result.reserve(object.len() - copied + json.len());
        result.push_str(&object[copied..place.start]);
        result.push_str(json);
        copied = place.end;
    })?;
    Ok((copied > 0).then(|| result + &object[copied..]))
}

struct Search<'a, F> {
    name: &'a str,
    found: F,
}

impl<'de, F: FnMut(&'de str)> Visitor<'de> for Search<'_, F> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> std::result::Result<(), A::Error> {
        while let Some(is_wanted) = fields.next_key_seed(NameIs(self.name))? {
            if is_wanted {
                (self.found)(fields.next_value::<&RawValue>()?.get());
            } else {
                fields.next_value::<serde::de::IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

/// Compares a field's name, escapes undone, without keeping it.
struct NameIs<'a>(&'a str);

impl<'de> serde::de::DeserializeSeed<'de> for NameIs<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, name: D) -> std::result::Result<bool, D::Error> {
        name.deserialize_str(self)
    }
}

impl Visitor<'_> for NameIs<'_> {
    type Value = bool;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a name")
    }

    fn visit_str<E>(self, name: &str) -> std::result::Result<bool, E> {
        Ok(name == self.0)
    }
}
