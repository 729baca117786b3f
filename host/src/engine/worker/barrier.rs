//! Where a task's other inputs and its tables ended, at a moment after a record had been written.
//! Once it has read them that far, it has seen all that came before the record.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::Cluster;
use crate::engine::services::TableCopy;
use crate::kafka::{self, Admin, Position};
use crate::model::Partition;
use crate::runtime::now_ms;

pub struct Barrier {
    pub at_ms: i64,
    pub ends: BTreeMap<Partition, i64>,
}

impl Barrier {
    pub fn take(admin: &dyn Admin, inputs: &[Partition], tables: &[Arc<TableCopy>]) -> kafka::Result<Self> {
        let partitions: Vec<_> =
            inputs.iter().cloned().chain(tables.iter().flat_map(|table| table.positions().into_keys())).collect();
        // Not the stable ends: committed records may lie behind an open transaction.
        Ok(Self { at_ms: now_ms(), ends: admin.offsets(&partitions, Position::TrueEnd)? })
    }

    /// What a look-up by the transform `reader_id` must still wait for.
    pub fn table_behind(&self, tables: &[Arc<TableCopy>], reader_id: &str, cluster: &Cluster) -> Option<String> {
        for table in tables {
            let topic_id = table.topic_id();
            for (partition, position) in table.positions() {
                if self.ends.get(&partition).is_some_and(|&end| position < end) {
                    return Some(format!("this host's copy of the table {} to catch up", table.topic));
                }
                let writers = cluster.watermarks.progress(&partition, &topic_id, position);
                let mut behind = writers.iter().filter(|writer| writer.complete_as_of() < Some(self.at_ms));
                // One that is fed by the reader could never catch up while the reader waits.
                if let Some(writer) = behind.find(|writer| !cluster.catalog.flows().leads(reader_id, &writer.id)) {
                    return Some(format!("{}, which writes the table {}, to catch up", writer.name, table.topic));
                }
            }
        }
        None
    }
}
