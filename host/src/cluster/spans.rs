//! Which revision handled which offsets. A worker writes a span in the transaction that first
//! commits a partition under a new revision or origin.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::journal::{self, Journal};
use super::{Link, topics};
use crate::kafka::{self, Partition, Position};
use crate::record::Record;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub revision: u32,
    pub module: String,
    pub version: u32,
    pub from: i64,
    /// Where the span before this one ended. It differs from `from` after a reset, and is not
    /// known if the offsets had expired.
    pub previous_end: Option<i64>,
}

fn key_prefix(transform_id: &str, partition: &Partition) -> String {
    format!("{transform_id}/{}/{}/", partition.topic, partition.number)
}

impl Span {
    /// The record's key and value.
    pub fn encode(&self, transform_id: &str, partition: &Partition, origin: i64) -> (String, Vec<u8>) {
        (format!("{}{origin}/{}", key_prefix(transform_id, partition), self.revision), journal::encode(self))
    }
}

pub struct Spans(Journal);

impl Spans {
    pub(super) fn new(link: &Arc<Link>) -> Self {
        Self(Journal::new(link, topics::SPANS))
    }

    pub fn topic(&self) -> &str {
        &self.0.partition.topic
    }

    fn scan(&self, prefix: &str, mut visit: impl FnMut(&Record)) -> kafka::Result<()> {
        self.0.scan(self.0.offset(Position::Earliest)?..self.0.offset(Position::TrueEnd)?, |record| {
            if record.key.is_some_and(|key| key.starts_with(prefix.as_bytes())) {
                visit(record);
            }
        })
    }

    /// Oldest first.
    pub fn read(&self, transform_id: &str, partition: &Partition) -> kafka::Result<Vec<Span>> {
        let mut spans = Vec::new();
        self.scan(&key_prefix(transform_id, partition), |record| spans.extend(journal::decode::<Span>(record)))?;
        Ok(spans)
    }

    pub fn delete(&self, transform_id: &str) -> kafka::Result<()> {
        let mut keys = BTreeSet::new();
        self.scan(&format!("{transform_id}/"), |record| keys.extend(record.key.map(Vec::from)))?;
        self.0.append(keys.iter().map(|key| Record::keyed(key, None))).map(drop)
    }
}
