//! Which revision handled which offsets. A worker writes a span in the transaction that first
//! commits a partition under a new revision or origin.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::journal::{self, Journal};
use super::{Link, topics};
use crate::catalog::Transform;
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

/// What was processed, or is to be, after one start or reset of a partition.
#[derive(Debug)]
struct Pass {
    origin: i64,
    began_ms: i64,
    offsets: std::ops::Range<i64>,
}

/// A transform's passes over each input partition, oldest first.
#[derive(Default)]
pub struct Replays(BTreeMap<Partition, Vec<Pass>>);

impl Replays {
    fn add(&mut self, partition: Partition, origin: i64, began_ms: i64, from: i64, previous_end: Option<i64>) {
        let passes = self.0.entry(partition).or_default();
        match passes.last_mut() {
            Some(last) if last.origin >= origin => return,
            // An end that is not known counts as far: a letter left alone is better than a double.
            Some(last) => last.offsets.end = previous_end.unwrap_or(i64::MAX),
            None => {}
        }
        passes.push(Pass { origin, began_ms, offsets: from..i64::MAX });
    }

    /// The start or reset that a partition was following at this time.
    pub fn origin_at(&self, partition: &Partition, time_ms: i64) -> Option<i64> {
        let passes = self.0.get(partition)?;
        passes.iter().rev().find(|pass| pass.began_ms <= time_ms).or(passes.first()).map(|pass| pass.origin)
    }

    /// Whether a reset after `origin` has had this offset processed again, or will have.
    pub fn repeat(&self, partition: &Partition, origin: i64, offset: i64) -> bool {
        self.0.get(partition).into_iter().flatten().any(|pass| pass.origin > origin && pass.offsets.contains(&offset))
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

    pub fn replays(&self, transform: &Transform) -> kafka::Result<Replays> {
        let mut replays = Replays::default();
        let resets = || {
            let origins = transform.inputs.iter().flat_map(|(topic, input)| {
                input.origins.iter().map(move |(&number, origin)| (Partition::new(topic, number), input, origin))
            });
            origins.filter(|(_, input, origin)| origin.sequence > input.sequence)
        };
        if resets().next().is_none() {
            return Ok(replays);
        }
        self.scan(&format!("{}/", transform.id), |record| {
            let mut read = || {
                let mut parts = str::from_utf8(record.key?).ok()?.split('/').skip(1);
                let partition = Partition::new(parts.next()?, parts.next()?.parse().ok()?);
                let (origin, span) = (parts.next()?.parse().ok()?, journal::decode::<Span>(record)?);
                replays.add(partition, origin, record.timestamp?, span.from, span.previous_end);
                Some(())
            };
            read();
        })?;
        // Those that no owner has applied yet.
        for (partition, _, origin) in resets().filter(|(.., origin)| origin.onward_from.is_none()) {
            replays.add(partition, origin.sequence, i64::MAX, origin.offset, None);
        }
        Ok(replays)
    }

    pub fn delete(&self, transform_id: &str) -> kafka::Result<()> {
        let mut keys = BTreeSet::new();
        self.scan(&format!("{transform_id}/"), |record| keys.extend(record.key.map(Vec::from)))?;
        self.0.append(keys.iter().map(|key| Record::keyed(key, None))).map(drop)
    }
}
