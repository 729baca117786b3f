//! The transaction coordinator.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use kafka_protocol::ResponseError::{self, *};

use super::group::Ticket;
use super::log::Fate;
use super::producer::take_number;
use super::whole::{BROKER, Broker};
use crate::kafka::TRANSACTION_TIMEOUT;
use crate::model::{CommittedOffset, OwnedRecord, Partition};
use crate::{faults, runtime};

/// A transactional id and an epoch.
pub type Epoch = (String, u64);
type Result<T = ()> = std::result::Result<T, ResponseError>;

/// After so many, a transactional id gets a new producer id. Kafka has 32,767.
const EPOCHS: u64 = 20;
const PRODUCER_IDS: i64 = 1_000_000;

#[derive(Default)]
struct Transaction {
    began: Duration,
    partitions: BTreeMap<Partition, Rc<Fate>>,
    has_group: bool,
    /// By group and partition.
    offsets: BTreeMap<(String, Partition), CommittedOffset>,
}

#[derive(Default)]
pub struct Transactional {
    first_producer_id: i64,
    /// It counts on through the producer ids.
    epoch: u64,
    /// The epoch of the last transaction, if that has committed and no other has begun.
    committed: Option<u64>,
    open: Option<Transaction>,
    /// Of the transaction before. Until they are written, no other begins.
    pub markers_to_write: usize,
}

impl Transactional {
    /// The producer id and its epoch.
    fn identity(&self) -> (i64, i16) {
        (self.first_producer_id + (self.epoch / EPOCHS) as i64, (self.epoch % EPOCHS) as i16)
    }
}

impl Broker {
    pub fn epoch_of(&self, id: &str, producer_id: i64, epoch: i16) -> Epoch {
        (id.to_owned(), (producer_id - self.transactional_ids[id].first_producer_id) as u64 * EPOCHS + epoch as u64)
    }

    /// It succeeds only once the last holder's transaction has ended.
    pub fn initialise(&mut self, id: &str) -> Result<(i64, i16)> {
        let is_busy =
            |broker: &Self| broker.transactional_ids.get(id).is_some_and(|holder| holder.markers_to_write > 0);
        if !is_busy(self) {
            self.fence(id);
        }
        if is_busy(self) { Err(ConcurrentTransactions) } else { Ok(self.transactional_ids[id].identity()) }
    }

    /// Returns the new epoch.
    pub fn fence(&mut self, id: &str) -> Epoch {
        let first_producer_id = self.next_serial() as i64 * PRODUCER_IDS;
        let new = || Transactional { first_producer_id, ..Transactional::default() };
        let holder = self.transactional_ids.entry(id.to_owned()).or_insert_with(new);
        (holder.epoch, holder.committed) = (holder.epoch + 1, None);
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
        holder.ok_or(ProducerFenced)
    }

    /// It begins one if none is open.
    fn open_transaction(&mut self, epoch: &Epoch) -> Result<&mut Transaction> {
        let holder = self.holder(epoch)?;
        if holder.markers_to_write > 0 {
            return Err(ConcurrentTransactions);
        }
        holder.committed = None;
        Ok(holder.open.get_or_insert_with(|| Transaction { began: runtime::elapsed(), ..Transaction::default() }))
    }

    pub fn add_partition(&mut self, epoch: &Epoch, at: &Partition) -> Result {
        let (producer_id, _) = self.holder(epoch)?.identity();
        let partitions = &mut self.open_transaction(epoch)?.partitions;
        partitions.entry(at.clone()).or_insert_with(|| Rc::new(Fate { producer_id, is_committed: None.into() }));
        Ok(())
    }

    pub fn add_group(&mut self, epoch: &Epoch) -> Result {
        self.open_transaction(epoch).map(|open| open.has_group = true)
    }

    pub fn produce(&mut self, epoch: Option<&Epoch>, at: &Partition, mut record: OwnedRecord) -> Result<i64> {
        let fate = |epoch| {
            self.holder(epoch)?.open.as_ref().and_then(|open| open.partitions.get(at)).cloned().ok_or(InvalidTxnState)
        };
        let fate = epoch.map(fate).transpose()?;
        record.timestamp.get_or_insert_with(runtime::now_ms);
        let sent = take_number(&mut record).unwrap_or_else(|| self.next_serial());
        Ok(self.log(at).map_err(|_| UnknownTopicOrPartition)?.append(record, sent, fate))
    }

    pub fn add_offsets(
        &mut self,
        epoch: &Epoch,
        group: &str,
        ticket: Ticket,
        offsets: &[(Partition, CommittedOffset)],
    ) -> Result {
        self.holder(epoch)?.open.as_ref().filter(|open| open.has_group).ok_or(InvalidTxnState)?;
        self.groups.get_mut(group).and_then(|group| group.check(ticket).ok()).ok_or(IllegalGeneration)?;
        for (partition, offset) in offsets {
            let key = (group.to_owned(), partition.clone());
            if self.open_transaction(epoch)?.offsets.insert(key, offset.clone()).is_none() {
                *self.groups.entry(group.to_owned()).or_default().pending.entry(partition.clone()).or_default() += 1;
            }
        }
        Ok(())
    }

    /// It commits whichever transaction is open under the epoch: the request names none. Returns the identity for the next.
    pub fn commit(&mut self, epoch: &Epoch, is_v2: bool) -> Result<(i64, i16)> {
        let holder = &self.transactional_ids[&epoch.0];
        if holder.committed == Some(epoch.1) {
            return if holder.markers_to_write > 0 { Err(ConcurrentTransactions) } else { Ok(holder.identity()) };
        }
        let holder = self.holder(epoch)?;
        holder.open.as_ref().ok_or(InvalidTxnState)?;
        (holder.epoch, holder.committed) = (holder.epoch + u64::from(is_v2), Some(epoch.1));
        self.write_markers(&epoch.0, true);
        Ok(self.transactional_ids[&epoch.0].identity())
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
