//! The group member.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::group::Seat;
use super::network::request;
use super::whole::BROKER;
use crate::faults;
use crate::kafka::{Cause, Error, Member, Membership, Rebalance, Result};
use crate::model::{CommittedOffset, Partition};
use crate::runtime::{self, Wakeup};

pub fn fetch_offsets(
    group: &str,
    partitions: &[Partition],
    timeout: Duration,
) -> Result<BTreeMap<Partition, CommittedOffset>> {
    let asked = runtime::elapsed();
    loop {
        let (group, partitions) = (group.to_owned(), partitions.to_vec());
        match request(1.0, move |broker| {
            broker.groups.get(&group).map_or(Ok(BTreeMap::new()), |group| group.stable_offsets(&partitions, asked))
        }) {
            Err(_) if runtime::elapsed() < asked + timeout => runtime::sleep(Duration::from_millis(100)),
            answer => return answer,
        }
    }
}

pub struct ModelMember {
    group: String,
    instance: String,
    topics: Vec<String>,
    copartitioned: bool,
    wakeup: Arc<Wakeup>,
    /// `None` until the coordinator has been reached.
    id: Option<u64>,
    holds_partitions: bool,
    /// When the client finds out that the group has gone on without it.
    learns_of_loss_at: Option<Duration>,
}

impl ModelMember {
    pub fn join(membership: &Membership, wakeup: &Arc<Wakeup>) -> Self {
        Self {
            group: membership.group.to_owned(),
            instance: membership.instance.to_owned(),
            topics: membership.topics.to_vec(),
            copartitioned: membership.copartitioned,
            wakeup: wakeup.clone(),
            id: None,
            holds_partitions: false,
            learns_of_loss_at: None,
        }
    }

    fn with_seat<T>(&self, work: impl FnOnce(&mut Seat) -> T) -> Option<T> {
        BROKER.with_borrow_mut(|broker| broker.groups.get_mut(&self.group)?.seat(self.id?).map(work))
    }

    fn take_seat(&mut self) {
        BROKER.with_borrow_mut(|broker| {
            let seat = Seat {
                id: *self.id.insert(broker.next_serial()),
                group: self.group.clone(),
                host: runtime::current_host(),
                topics: self.topics.clone(),
                copartitioned: self.copartitioned,
                wakeup: self.wakeup.clone(),
                is_abandoned: false,
                heard: runtime::elapsed(),
                partitions: Vec::new(),
                is_joining: true,
                told_to_revoke: false,
                news: VecDeque::new(),
            };
            broker.groups.entry(self.group.clone()).or_default().join(self.instance.clone(), seat);
        });
    }

    fn wake_at(&self, at: Duration) {
        let wakeup = self.wakeup.clone();
        runtime::after(at - runtime::elapsed(), move || wakeup.wake());
    }
}

impl Drop for ModelMember {
    fn drop(&mut self) {
        self.with_seat(|seat| seat.is_abandoned = true);
    }
}

impl Member for ModelMember {
    fn poll(&mut self) -> Result<Option<Rebalance>> {
        let now = runtime::elapsed();
        if now < faults::connection(runtime::current_host()).cut_off_until {
            return Ok(None);
        }
        if self.id.is_none() {
            self.take_seat();
        }
        if let Some(news) = self.with_seat(|seat| seat.news.pop_front()) {
            self.holds_partitions |= news.is_some();
            return Ok(news);
        }
        if self.learns_of_loss_at.is_none() {
            self.learns_of_loss_at = Some(now + faults::some_time(50, 3000));
            self.learns_of_loss_at.inspect(|at| self.wake_at(*at));
        }
        if self.learns_of_loss_at.take_if(|at| *at <= now).is_none() {
            return Ok(None);
        }
        if BROKER.with_borrow(|broker| {
            broker.groups.get(&self.group).is_some_and(|group| group.seats.contains_key(&self.instance))
        }) {
            return Err(Error::new(Cause::Fenced, "another member has the instance id"));
        }
        self.id = None;
        self.wakeup.wake();
        Ok(self.holds_partitions.then_some(Rebalance::Revoked { lost: true }))
    }

    fn release(&mut self) -> Result<()> {
        self.holds_partitions = false;
        self.with_seat(|seat| seat.is_joining = true);
        Ok(())
    }

    fn committed(&self, partitions: &[Partition], timeout: Duration) -> Result<BTreeMap<Partition, CommittedOffset>> {
        fetch_offsets(&self.group, partitions, timeout)
    }

    fn obstacle(&self) -> Option<Error> {
        None
    }

    fn leave(self: Box<Self>, _: Duration) {
        let (group, id) = (self.group.clone(), self.id);
        let _ = request(1.0, move |broker| {
            broker.groups.entry(group).and_modify(|group| group.remove(|seat| Some(seat.id) == id));
            Ok(())
        });
    }
}
