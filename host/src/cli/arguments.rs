//! Arguments that several commands take.

use serde_json::{Value, json};

use crate::model::names;

pub fn name_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn name(text: &str) -> Result<String, String> {
    names::check_name(text).map(|()| text.to_owned())
}

pub fn topic(text: &str) -> Result<String, String> {
    names::check_topic(text).map(|()| text.to_owned())
}

#[derive(clap::Args)]
pub struct TimeArgs {
    /// A JSON Pointer to each record's time [default: Kafka's timestamp]
    #[arg(long, value_name = "POINTER")]
    time_field: Option<String>,
    /// What that field holds [default: RFC 3339, or milliseconds]
    #[arg(long, value_parser = ["rfc3339", "millis", "seconds", "micros"])]
    time_format: Option<String>,
    /// How far a source's records may be out of order within a partition [default: 0]
    #[arg(long)]
    out_of_order_seconds: Option<u32>,
}

#[derive(clap::Args)]
pub struct FormatArgs {
    /// A topic's values: registry, input, SUBJECT[:VERSION], or a schema's file
    #[arg(long, value_name = "TOPIC=FORMAT", value_parser = name_value)]
    value_format: Vec<(String, String)>,
    /// The same for its keys
    #[arg(long, value_name = "TOPIC=FORMAT", value_parser = name_value)]
    key_format: Vec<(String, String)>,
}

impl FormatArgs {
    /// A spec's `formats`, or null if none was given.
    pub fn given(&self) -> anyhow::Result<Value> {
        let mut formats = Value::Null;
        for (part, given) in [("key", &self.key_format), ("value", &self.value_format)] {
            for (topic, format) in given {
                formats[topic][part] = super::registry::parse_format(format)?;
            }
        }
        Ok(formats)
    }
}

/// The fields that are set.
pub fn given<const N: usize>(fields: [(&str, Value); N]) -> serde_json::Map<String, Value> {
    let is_set = |value: &Value| ![Value::Null, json!(false), json!([]), json!({})].contains(value);
    fields.into_iter().filter(|(_, value)| is_set(value)).map(|(name, value)| (name.to_owned(), value)).collect()
}

#[derive(clap::Args)]
pub struct GuardArgs {
    /// Run it in shadow first, and promote it only if it does well
    #[arg(long)]
    guard: bool,
    /// How many records the shadow must handle [default: 1000]
    #[arg(long, requires = "guard")]
    guard_records: Option<u32>,
    /// How long it has for them [default: 300]
    #[arg(long, requires = "guard")]
    guard_seconds: Option<u32>,
    /// The share of records on which it may newly fail [default: 0]
    #[arg(long, requires = "guard")]
    max_failure_rate: Option<f64>,
    /// The share of records whose outputs may differ [default: any difference waits for `ichido promote`]
    #[arg(long, requires = "guard")]
    max_difference_rate: Option<f64>,
}

impl GuardArgs {
    /// A spec with only its `guard`, or with nothing.
    pub fn given(&self) -> serde_json::Map<String, Value> {
        let guard = given([
            ("records", json!(self.guard_records)),
            ("deadline_seconds", json!(self.guard_seconds)),
            ("max_failure_rate", json!(self.max_failure_rate)),
            ("max_difference_rate", json!(self.max_difference_rate)),
        ]);
        self.guard.then(|| ("guard".to_owned(), guard.into())).into_iter().collect()
    }
}

impl TimeArgs {
    /// The fields of a spec's `time` that were given.
    pub fn given(&self) -> serde_json::Map<String, Value> {
        given([
            ("field", json!(self.time_field)),
            ("format", json!(self.time_format)),
            ("out_of_order_seconds", json!(self.out_of_order_seconds)),
        ])
    }
}
