use crate::helper::sortable;
use crate::wire::{Reader, put_bytes};
use crate::{Headers, Record};

/// A record that a helper has kept in state.
#[derive(Clone, Debug)]
pub struct Held {
    pub(crate) bytes: Vec<u8>,
}

impl Held {
    pub(crate) fn new(record: &Record, timestamp: i64) -> Self {
        // The first byte is the mark.
        let mut bytes = vec![0];
        put_bytes(&mut bytes, Some(record.topic.as_bytes()));
        bytes.extend(record.partition.to_le_bytes());
        bytes.extend(record.offset.to_le_bytes());
        bytes.extend(timestamp.to_le_bytes());
        put_bytes(&mut bytes, record.key);
        put_bytes(&mut bytes, record.value);
        bytes.extend(record.headers.count.to_le_bytes());
        bytes.extend_from_slice(record.headers.encoded);
        Self { bytes }
    }

    /// Ends a state key, so that records of one time have a key each, in order of offset.
    pub(crate) fn key(start: &[u8], record: &Record) -> Vec<u8> {
        [start, &sortable(record.offset), record.topic.as_bytes()].concat()
    }

    /// Removes a record from state, and returns it.
    pub(crate) fn take(key: &[u8]) -> Option<Self> {
        let bytes = crate::state::get(key)?.to_vec();
        crate::state::delete(key);
        Some(Self { bytes })
    }

    /// A join marks the records that have found a partner.
    pub(crate) fn mark(&mut self) {
        self.bytes[0] = 1;
    }

    pub(crate) fn is_marked(&self) -> bool {
        self.bytes[0] == 1
    }

    /// The record, as it came.
    pub fn record(&self) -> Record<'_> {
        let mut reader = Reader(&self.bytes[1..]);
        Record {
            topic: reader.text().unwrap_or_default(),
            partition: reader.i32(),
            offset: reader.i64(),
            timestamp: reader.timestamp(),
            key: reader.bytes(),
            value: reader.bytes(),
            headers: Headers::read(&mut reader),
        }
    }
}
