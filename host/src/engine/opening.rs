//! Takes newly assigned lanes from their committed offsets to the point where they can run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::checkpoint::{Checkpoint, Resume};
use super::lane::{Lane, Phase};
use super::processor::halt;
use super::session::Session;
use super::worker::End;
use crate::catalog::{Command, Origin, Transform};
use crate::clock::now_ms;
use crate::cluster::{Halt, HaltCode, Request};
use crate::kafka::{Cause, Committed, Partition, Position};

pub fn store_name(changelog_id: &str, partition: i32) -> String {
    format!("state.{changelog_id}.{partition}")
}

pub fn lanes_for(transform: &Transform, mut assigned: Vec<Partition>) -> Vec<Lane> {
    let spec = transform.spec();
    assigned
        .sort_by_key(|partition| (partition.number, spec.inputs.iter().position(|input| *input == partition.topic)));
    assigned
        .chunk_by(|a, b| spec.state && a.number == b.number)
        .map(|partitions| Lane::new(partitions.to_vec()))
        .collect()
}

/// Where a start or a reset puts a partition, and what carries over from `before` it.
fn apply_origin(
    transform: &Transform,
    partition: i32,
    origin: Origin,
    before: &Option<(i64, Checkpoint)>,
) -> (i64, Checkpoint) {
    let mut checkpoint = Checkpoint::new(origin.sequence);
    let Some((reached, before)) = before else {
        // Which letters were redriven is lost with the offset; none may go twice.
        let topics = transform.letter_topics.iter();
        checkpoint.redriven = topics.map(|(id, topic)| (id.clone(), topic.end_at_reset(partition))).collect();
        return (origin.offset, checkpoint);
    };
    checkpoint.redriven = before.redriven.clone();
    checkpoint.state_end = before.state_end.filter(|_| before.origin >= transform.changelog_since);
    let is_onward = origin.onward_from == Some(before.origin);
    (if is_onward { origin.offset.max(*reached) } else { origin.offset }, checkpoint)
}

