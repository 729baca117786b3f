use crate::wire::{OUTPUT, put_bytes};
use crate::{Headers, helper};

/// A record to emit. Start from [`Record::to_output`](crate::Record::to_output) or
/// [`Output::new`].
///
/// ```
/// # use ichido_sdk::{Emitter, Output, Record};
/// # fn transform(record: &Record, out: &mut Emitter) {
/// out.emit(record.to_output().with_topic("audit"));
/// out.emit(Output::new("1").with_key("seen"));
/// // A tombstone for the input's key.
/// out.emit(Output { value: None, ..record.to_output() });
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "an output goes nowhere until it is emitted"]
pub struct Output<'a> {
    /// One of the deployment's outputs; `None` is the first.
    pub topic: Option<&'a str>,
    /// `None` leaves it to the deployment's partitioner, which by default hashes the key.
    pub partition: Option<i32>,
    /// Milliseconds since the Unix epoch; `None` keeps the input's or the timer's, or takes the
    /// one that a window or a join gives its result.
    pub timestamp: Option<i64>,
    /// Its key.
    pub key: Option<&'a [u8]>,
    /// Its value.
    pub value: Option<&'a [u8]>,
    /// Headers carried over from an input. Add others with [`Emitted::header`].
    pub headers: Headers<'a>,
}

impl<'a> Output<'a> {
    /// An output with this value, a null key and no headers.
    pub fn new(value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self::default().with_value(value)
    }

    /// Sends it to another of the deployment's outputs than the first.
    pub fn with_topic(mut self, topic: &'a str) -> Self {
        self.topic = Some(topic);
        self
    }

    /// Sends it to this partition, whatever its key.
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
    pub fn with_key(mut self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.key = Some(key.as_ref());
        self
    }

    /// Sets its value.
    pub fn with_value(mut self, value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.value = Some(value.as_ref());
        self
    }
}

/// Collects a call's outputs. They are dropped if the call goes on to fail.
#[derive(Debug, Default)]
pub struct Emitter {
    pub(crate) buffer: Vec<u8>,
}

impl Emitter {
    /// Emits a record. Its bytes are copied at once.
    #[inline]
    pub fn emit(&mut self, output: Output) -> Emitted<'_> {
        self.put_up_to_value(&output);
        put_bytes(&mut self.buffer, output.value);
        self.put_headers(output.headers)
    }

    /// Emits `output` with `value`, written as JSON, in place of its own value.
    #[cfg(feature = "serde")]
    pub fn emit_json(
        &mut self,
        output: Output,
        value: &(impl serde::Serialize + ?Sized),
    ) -> crate::Result<Emitted<'_>> {
        let entry_start = self.buffer.len();
        self.put_up_to_value(&output);
        put_bytes(&mut self.buffer, Some(&[]));
        let value_start = self.buffer.len();
        if let Err(why) = serde_json::to_writer(&mut self.buffer, value) {
            self.buffer.truncate(entry_start);
            return Err(why.into());
        }
        let length = (self.buffer.len() - value_start) as i32;
        self.buffer[value_start - 4..value_start].copy_from_slice(&length.to_le_bytes());
        Ok(self.put_headers(output.headers))
    }

    #[inline]
    fn put_up_to_value(&mut self, output: &Output) {
        let buffer = &mut self.buffer;
        let timestamp = output.timestamp.unwrap_or_else(helper::stamp);
        buffer.push(OUTPUT);
        put_bytes(buffer, output.topic.map(str::as_bytes));
        buffer.extend_from_slice(&output.partition.unwrap_or(i32::MIN).to_le_bytes());
        buffer.extend_from_slice(&timestamp.to_le_bytes());
        put_bytes(buffer, output.key);
    }

    #[inline]
    fn put_headers(&mut self, headers: Headers) -> Emitted<'_> {
        let count_at = self.buffer.len();
        self.buffer.extend_from_slice(&headers.count.to_le_bytes());
        if !headers.is_empty() {
            self.buffer.extend_from_slice(headers.encoded);
        }
        Emitted {
            buffer: &mut self.buffer,
            count_at,
            count: headers.count,
        }
    }
}

/// The record just emitted, which can still take more headers.
///
/// ```
/// # use ichido_sdk::{Emitter, Record};
/// # fn transform(record: &Record, out: &mut Emitter) {
/// out.emit(record.to_output()).header("checked-by", "fraud-v2");
/// # }
/// ```
#[derive(Debug)]
pub struct Emitted<'a> {
    buffer: &'a mut Vec<u8>,
    count_at: usize,
    count: u32,
}

impl Emitted<'_> {
    /// Appends a header.
    pub fn header(&mut self, name: &str, value: impl AsRef<[u8]>) -> &mut Self {
        self.nullable_header(name, Some(value.as_ref()))
    }

    /// Appends a header whose value may be null.
    pub fn nullable_header(&mut self, name: &str, value: Option<&[u8]>) -> &mut Self {
        put_bytes(self.buffer, Some(name.as_bytes()));
        put_bytes(self.buffer, value);
        self.count += 1;
        self.buffer[self.count_at..][..4].copy_from_slice(&self.count.to_le_bytes());
        self
    }
}
