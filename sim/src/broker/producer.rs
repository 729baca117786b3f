//! The producer.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::group::Ticket;
use super::network::{deliver_late, request};
use super::transactions::Epoch;
use super::whole::{BROKER, Broker};
use crate::kafka::{Generation, Producer, Result, TopicHandle};
use crate::model::{CommittedOffset, OwnedRecord, Partition, Record};
use crate::{faults, runtime};

#[derive(Default)]
pub struct ModelProducer {
    epoch: Option<Epoch>,
    topics: Vec<String>,
    /// With whether each is tracked.
    queued: Vec<(Partition, OwnedRecord, bool)>,
    tracked: BTreeMap<i32, Range<i64>>,
    failure: Option<crate::kafka::Error>,
    has_stray_request: bool,
}

impl ModelProducer {
    pub fn new(transactional_id: Option<&str>) -> Result<Self> {
        let fence = |id: String| request(1.0, move |broker| Ok(broker.fence(&id)));
        let producer = Self { epoch: transactional_id.map(str::to_owned).map(fence).transpose()?, ..Self::default() };
        producer.await_markers();
        Ok(producer)
    }

    /// The client retries for as long as the coordinator is completing the last transaction.
    fn await_markers(&self) {
        let is_busy = |(id, _): &Epoch| BROKER.with_borrow(|broker| broker.transactional_ids[id].markers_to_write > 0);
        while self.epoch.as_ref().is_some_and(is_busy) {
            runtime::sleep(Duration::from_millis(20));
        }
    }

    fn queue(&mut self, topic: TopicHandle, partition: i32, record: &Record, is_tracked: bool) -> Result<()> {
        let at = Partition::new(&self.topics[topic.0], partition);
        self.queued.push((at.clone(), OwnedRecord::new(&at.topic, partition, record), is_tracked));
        if self.epoch.is_some() && fastrand::u8(..10) == 0 {
            self.failure = self.deliver().err();
        }
        Ok(())
    }

    fn deliver(&mut self) -> Result<()> {
        self.check_deliveries()?;
        let (epoch, batch) = (self.epoch.clone(), std::mem::take(&mut self.queued));
        if batch.is_empty() {
            return Ok(());
        }
        let (per_record, until) = faults::connection(runtime::current_host()).quota;
        if runtime::elapsed() < until {
            runtime::sleep(per_record * batch.len() as u32);
        }
        self.await_markers();
        let is_doubled = epoch.is_none() && faults::strikes(0.2);
        if is_doubled {
            faults::count("an append outside a transaction is written twice");
        }
        let stored = request(1.0, move |broker| {
            let mut stored = Vec::new();
            for _ in 0..=u8::from(is_doubled) {
                stored.clear();
                for (at, record, is_tracked) in &batch {
                    let offset = broker.produce(epoch.as_ref(), at, record.clone())?;
                    stored.extend(is_tracked.then_some((at.number, offset)));
                }
            }
            Ok(stored)
        })?;
        for (partition, offset) in stored {
            self.tracked.entry(partition).or_insert(offset..offset).end = offset + 1;
        }
        Ok(())
    }

    /// librdkafka retries these out of sight, and the first copy may still arrive.
    fn transaction_request(
        &mut self,
        handle: impl Fn(&mut Broker, &Epoch) -> Result<()> + Clone + 'static,
    ) -> Result<()> {
        let epoch = self.epoch.clone().expect("only a transactional producer has transactions");
        let handle = move |broker: &mut Broker| handle(broker, &epoch);
        self.await_markers();
        if faults::strikes(0.5) {
            faults::count("a transaction request is retried, and its first copy arrives later");
            self.has_stray_request = true;
            deliver_late(faults::some_time(10, 2000), handle.clone());
        }
        request(1.0, handle)
    }
}

impl Producer for ModelProducer {
    fn topic(&mut self, name: &str) -> Result<TopicHandle> {
        if !self.topics.iter().any(|known| known == name) {
            self.topics.push(name.to_owned());
        }
        Ok(TopicHandle(self.topics.iter().take_while(|known| *known != name).count()))
    }

    fn limit_unacknowledged(&mut self, _: usize) {}

    fn send(&mut self, topic: TopicHandle, partition: i32, record: &Record) -> Result<()> {
        self.queue(topic, partition, record, false)
    }

    fn send_tracked(&mut self, topic: TopicHandle, partition: i32, record: &Record) -> Result<()> {
        self.queue(topic, partition, record, true)
    }

    fn check_deliveries(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn flush(&mut self) -> Result<BTreeMap<i32, Range<i64>>> {
        self.deliver().map(|()| std::mem::take(&mut self.tracked))
    }

    /// The model's quota only delays, as a broker's does before it has answered.
    fn take_throttle(&mut self) -> std::time::Duration {
        std::time::Duration::ZERO
    }

    fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    fn send_offsets(&mut self, offsets: &[(Partition, CommittedOffset)], generation: &Generation) -> Result<()> {
        let (offsets, ticket) =
            (offsets.to_vec(), *generation.0.downcast_ref::<Ticket>().expect("the model gave it out"));
        self.transaction_request(move |broker, epoch| broker.add_offsets(epoch, ticket, &offsets))
    }

    fn commit(&mut self) -> Result<()> {
        self.deliver()?;
        self.transaction_request(Broker::commit)
    }

    fn has_stray_request(&self) -> bool {
        self.has_stray_request
    }
}
