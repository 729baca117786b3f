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
    /// The time that partitions are merged by.
    pub rank: i64,
    /// The greatest rank in its partition up to here.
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

#[derive(Default)]
struct Rules {
    input: usize,
    field: Option<&'static str>,
    key_by: &'static str,
    is_merged_as_written: bool,
}

fn read(broker: &Broker, topic: &str, Rules { input, field, key_by, is_merged_as_written }: Rules) -> Vec<Row> {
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
            let rank = if is_merged_as_written { record.timestamp.unwrap_or(0) } else { time };
            greatest = greatest.max(rank);
            let (offset, written, readable) = (record.offset, stored.written, stored.readable.get());
            let id = format!("{topic}/{partition}/{offset}");
            rows.push(Row { id, input, partition, offset, key, time, rank, greatest, value, written, readable });
        }
    }
    rows
}

pub fn inputs(broker: &Broker, stage: &Stage) -> Vec<Row> {
    let inputs = stage.inputs.iter().enumerate().flat_map(|(input, (flow, key_by))| {
        let field = flow.timing.and_then(|timing| timing.field);
        let is_merged_as_written = stage.inputs.len() == 1 && *key_by == "key";
        read(broker, &flow.topic, Rules { input, field, key_by, is_merged_as_written })
    });
    inputs.collect()
}

pub fn outputs(broker: &Broker, stage: &Stage) -> Vec<Row> {
    read(broker, &stage.output.topic, Rules::default())
}
