//! The watermarks of every transform's outputs. They have a topic of their own, since ordinary
//! consumers read the outputs; and they name offsets, or they would overtake the records.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::catalog_log::CatalogLog;
use super::journal::Journal;
use super::link::Link;
use super::topics;
use crate::kafka::{self, Position};
use crate::model::{Partition, Record, Transform, Watermark, WriterProgress, envelope};
use crate::runtime::{self, now_ms};

/// A deleted writer's last watermark is kept for ever, and the others for this long.
const KEPT_AFTER_DELETION_MS: i64 = topics::A_DAY_MS;

/// One writer's, with their keys, oldest first.
type History = VecDeque<(String, Arc<Watermark>)>;

#[derive(Default)]
struct Known {
    by_writer: BTreeMap<String, History>,
    /// By topic id, all that have ever written it.
    writers_of: BTreeMap<String, BTreeSet<String>>,
}

pub struct Watermarks {
    journal: Journal,
    catalog: Arc<CatalogLog>,
    known: Mutex<Known>,
}

impl Watermarks {
    pub(super) fn new(link: &Arc<Link>, catalog: &Arc<CatalogLog>) -> Self {
        Self { journal: Journal::new(link, topics::WATERMARKS), catalog: catalog.clone(), known: Mutex::default() }
    }

    /// Before anything runs, or a deleted writer's topic would pass for a source. Returns where to follow from.
    pub(super) fn load(&self) -> kafka::Result<i64> {
        let (earliest, end) = (self.journal.offset(Position::Earliest)?, self.journal.offset(Position::TrueEnd)?);
        self.journal.scan(earliest..end, |record| self.take_in(record)).map(|()| end)
    }

    pub(super) fn follow(self: &Arc<Self>, from: i64) -> std::io::Result<()> {
        let watermarks = self.clone();
        runtime::spawn("watermarks", move || {
            watermarks.journal.read_on(from, |record| watermarks.take_in(record));
            watermarks.journal.read_recent(0, |record, _| watermarks.take_in(record));
        })
    }

    fn take_in(&self, record: &Record) {
        let key = String::from_utf8_lossy(record.key.unwrap_or_default());
        let (writer, known) = (key.split('/').next().unwrap_or_default(), &mut *self.known.lock());
        let history = known.by_writer.entry(writer.to_owned()).or_default();
        history.retain(|(kept, _)| *kept != key);
        if let Some(watermark) = envelope::decode::<Watermark>(record) {
            for topic_id in watermark.ends.keys() {
                known.writers_of.entry(topic_id.clone()).or_default().insert(writer.to_owned());
            }
            history.push_back((key.to_string(), Arc::new(watermark)));
        }
    }

    pub fn latest(&self, writer: &Transform) -> Option<Arc<Watermark>> {
        let latest = self.known.lock().by_writer.get(&writer.id)?.back()?.1.clone();
        (latest.origin == writer.last_origin()).then_some(latest)
    }

    /// Each comes with the time of its writer's last.
    pub fn publish(&self, watermarks: &[(Watermark, Option<i64>)]) -> kafka::Result<()> {
        let stored: Vec<_> = watermarks
            .iter()
            .map(|(watermark, previous_at)| (watermark.key(*previous_at), envelope::encode(watermark)))
            .collect();
        self.journal.append(stored.iter().map(|(key, value)| Record::keyed(key.as_bytes(), Some(value)))).map(drop)
    }

    /// How far a reader at `position` has come with each writer of a partition. A source has none.
    pub fn progress(&self, partition: &Partition, topic_id: &str, position: i64) -> Vec<WriterProgress> {
        let (flows, known) = (self.catalog.flows(), self.known.lock());
        let end = |watermark: &Watermark| watermark.ends.get(topic_id)?.get(partition.number as usize).copied();
        let history = |id: &str| known.by_writer.get(id).into_iter().flatten().rev().map(|(_, watermark)| watermark);
        let progress = |id: &str, name: &str, origin| {
            let passed = history(id)
                .find(|watermark| watermark.origin == origin && end(watermark).is_some_and(|end| end <= position));
            WriterProgress {
                id: id.to_owned(),
                name: name.to_owned(),
                time_field: None,
                out_of_order_ms: 0,
                is_at_its_end: passed.is_some_and(|watermark| end(watermark) == Some(position)),
                watermark: passed.cloned(),
            }
        };
        let live = flows.writers_of(&partition.topic);
        let former = known
            .writers_of
            .get(topic_id)
            .into_iter()
            .flatten()
            .filter(|id| live.iter().all(|writer| writer.id != **id));
        // What a deleted writer wrote is as much out of order as ever.
        let unfinished = former.filter_map(|id| {
            let last = history(id).find(|watermark| end(watermark).is_some())?;
            (end(last) > Some(position)).then(|| progress(id, &last.name, last.origin))
        });
        let live = live.iter().map(|writer| WriterProgress {
            time_field: writer.time_field.clone(),
            out_of_order_ms: writer.out_of_order_ms,
            ..progress(&writer.id, &writer.name, writer.origin)
        });
        live.chain(unfinished).collect()
    }

    pub fn thin_out_deleted_writers(&self) -> kafka::Result<()> {
        let (transforms, mut keys) = (self.catalog.transforms(), Vec::new());
        for (id, history) in &self.known.lock().by_writer {
            if transforms.iter().all(|transform| transform.id != *id)
                && history.back().is_some_and(|(_, last)| now_ms() - last.at > KEPT_AFTER_DELETION_MS)
            {
                keys.extend(history.iter().rev().skip(1).map(|(key, _)| key.clone()));
            }
        }
        if keys.is_empty() {
            return Ok(());
        }
        self.journal.append(keys.iter().map(|key| Record::keyed(key.as_bytes(), None))).map(drop)
    }
}
