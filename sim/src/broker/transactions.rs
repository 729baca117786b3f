//! The transaction coordinator.

use std::collections::BTreeMap;
use std::time::Duration;

use super::group::Ticket;
use super::log::Fate;
use super::whole::{BROKER, Broker};
use crate::kafka::{Cause, Error, Result, TRANSACTION_TIMEOUT};
use crate::model::{CommittedOffset, OwnedRecord, Partition};
use crate::{faults, runtime};

/// A transactional id and an epoch.
pub type Epoch = (String, u64);

#[derive(Default)]
struct Transaction {
    began: Duration,
    partitions: BTreeMap<Partition, Fate>,
    /// By group and partition.
    offsets: BTreeMap<(String, Partition), CommittedOffset>,
}

#[derive(Default)]
pub struct Transactional {
    epoch: u64,
    open: Option<Transaction>,
    /// Of the transaction before. Until they are written, no other begins.
    pub markers_to_write: usize,
}

impl Broker {
    /// Returns the new epoch.
    pub fn fence(&mut self, id: &str) -> Epoch {
        self.transactional_ids.entry(id.to_owned()).or_default().epoch += 1;
        self.write_markers(id, false);
        (id.to_owned(), self.transactional_ids[id].epoch)
    }

    pub fn abort_expired_transactions(&mut self) {
        let is_expired = |open: &Transaction| runtime::elapsed() - open.began > TRANSACTION_TIMEOUT;
        let expired = self.transactional_ids.iter().filter(|(_, holder)| holder.open.as_ref().is_some_and(is_expired));
        for id in expired.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.fence(&id);
        }
    }

    fn holder(&mut self, (id, epoch): &Epoch) -> Result<&mut Transactional> {
        let holder = self.transactional_ids.get_mut(id).filter(|holder| holder.epoch == *epoch);
        holder.ok_or_else(|| Error::new(Cause::Fenced, "a newer producer has the transactional id"))
    }

    fn open_transaction(&mut self, epoch: &Epoch) -> Result<&mut Transaction> {
        let holder = self.holder(epoch)?;
        if holder.markers_to_write > 0 {
            return Err(Error::unavailable("the last transaction is still being completed"));
        }
        Ok(holder.open.get_or_insert_with(|| Transaction { began: runtime::elapsed(), ..Transaction::default() }))
    }

    pub fn produce(&mut self, epoch: Option<&Epoch>, at: &Partition, mut record: OwnedRecord) -> Result<i64> {
        self.log(at)?;
        let open = epoch.map(|epoch| self.open_transaction(epoch)).transpose()?;
        let fate = open.map(|open| open.partitions.entry(at.clone()).or_default().clone());
        record.timestamp.get_or_insert_with(runtime::now_ms);
        let arrival = self.next_serial();
        Ok(self.log(at)?.append(record, arrival, fate))
    }

    pub fn add_offsets(
        &mut self,
        epoch: &Epoch,
        ticket: Ticket,
        offsets: &[(Partition, CommittedOffset)],
    ) -> Result<()> {
        self.open_transaction(epoch)?;
        // A worker's transactional id starts with its group's.
        let name = self.groups.keys().find(|group| epoch.0.starts_with(*group)).cloned().unwrap_or_default();
        self.groups
            .get_mut(&name)
            .map_or(Err(Error::new(Cause::Fenced, "the group is gone")), |group| group.check(ticket))?;
        for (partition, offset) in offsets {
            if self.open_transaction(epoch)?.offsets.insert((name.clone(), partition.clone()), offset.clone()).is_none()
            {
                *self.groups.entry(name.clone()).or_default().pending.entry(partition.clone()).or_default() += 1;
            }
        }
        Ok(())
    }

    /// It commits whichever transaction is open under the epoch: the request names none.
    pub fn commit(&mut self, epoch: &Epoch) -> Result<()> {
        self.holder(epoch)?;
        self.write_markers(&epoch.0, true);
        Ok(())
    }

    /// Each partition gets its marker in its own time, and so do the offsets.
    fn write_markers(&mut self, id: &str, commit: bool) {
        let holder = self.transactional_ids.entry(id.to_owned()).or_default();
        let Some(Transaction { partitions, offsets, .. }) = holder.open.take() else {
            return;
        };
        holder.markers_to_write += partitions.len() + 1;
        let later = |write: Box<dyn FnOnce(&mut Broker)>| {
            let (id, mut pause) = (id.to_owned(), faults::some_time(1, 4));
            if faults::strikes(0.2) {
                faults::count("a marker is written late");
                pause = faults::some_time(20, 3000);
            }
            runtime::after(pause, move || {
                BROKER.with_borrow_mut(|broker| {
                    write(broker);
                    broker.transactional_ids.entry(id).or_default().markers_to_write -= 1;
                })
            });
        };
        for (partition, fate) in partitions {
            later(Box::new(move |broker| {
                broker.log(&partition).into_iter().for_each(|log| log.write_marker(&fate, commit))
            }));
        }
        later(Box::new(move |broker| {
            for ((group, partition), offset) in offsets {
                let Some(group) = broker.groups.get_mut(&group) else { continue };
                group.pending.entry(partition.clone()).and_modify(|count| *count = count.saturating_sub(1));
                if commit {
                    group.commit(partition, offset);
                }
            }
        }));
    }
}
