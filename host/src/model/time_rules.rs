//! The `time` of a spec.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::record::Record;
use super::timestamps::parse_rfc3339;
use crate::text::clip;

/// Numbers that can only be milliseconds: from 1973 to beyond the year 5000.
const PLAINLY_MILLIS: Range<f64> = 1e11..1e14;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TimeRules {
    /// A JSON Pointer.
    pub field: Option<String>,
    pub format: Option<TimeFormat>,
    pub out_of_order_seconds: u32,
    pub idle_seconds: u32,
    pub quiet_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeFormat {
    Rfc3339,
    Millis,
    Seconds,
    Micros,
}

impl Default for TimeRules {
    fn default() -> Self {
        Self { field: None, format: None, out_of_order_seconds: 0, idle_seconds: 5, quiet_seconds: None }
    }
}

fn follow_pointer<'a>(json: &'a [u8], pointer: &str) -> serde_json::Result<Option<&'a RawValue>> {
    let mut found: Option<&RawValue> = Some(serde_json::from_slice(json)?);
    for step in pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")) {
        found = found.and_then(|value| match serde_json::from_str::<BTreeMap<String, &RawValue>>(value.get()) {
            Ok(fields) => fields.get(&step).copied(),
            Err(_) => {
                serde_json::from_str::<Vec<&RawValue>>(value.get()).ok()?.get(step.parse::<usize>().ok()?).copied()
            }
        });
    }
    Ok(found)
}

impl TimeRules {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub fn out_of_order_ms(&self) -> i64 {
        1000 * i64::from(self.out_of_order_seconds)
    }

    pub fn idle_ms(&self) -> i64 {
        1000 * i64::from(self.idle_seconds)
    }

    /// A record's event time, or why it has none. A tombstone has no value to read, and so keeps
    /// its own timestamp.
    pub fn timestamp_of(&self, record: &Record) -> Result<Option<i64>, String> {
        let (Some(field), Some(value)) = (&self.field, record.value) else {
            return Ok(record.timestamp);
        };
        let found =
            follow_pointer(value, field).map_err(|error| format!("time.field {field} needs a JSON value: {error}"))?;
        let found = found.ok_or_else(|| format!("the value has no time.field {field}"))?.get();
        let text = serde_json::from_str::<String>(found).unwrap_or_else(|_| found.to_owned());
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
        let (time, expected) = match self.format {
            None => (
                parse_rfc3339(&text).or(number.filter(|number| PLAINLY_MILLIS.contains(number)).map(|ms| ms as i64)),
                "an RFC 3339 time or plainly milliseconds; set time.format",
            ),
            Some(TimeFormat::Rfc3339) => (parse_rfc3339(&text), "an RFC 3339 time with an offset"),
            Some(TimeFormat::Millis) => (number.map(|ms| ms.floor() as i64), "a number of milliseconds"),
            // To the microsecond first, or 1.001 would come out as 1000 ms.
            Some(TimeFormat::Seconds) => {
                (number.map(|seconds| ((seconds * 1e6).round() as i64).div_euclid(1000)), "a number of seconds")
            }
            Some(TimeFormat::Micros) => (number.map(|us| (us as i64).div_euclid(1000)), "a number of microseconds"),
        };
        time.map(Some).ok_or_else(|| format!("time.field {field} is {}, which is not {expected}", clip(found, 100)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_field_is_read_in_each_format_and_never_guessed() {
        use TimeFormat::*;
        for (json, format, expected) in [
            (r#""2001-09-09T03:46:40.25+02:00""#, None, Some(1_000_000_000_250)),
            ("1000000000250", None, Some(1_000_000_000_250)),
            ("1000000000", None, None),
            (r#""2001-09-09T03:46:40""#, Some(Rfc3339), None),
            ("1.001", Some(Seconds), Some(1001)),
            (r#""1500""#, Some(Millis), Some(1500)),
            ("1000000000250999", Some(Micros), Some(1_000_000_000_250)),
            ("null", Some(Millis), None),
        ] {
            let rules = TimeRules { field: Some("/a~1b/1".into()), format, ..TimeRules::default() };
            let value = format!(r#"{{"a/b": [0, {json}]}}"#);
            let read = rules.timestamp_of(&Record::keyed(b"", Some(value.as_bytes())));
            assert_eq!(read.as_ref().ok().copied().flatten(), expected, "{json}: {read:?}");
        }
    }
}
