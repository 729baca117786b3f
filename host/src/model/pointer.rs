//! Finds what a JSON Pointer names, in one pass and without building a tree.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

pub fn is_valid(pointer: &str) -> bool {
    pointer.starts_with('/') && pointer.len() <= 1024
}

pub fn find<'a>(json: &'a [u8], pointer: &str) -> serde_json::Result<Option<&'a RawValue>> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let found = Find(pointer).deserialize(&mut deserializer)?;
    deserializer.end().map(|()| found)
}

/// A JSON string, borrowed unless it has escapes.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// A string's text, and anything else as it is written.
pub fn text(json: &RawValue) -> Cow<'_, str> {
    let unquoted = json.get().starts_with('"').then(|| serde_json::from_str::<Text>(json.get()).ok()).flatten();
    unquoted.map_or(json.get().into(), |text| text.0)
}

/// What is left of a pointer.
#[derive(Clone, Copy)]
struct Find<'p>(&'p str);

impl<'p> Find<'p> {
    fn step(self) -> (Cow<'p, str>, Self) {
        let steps = &self.0[1..];
        let (step, rest) = steps.split_at(steps.find('/').unwrap_or(steps.len()));
        (if step.contains('~') { step.replace("~1", "/").replace("~0", "~").into() } else { step.into() }, Self(rest))
    }
}

impl<'de> DeserializeSeed<'de> for Find<'_> {
    type Value = Option<&'de RawValue>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        if self.0.is_empty() {
            Deserialize::deserialize(deserializer).map(Some)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

macro_rules! has_no_fields {
    ($($visit:ident($($value:ty)?)),*) => {$(
        fn $visit<E: Error>(self $(, _: $value)?) -> Result<Self::Value, E> {
            Ok(None)
        }
    )*};
}

impl<'de> Visitor<'de> for Find<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let ((step, rest), mut found) = (self.step(), None);
        while let Some(Text(name)) = fields.next_key()? {
            if name == step {
                found = fields.next_value_seed(rest)?;
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (step, rest) = self.step();
        for _ in 0..step.parse().unwrap_or(usize::MAX) {
            if items.next_element::<IgnoredAny>()?.is_none() {
                return Ok(None);
            }
        }
        let found = items.next_element_seed(rest)?;
        while found.is_some() && items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(found.flatten())
    }

    has_no_fields!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_tree() {
        let json = r#" {"a": {"b": [1, {"c": null}, "x"], "": 2}, "a/b": {"~": true}, "\u0061b": 3, "n": 4, "n": 5} "#;
        let tree: serde_json::Value = serde_json::from_str(json).unwrap();
        for pointer in "/a /a/b/0 /a/b/1/c /a/b/2 /a/b/3 /a/b/9 /a/b/x /a/ /a~1b/~0 /ab /n /n/deeper /none".split(' ') {
            let found = find(json.as_bytes(), pointer).unwrap().map(|raw| serde_json::from_str(raw.get()).unwrap());
            assert_eq!(found.as_ref(), tree.pointer(pointer), "{pointer}");
        }
        assert!(find(br#"{"a": 1} x"#, "/a").is_err());
    }
}
