//! How many dead letters the next redrive would run. Each count reads on from where the last stopped.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::cluster::Cluster;
use crate::kafka::{self, Position};
use crate::model::{Partition, Transform, letter};
use crate::runtime::Instant;

const TIME_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Count {
    /// It holds for this view of the transform, this topic and these starts. A redrive, a reset or retention voids it.
    basis: (Arc<Transform>, String, BTreeMap<Partition, i64>),
    positions: BTreeMap<Partition, i64>,
    letters: u64,
    is_whole: bool,
}

#[derive(Default)]
pub struct LetterCounts {
    /// By transform id.
    counts: Mutex<BTreeMap<String, Count>>,
    /// Hosts that nobody scrapes count nothing in the background.
    wanted_at: Mutex<Option<Instant>>,
}

impl LetterCounts {
    /// As of the last refresh.
    pub fn known(&self, transform: &Transform) -> Option<u64> {
        *self.wanted_at.lock() = Some(Instant::now());
        self.counts.lock().get(&transform.id).filter(|count| count.is_whole).map(|count| count.letters)
    }

    pub fn refresh_all(&self, cluster: &Cluster) {
        let transforms = cluster.catalog.transforms();
        self.counts.lock().retain(|id, _| transforms.iter().any(|transform| transform.id == *id));
        if self.wanted_at.lock().is_some_and(|at| at.elapsed() < Duration::from_secs(600)) {
            for transform in &transforms {
                if cluster.link.health().and_then(|()| self.refresh(cluster, transform)).is_err() {
                    self.counts.lock().remove(&transform.id);
                }
            }
        }
    }

    /// `None` if there are too many to read in time. The next call goes on.
    pub fn refresh(&self, cluster: &Cluster, transform: &Arc<Transform>) -> kafka::Result<Option<u64>> {
        let Some(topic) = &transform.spec().dead_letter_topic else {
            self.counts.lock().remove(&transform.id);
            return Ok(None);
        };
        let (admin, deadline) = (&cluster.link.admin, Instant::now() + TIME_LIMIT);
        let info = admin.describe_one(topic)?;
        let partitions: Vec<_> = Partition::all(topic, info.partitions).collect();
        let (mut starts, ends) =
            (admin.offsets(&partitions, Position::Earliest)?, admin.offsets(&partitions, Position::StableEnd)?);
        let redriven = transform.letter_topics.get(&info.id).map_or(&[][..], |asked| &asked.redrive_ends);
        starts.values_mut().zip(redriven).for_each(|(start, &end)| *start = end.max(*start));
        let holds = |Count { basis, .. }: &Count| {
            Arc::ptr_eq(&basis.0, transform) && (&basis.1, &basis.2) == (&info.id, &starts)
        };
        let kept = self.counts.lock().get(&transform.id).cloned().filter(holds);
        let mut count = kept.unwrap_or_else(|| Count {
            positions: starts.clone(),
            basis: (transform.clone(), info.id, starts),
            letters: 0,
            is_whole: false,
        });
        let ranges: Vec<_> = count.positions.iter().map(|(at, &next)| (at.clone(), next..ends[at])).collect();
        count.positions.iter_mut().for_each(|(at, next)| *next = ends[at].max(*next));
        count.is_whole = true;
        if ranges.iter().any(|(_, range)| !range.is_empty()) {
            let replays = cluster.spans.replays(transform)?;
            cluster.link.subscribe().scan(ranges, |at, record| {
                if Instant::now() > deadline {
                    count.positions.insert(at.clone(), record.offset);
                    count.is_whole = false;
                    return ControlFlow::Break(());
                }
                let ours = letter::open(record).filter(|(_, error)| error.transform_id == transform.id);
                count.letters += u64::from(
                    ours.is_some_and(|(_, error)| !error.is_superseded(record.timestamp, transform, &replays)),
                );
                ControlFlow::Continue(())
            })?;
        }
        let letters = count.is_whole.then_some(count.letters);
        self.counts.lock().insert(transform.id.clone(), count);
        Ok(letters)
    }
}