impl Session<'_> {
    pub(super) fn open_lanes(&mut self) -> Result<(), End> {
        let opening: Vec<_> =
            (0..self.lanes.len()).filter(|&index| matches!(self.lanes[index].phase, Phase::Opening)).collect();
        if opening.is_empty() {
            return Ok(());
        }
        // What follows may wait, and a transaction must not be left to expire meanwhile.
        self.commit()?;
        let partitions: Vec<_> = opening
            .iter()
            .flat_map(|&index| &self.lanes[index].cursors)
            .map(|cursor| cursor.partition.clone())
            .collect();
        let committed = match self.member.committed(&partitions, Duration::from_secs(1)) {
            Ok(committed) => committed,
            // Most likely the last owner's transaction is still open.
            Err(error) if matches!(error.cause, Cause::Unavailable | Cause::Missing) => {
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        let (cluster, transform) = (&self.post.engine.cluster, self.plan.transform.clone());
        let all_begun = |transform: &Transform| {
            partitions.iter().all(|partition| {
                transform.origin(&partition.topic, partition.number).is_some_and(|origin| origin.begun)
            })
        };
        let all_committed = partitions.iter().all(|partition| {
            let origin = transform.origin(&partition.topic, partition.number);
            origin.is_some_and(|origin| {
                matches!(
                    Checkpoint::resume(committed.get(partition), origin, transform.revision()),
                    Resume::Committed(..)
                )
            })
        });
        if !(all_begun(&transform) && all_committed) {
            // A stale view could take expired offsets for a first start, and replay everything.
            cluster.catalog.sync()?;
        }
        // Starting on an old revision is no harm, except that it may lack a reset or a pause.
        if !cluster.catalog.transform(&transform.name).is_some_and(|latest| Arc::ptr_eq(&latest, &transform)) {
            return Ok(());
        }

        let mut begun = Vec::new();
        for index in opening {
            self.open_lane(index, &transform, &committed)?;
            for cursor in self.lanes[index].cursors.iter().filter(|_| self.lanes[index].has_opened()) {
                let Partition { topic, number } = cursor.partition.clone();
                if transform.origin(&topic, number).is_some_and(|origin| !origin.begun) {
                    begun.push((topic, number, cursor.checkpoint.origin));
                }
            }
        }
        // In this order, and before any record: the offset, then the catalog's note that there is one.
        self.commit()?;
        if !begun.is_empty() {
            cluster
                .catalog
                .write(&Request::internal(), Command::Begun { name: transform.name.clone(), origins: begun })?;
        }
        Ok(())
    }

    /// Why the topics no longer fit the lane, if they do not.
    fn misfit(&self, lane: &Lane, transform: &Transform) -> Option<Halt> {
        let found = &self.topics.found;
        for topic in lane.cursors.iter().map(|cursor| &cursor.partition.topic) {
            if transform.inputs.get(topic).map(|input| &input.topic_id) != found.get(topic).map(|info| &info.id) {
                return Some(Halt::new(
                    HaltCode::InputRecreated,
                    format!("the topic {topic} has been deleted and created again, so the offsets no longer apply"),
                ));
            }
        }
        let expected = transform.changelog.as_ref()?;
        if let Some(input) =
            transform.spec().inputs.iter().find(|input| found[*input].partitions != expected.partitions)
        {
            let message = format!(
                "{input} now has {} partitions, but the state is divided among {}, so keys no longer meet their state",
                found[input].partitions, expected.partitions
            );
            return Some(Halt::new(HaltCode::PartitionsChanged, message));
        }
        let lost = format!("the changelog {} has been deleted, created again, or set to expire records", expected.name);
        self.topics.changelog.is_none().then(|| Halt::new(HaltCode::ChangelogLost, lost))
    }

    fn open_lane(
        &mut self,
        index: usize,
        transform: &Transform,
        committed: &BTreeMap<Partition, Committed>,
    ) -> Result<(), End> {
        let misfit = self.misfit(&self.lanes[index], transform);
        let (lane, admin) = (&mut self.lanes[index], &self.post.engine.cluster.link.admin);
        if let Some(misfit) = misfit {
            halt(self.post, lane, misfit, None);
            return Ok(());
        }
        // Two workers would otherwise both pass fencing, and write one changelog partition.
        if transform.spec().state && lane.cursors.len() != transform.spec().inputs.len() {
            return Err(End::Rejoin("the group split one partition number among workers"));
        }

        // Every cursor is decided before any is changed: a lane opens whole, or commits nothing.
        let mut starts = Vec::new();
        for (place, cursor) in lane.cursors.iter().enumerate() {
            let Partition { topic, number } = &cursor.partition;
            let Some(origin) = transform.origin(topic, *number) else {
                return Ok(());
            };
            starts.push(match Checkpoint::resume(committed.get(&cursor.partition), origin, transform.revision()) {
                Resume::Wait => return Ok(()),
                Resume::Lost => {
                    let message = "the committed offset has expired, been deleted, or been changed by another tool";
                    halt(self.post, lane, Halt::new(HaltCode::OffsetsExpired, message), Some(place));
                    return Ok(());
                }
                Resume::Committed(offset, checkpoint) => (offset, Some(offset), checkpoint),
                Resume::Origin(before) => {
                    let (offset, checkpoint) = apply_origin(transform, *number, origin, &before);
                    (offset, before.map(|(offset, _)| offset), checkpoint)
                }
            });
        }
        if let Some(changelog) = &self.topics.changelog {
            lane.state_end = match starts.iter().filter_map(|(.., checkpoint)| checkpoint.state_end).max() {
                Some(end) => end,
                // Not the stable end: committed records may lie behind an open transaction.
                None => admin.offset(&Partition::new(&changelog.topic.name, lane.number), Position::TrueEnd)?,
            };
        }
        for (cursor, (position, committed, checkpoint)) in lane.cursors.iter_mut().zip(starts) {
            (cursor.position, cursor.committed, cursor.checkpoint) = (position, committed, checkpoint);
            if cursor.checkpoint.revision != transform.revision() {
                self.transaction.start_span(transform, cursor)?;
                lane.dirty = true;
            }
        }
        lane.phase = if transform.spec().state { Phase::Leasing } else { Phase::Ready };
        Ok(())
    }

    /// Starts and finishes restores. The records themselves come through the session's reader, so
    /// the worker stays in its group, and its other lanes run, meanwhile.
    pub(super) fn tend_restores(&mut self) -> Result<(), End> {
        let Some(changelog) = &self.topics.changelog else {
            return Ok(());
        };
        let engine = self.post.engine;
        engine.disk.check()?;
        for lane in self.lanes.iter_mut().filter(|lane| lane.state.is_none()) {
            let partition = Partition::new(&changelog.topic.name, lane.number);
            if matches!(lane.phase, Phase::Leasing)
                && let Some(store) = engine.disk.lease(&store_name(&changelog.topic.id, lane.number))?
            {
                let mark = store.resume(0..=lane.state_end, changelog.tombstone_retention_ms, now_ms())?;
                if mark.next_offset < lane.state_end {
                    tracing::info!(
                        transform = self.post.keeper.name,
                        partition = lane.number,
                        from = mark.next_offset,
                        to = lane.state_end,
                        "restoring state"
                    );
                    self.reader.start(&partition, Some(mark.next_offset))?;
                }
                lane.phase = Phase::Restoring { store: Arc::new(store), mark, from: mark.next_offset };
            }
            if let Some(store) = lane.finish_restore(changelog)? {
                engine.cluster.queries.serve(&changelog.topic.id, lane.number, &store);
            }
            if !matches!(lane.phase, Phase::Restoring { .. }) {
                self.reader.stop(&partition);
            }
        }
        Ok(())
    }
}
