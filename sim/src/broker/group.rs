//! A consumer group's coordinator, with static members and the eager protocol.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::kafka::{Cause, Error, Generation, Rebalance, Result, SESSION_TIMEOUT};
use crate::model::{CommittedOffset, Partition};
use crate::runtime::{self, HostId, Wakeup};
use crate::{faults, kafka};

const REBALANCE_TIMEOUT: Duration = Duration::from_secs(30);

/// A member's id and generation.
pub type Ticket = (u64, u64);

pub struct Seat {
    pub id: u64,
    pub group: String,
    pub host: HostId,
    pub topics: Vec<String>,
    pub copartitioned: bool,
    pub wakeup: Arc<Wakeup>,
    /// Its client has been dropped, and sends no more heartbeats.
    pub is_abandoned: bool,
    pub heard: Duration,
    pub partitions: Vec<Partition>,
    /// It holds no partitions, and waits for some.
    pub is_joining: bool,
    pub told_to_revoke: bool,
    pub news: VecDeque<Rebalance>,
}

impl Seat {
    fn assign(&mut self, generation: u64) {
        let generation = Generation {
            group: self.group.clone(),
            instance: String::new(),
            member: self.id.to_string(),
            number: generation as i32,
        };
        (self.is_joining, self.told_to_revoke) = (false, false);
        self.news.push_back(Rebalance::Assigned(self.partitions.clone(), generation));
        self.wakeup.wake();
    }
}

#[derive(Default)]
pub struct Group {
    /// By instance id.
    pub seats: BTreeMap<String, Seat>,
    generation: u64,
    rebalancing_since: Option<Duration>,
    /// Every commit, oldest first.
    commits: BTreeMap<Partition, Vec<CommittedOffset>>,
    /// For how long the coordinator knows only so many of a partition's commits.
    forgetful: BTreeMap<Partition, (Range<Duration>, usize)>,
    /// How many unfinished transactions hold each offset.
    pub pending: BTreeMap<Partition, usize>,
}

impl Group {
    pub fn seat(&mut self, id: u64) -> Option<&mut Seat> {
        self.seats.values_mut().find(|seat| seat.id == id)
    }

    pub fn rebalance(&mut self) {
        self.rebalancing_since.get_or_insert(runtime::elapsed());
    }

    pub fn join(&mut self, instance: String, mut seat: Seat) {
        match self.seats.remove(&instance) {
            Some(old) if self.rebalancing_since.is_none() && old.topics == seat.topics => {
                seat.partitions = old.partitions;
                seat.assign(self.generation);
            }
            _ => self.rebalance(),
        }
        self.seats.insert(instance, seat);
    }

    pub fn remove(&mut self, gone: impl Fn(&Seat) -> bool) {
        let removed: Vec<_> = self.seats.extract_if(.., |_, seat| gone(seat)).collect();
        for (_, seat) in removed {
            seat.wakeup.wake();
            self.rebalance();
        }
    }

    /// Kafka checks the member and the generation, and not who owns a partition.
    pub fn check(&mut self, (member, generation): Ticket) -> Result<()> {
        if self.seat(member).is_none() || generation != self.generation {
            return Err(Error::new(Cause::Fenced, "the member or its generation is not the group's"));
        }
        Ok(())
    }

    /// A host that `asked` before the coordinator forgot is spared: it read the hosts' record of commits
    /// earlier still, when that may not have had the forgotten one.
    pub fn stable_offsets(
        &self,
        partitions: &[Partition],
        asked: Duration,
    ) -> kafka::Result<BTreeMap<Partition, CommittedOffset>> {
        if partitions.iter().any(|partition| self.pending.get(partition).is_some_and(|count| *count > 0)) {
            return Err(Error::unavailable("a transaction holds an offset"));
        }
        let latest = |at: &Partition| {
            let commits = self.commits.get(at)?;
            let known = self.forgetful.get(at).filter(|(span, _)| span.start <= asked && runtime::elapsed() < span.end);
            Some((at.clone(), commits[..known.map_or(commits.len(), |(_, known)| *known)].last()?.clone()))
        };
        Ok(partitions.iter().filter_map(latest).collect())
    }

    pub fn commit(&mut self, partition: Partition, offset: CommittedOffset) {
        self.forgetful.remove(&partition);
        self.commits.entry(partition).or_default().push(offset);
    }

    /// Loses each partition's commits from the one that `is_recorded`, or a little before it.
    pub fn forget(&mut self, until: Duration, is_recorded: impl Fn(&Partition, &CommittedOffset) -> bool) {
        for (partition, commits) in &self.commits {
            if let Some(recorded) = commits.iter().position(|commit| is_recorded(partition, commit)) {
                let known = recorded.saturating_sub(fastrand::usize(..4));
                self.forgetful.insert(partition.clone(), (runtime::elapsed()..until, known));
            }
        }
        self.rebalance();
    }

    /// One round of heartbeats.
    pub fn tick(&mut self, partition_count: impl Fn(&str) -> usize) {
        let now = runtime::elapsed();
        for seat in self.seats.values_mut() {
            let connection = faults::connection(seat.host);
            if seat.is_abandoned || now < connection.cut_off_until.max(connection.silent_until) {
                continue;
            }
            seat.heard = now;
            if self.rebalancing_since.is_some()
                && !seat.is_joining
                && !std::mem::replace(&mut seat.told_to_revoke, true)
            {
                seat.news.push_back(Rebalance::Revoked { lost: false });
                seat.wakeup.wake();
            }
        }
        let is_overdue = self.rebalancing_since.is_some_and(|since| now - since > REBALANCE_TIMEOUT);
        self.remove(|seat| now - seat.heard > SESSION_TIMEOUT || is_overdue && !seat.is_joining);
        if self.rebalancing_since.is_some() && self.seats.values().all(|seat| seat.is_joining) {
            (self.rebalancing_since, self.generation) = (None, self.generation + 1);
            self.share_out(partition_count);
        }
    }

    fn share_out(&mut self, partition_count: impl Fn(&str) -> usize) {
        let mut seats: Vec<_> = self.seats.values_mut().collect();
        fastrand::shuffle(&mut seats);
        let members = seats.len();
        for (place, seat) in seats.into_iter().enumerate() {
            seat.partitions.clear();
            for (index, topic) in seat.topics.iter().enumerate() {
                let shift = if seat.copartitioned { 0 } else { index };
                let own = Partition::all(topic, partition_count(topic) as i32);
                seat.partitions.extend(own.filter(|partition| (partition.number as usize + shift) % members == place));
            }
            seat.assign(self.generation);
        }
    }
}
