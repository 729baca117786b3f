//! The table that stages look rows up in, and what a look-up may find.

use std::cell::Cell;
use std::time::Duration;

use serde_json::json;

use super::source::Partitioner;
use crate::broker::Broker;
use crate::guests::{numbers, record, text};
use crate::model::{Partition, Spec};
use crate::runtime::now_ms;
use crate::workloads::common::{append, create_topic, one_in, partition_count, pick, spec};

pub const ROWS: &str = "rows";
const EDITS: &str = "edits";

/// A row's value is its timestamp, which no other row has.
#[derive(Debug)]
pub struct Table {
    /// A transform copies `EDITS` into it. Otherwise clients that hash differently write it.
    is_copied: bool,
    latest: Cell<i64>,
}

/// One change of a row. A tombstone has no value.
pub struct Edit {
    pub key: String,
    value: Option<i64>,
    readable: Duration,
}

impl Table {
    pub fn draw() -> Self {
        Self { is_copied: one_in(2), latest: Cell::new(0) }
    }

    pub fn create_topics(&self) {
        create_topic(ROWS, fastrand::i32(1..=3), "compact");
        create_topic(EDITS, fastrand::i32(1..=2), "delete");
    }

    pub fn writer(&self) -> Option<Spec> {
        self.is_copied.then(|| spec(json!({"module": "copy", "inputs": [EDITS], "outputs": [ROWS]})))
    }

    fn edited_topic(&self) -> &'static str {
        if self.is_copied { EDITS } else { ROWS }
    }

    pub fn edit(&self, key: &str) {
        let topic = self.edited_topic();
        let partitioner =
            if self.is_copied { Partitioner::Fnv1a } else { pick(&[Partitioner::Murmur2, Partitioner::Fnv1a]) };
        self.latest.set(now_ms().max(self.latest.get() + 1));
        let value = (!one_in(8)).then(|| self.latest.get().to_string());
        let at = Partition::new(topic, partitioner.place(key, partition_count(topic)));
        append(&at, &record(Some(key), value.as_deref(), Some(self.latest.get())));
    }

    /// Oldest first.
    pub fn edits(&self, broker: &Broker) -> Vec<Edit> {
        let mut log: Vec<_> = broker.committed(self.edited_topic()).into_iter().flatten().collect();
        log.sort_by_key(|stored| stored.record.timestamp);
        let edits = log.iter().map(|stored| {
            let record = stored.record.borrow();
            Edit { key: text(record.key).into(), value: numbers(record.value).pop(), readable: stored.readable.get() }
        });
        edits.collect()
    }
}

/// The row as it was when the record was `written`, and every later value.
pub fn allowed_rows(edits: &[Edit], key: &str, written: Duration) -> Vec<Option<i64>> {
    let mut allowed = vec![None];
    for edit in edits.iter().filter(|edit| edit.key == key) {
        if edit.readable < written {
            allowed.clear();
        }
        allowed.push(edit.value);
    }
    allowed
}
