use crate::wire::{Reader, put_bytes};
use crate::{Bytes, Headers, Record};

/// A record that a helper has kept in state.
#[derive(Clone, Debug)]
pub struct Held(pub(crate) Vec<u8>);

impl Held {
    /// The record, as it came.
    pub fn record(&self) -> Record<'_> {
        decode(&self.0)
    }
}

pub fn encode(record: &Record) -> Bytes {
    let mut bytes = Bytes::recycled();
    bytes.0.extend(record.partition.to_le_bytes());
    bytes.0.extend(record.offset.to_le_bytes());
    bytes
        .0
        .extend(record.timestamp.unwrap_or(i64::MIN).to_le_bytes());
    for part in [Some(record.topic.as_bytes()), record.key, record.value] {
        put_bytes(&mut bytes.0, part);
    }
    bytes.0.extend_from_slice(record.headers.encoded);
    bytes
}

pub fn decode(bytes: &[u8]) -> Record<'_> {
    let mut reader = Reader(bytes);
    let (partition, offset, timestamp) = (reader.i32(), reader.i64(), reader.timestamp());
    let (topic, key, value) = (
        reader.text().unwrap_or_default(),
        reader.bytes(),
        reader.bytes(),
    );
    let mut headers = Headers {
        count: 0,
        encoded: reader.0,
    };
    while !reader.0.is_empty() {
        let _name_and_value = (reader.bytes(), reader.bytes());
        headers.count += 1;
    }
    Record {
        topic,
        partition,
        offset,
        timestamp,
        key,
        value,
        headers,
    }
}
