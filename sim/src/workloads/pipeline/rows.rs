//! Reads a topic's committed records as the manual says that a guest sees them.

use std::time::Duration;

use serde_json::Value;

use super::plan::{GROUP, Stage};
use crate::broker::Broker;
use crate::guests::text;

#[derive(Debug)]
pub struct Row {
    /// Its topic, partition and offset.
    pub id: String,
    /// Its topic's place among the stage's inputs.
    pub input: usize,
    pub partition: i32,
    pub offset: i64,
    pub key: Option<String>,
    pub time: i64,
    /// The greatest time in its partition up to here.
    pub greatest: i64,
    /// `Null` for a tombstone.
    pub value: Value,
    pub written: Duration,
    pub readable: Duration,
}

impl Row {
    pub fn amount(&self) -> Option<i64> {
        self.value["amount"].as_i64()
    }

    /// Rows with equal names must meet the same state.
    pub fn name(&self, stage: &Stage) -> String {
        match &self.key {
            Some(key) if !stage.is_by_partition() => key.clone(),
            _ => format!("{}:{}", stage.output.topic, self.partition),
        }
    }
}

fn read(broker: &Broker, topic: &str, input: usize, field: Option<&str>, key_by: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    for (partition, log) in (0..).zip(broker.committed(topic)) {
        let mut greatest = i64::MIN;
        for stored in log {
            let record = stored.record.borrow();
            let value: Value = serde_json::from_str(text(record.value)).unwrap_or_default();
            let time = field.and_then(|field| value[field].as_i64()).or(record.timestamp).unwrap_or(0);
            let mut key = record.key.map(|key| text(Some(key)).to_owned());
            if key_by == GROUP && !value.is_null() {
                key = value["group"].as_str().map(str::to_owned);
            }
            greatest = greatest.max(time);
            let (offset, written, readable) = (record.offset, stored.written, stored.readable.get());
            let id = format!("{topic}/{partition}/{offset}");
            rows.push(Row { id, input, partition, offset, key, time, greatest, value, written, readable });
        }
    }
    rows
}

pub fn inputs(broker: &Broker, stage: &Stage) -> Vec<Row> {
    let inputs = stage.inputs.iter().enumerate().flat_map(|(input, (flow, key_by))| {
        read(broker, &flow.topic, input, flow.timing.and_then(|timing| timing.field), key_by)
    });
    inputs.collect()
}

pub fn outputs(broker: &Broker, stage: &Stage) -> Vec<Row> {
    read(broker, &stage.output.topic, 0, None, "key")
}
