//! Writes users' records to their topics, a request to a transaction.

use std::sync::Arc;

use super::catalog_log::{WriteError, WriteRequest};
use super::journal::Journal;
use super::link::Link;
use super::topics;
use crate::kafka::{self, Position, ProducerOptions};
use crate::model::{Record, Refusal, envelope};
use crate::pipeline::OutputTopic;
use crate::runtime::{LongMutex, now_ms};

const RECEIPT_LIFE_MS: i64 = 3_600_000;

pub struct UserRecords {
    link: Arc<Link>,
    receipts: Journal,
    /// Requests with no id of their own share this transactional id, so they take turns.
    shared_id: LongMutex<String>,
}

impl UserRecords {
    pub(super) fn new(link: &Arc<Link>, host: &str) -> Self {
        Self {
            link: link.clone(),
            receipts: Journal::new(link, topics::RECEIPTS),
            shared_id: LongMutex::new(link.namespace.api_transactional_id(host)),
        }
    }

    /// A repeatable request commits a receipt with its records, and is not written if it finds one.
    pub fn produce(
        &self,
        request: &WriteRequest,
        topic: &OutputTopic,
        records: &[(i32, Record)],
    ) -> Result<(), WriteError> {
        let turn = (!request.repeatable).then(|| self.shared_id.lock());
        let id = turn.as_deref().cloned().unwrap_or_else(|| self.link.namespace.api_transactional_id(&request.id));
        // This fences an earlier try, so its receipt is by now either there or never will be.
        let options = ProducerOptions {
            transactional_id: Some(&id),
            smallest_limit: topic.max_bytes,
            compress_hard: records.iter().any(|(_, record)| record.size_on_wire() > topic.max_bytes),
        };
        let mut producer = self.link.kafka.producer(&options)?;
        if request.repeatable
            && let Some(fingerprint) = self.receipt(&request.id)?
        {
            return if fingerprint == request.fingerprint { Ok(()) } else { Err(Refusal::KeyReused.into()) };
        }
        let (destination, receipts) = (producer.topic(&topic.name), producer.topic(&self.receipts.partition.topic));
        producer.begin()?;
        let sent = records
            .iter()
            .try_for_each(|(partition, record)| producer.send(destination, *partition, record))
            .and_then(|()| {
                if request.repeatable {
                    producer.send(
                        receipts,
                        0,
                        &Record::keyed(request.id.as_bytes(), Some(&envelope::encode(&request.fingerprint))),
                    )?;
                }
                producer.flush()
            });
        if let Err(error) = sent {
            // Ends the transaction, which would hold up the topic's readers.
            drop(producer);
            let _ = self.link.kafka.fence(&id);
            return Err(error.into());
        }
        Ok(producer.commit()?)
    }

    fn receipt(&self, request: &str) -> kafka::Result<Option<String>> {
        let partition = &self.receipts.partition;
        // A broker that has missed a change of leader would list too low an end, and hide the
        // receipt. It cannot acknowledge a write.
        let end = self.receipts.append([Record::default()])?.end;
        // Before the search by time, which sees nothing past the stable end as it is then.
        let stable_end = self.receipts.offset(Position::StableEnd)?;
        let recent = self
            .link
            .admin
            .offsets(std::slice::from_ref(partition), Position::Time(now_ms() - RECEIPT_LIFE_MS))?
            .remove(partition);
        let mut found = None;
        self.receipts.scan(recent.unwrap_or(stable_end)..end, |record| {
            if record.key == Some(request.as_bytes()) {
                found = envelope::decode(record);
            }
        })?;
        Ok(found)
    }
}
