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

impl TimeArgs {
    /// The fields of a spec's `time` that were given.
    pub fn given(&self) -> impl Iterator<Item = (String, Value)> {
        let fields = [
            ("field", json!(self.time_field)),
            ("format", json!(self.time_format)),
            ("out_of_order_seconds", json!(self.out_of_order_seconds)),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.to_owned(), value))
    }
}
