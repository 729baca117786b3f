use crate::Headers;
use crate::wire::{DONE, FAILED, Reader, put_bytes};

/// A record that owns its bytes: an input to a [`Harness`](super::Harness), or an output of one.
///
/// In an output, `None` for the topic, partition or timestamp means that the transform left it to
/// the host. In an input, the topic defaults to `input` and the partition to 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct TestRecord {
    pub topic: Option<String>,
    pub partition: Option<i32>,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl TestRecord {
    /// A record with this value. [`TestRecord::default`] has a null one.
    pub fn new(value: impl AsRef<[u8]>) -> Self {
        Self {
            value: Some(value.as_ref().into()),
            ..Self::default()
        }
    }

    /// Sets its topic.
    pub fn with_topic(mut self, topic: &str) -> Self {
        self.topic = Some(topic.into());
        self
    }

    /// Sets its partition.
    pub fn with_partition(mut self, partition: i32) -> Self {
        self.partition = Some(partition);
        self
    }

    /// Sets its timestamp.
    pub fn with_timestamp(mut self, timestamp: i64) -> Self {
        self.timestamp = Some(timestamp);
        self
    }

    /// Sets its key.
    pub fn with_key(mut self, key: impl AsRef<[u8]>) -> Self {
        self.key = Some(key.as_ref().into());
        self
    }

    /// Appends a header.
    pub fn with_header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.headers
            .push((name.into(), Some(value.as_ref().into())));
        self
    }

    /// The value as text. Panics if it is null or not UTF-8.
    #[track_caller]
    pub fn text(&self) -> &str {
        let value = self.value.as_deref().expect("the value is null");
        std::str::from_utf8(value).expect("the value is not UTF-8")
    }

    pub(super) fn input_topic(&self) -> &str {
        self.topic.as_deref().unwrap_or("input")
    }

    /// A batch of just this record, as the host would lay it out.
    pub(super) fn to_batch(&self, offset: i64) -> Vec<u8> {
        let (flags, count, partition) = (0, 1, self.partition.unwrap_or(0));
        let mut batch = [flags, count, partition].map(i32::to_le_bytes).concat();
        put_bytes(&mut batch, Some(self.input_topic().as_bytes()));
        batch.extend(offset.to_le_bytes());
        batch.extend(self.timestamp.unwrap_or(i64::MIN).to_le_bytes());
        put_bytes(&mut batch, self.key.as_deref());
        put_bytes(&mut batch, self.value.as_deref());
        batch.extend((self.headers.len() as u32).to_le_bytes());
        for (name, value) in &self.headers {
            put_bytes(&mut batch, Some(name.as_bytes()));
            put_bytes(&mut batch, value.as_deref());
        }
        batch
    }

    pub(super) fn from_result(result: &[u8]) -> super::Outcome {
        let mut reader = Reader(result);
        let mut outputs = Vec::new();
        loop {
            match reader.array() {
                [DONE] => return Ok(outputs),
                [FAILED] => return Err(reader.text().unwrap_or_default().into()),
                _ => outputs.push(Self {
                    topic: reader.text().map(String::from),
                    partition: Some(reader.i32()).filter(|&partition| partition != i32::MIN),
                    timestamp: reader.timestamp(),
                    key: reader.bytes().map(Vec::from),
                    value: reader.bytes().map(Vec::from),
                    headers: (Headers::read(&mut reader).iter())
                        .map(|header| (header.name.into(), header.value.map(Vec::from)))
                        .collect(),
                }),
            }
        }
    }
}
