//! Reads Debezium's keys and values, with or without Kafka Connect's `{"schema", "payload"}` envelope.

use crate::position::Position;
use ichido_sdk::{Record, Result, json};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    /// A snapshot's row.
    Read,
    Create,
    Update,
    Delete,
    Truncate,
}

pub struct Change<'a> {
    pub operation: Operation,
    pub position: Position,
    /// With its schema, since several tables, or the partitions of one, may share a topic.
    pub table: String,
    /// The whole row only under `REPLICA IDENTITY FULL`.
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
    /// When Debezium sent it.
    pub timestamp: i64,
}

impl<'a> Change<'a> {
    /// `None` for a tombstone.
    pub fn read(record: &Record<'a>) -> Result<Option<Self>> {
        if record.value.is_none() {
            return Ok(None);
        }
        let Some(change) = members(record.text()?, "value")? else {
            return Ok(None);
        };
        let field = |name| change.get(name).map(|value| value.get());
        let operation = match field("op").map(json::text).as_deref() {
            Some("r") => Operation::Read,
            Some("c") => Operation::Create,
            Some("u") => Operation::Update,
            Some("d") => Operation::Delete,
            Some("t") => Operation::Truncate,
            _ => return Err("the field op is missing, or is not r, c, u, d or t".into()),
        };
        let source = field("source").ok_or("the field source is missing")?;
        let name = |part| json::get(source, part).map(Option::unwrap_or_default);
        Ok(Some(Self {
            operation,
            position: Position::read(source, operation == Operation::Read)?,
            table: [name("schema")?, name("table")?].join("."),
            before: field("before"),
            after: field("after"),
            timestamp: record.timestamp.unwrap_or(0),
        }))
    }
}

/// The row's key: one column as text, or several as a JSON object in alphabetical order.
/// `names`, with commas between them, must be all of the key's columns, or rows would merge.
pub fn key(record: &Record, names: &str) -> Result<String> {
    let key = std::str::from_utf8(record.key.ok_or("the key is null")?)?;
    let columns = members(key, "key")?.ok_or("the key is null")?;
    let mut names: Vec<_> = names.split(',').map(str::trim).collect();
    names.sort_unstable();
    if !columns.keys().eq(&names) {
        let columns = Vec::from_iter(columns.into_keys()).join(",");
        return Err(format!("KEY must name all of the key's columns: {columns}").into());
    }
    Ok(match names[..] {
        [name] => json::text(columns[name].get()).into(),
        _ => serde_json::to_string(&columns)?,
    })
}

pub type Members<'a> = BTreeMap<String, &'a RawValue>;

/// The members of an object, or of its payload if it is an envelope. `None` for a null.
fn members<'a>(json: &'a str, what: &str) -> Result<Option<Members<'a>>> {
    // serde's own message would quote the record.
    let parse = |json| {
        serde_json::from_str::<Option<Members>>(json)
            .map_err(|_| format!("the {what} is not a JSON object").into())
    };
    let outer = parse(json)?;
    match outer.as_ref().and_then(payload) {
        Some(payload) => parse(payload),
        None => Ok(outer),
    }
}

fn payload<'a>(members: &Members<'a>) -> Option<&'a str> {
    let (schema, payload) = (members.get("schema")?.get(), members.get("payload")?.get());
    // A key may have columns of these names.
    let is_schema = schema == "null" || matches!(json::get(schema, "fields"), Ok(Some(_)));
    (members.len() == 2 && is_schema).then_some(payload)
}
