//! Reads committed records from partitions that the caller names.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::CStr;
use std::ops::{ControlFlow, Range};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::client::{Client, Owned, c_string, millis, slice, text};
use super::{Cause, Error, Partition, Result, Settings};
use crate::bell::Bell;
use crate::record::{Header, Record};

pub(super) const MAX_RESPONSE_BYTES: usize = 256 << 20;
const MAX_POLLED: usize = 1024;
const PREFETCH_RECORDS: usize = 8;
const SCAN_SILENCE: Duration = Duration::from_secs(15);

type Message = Owned<sys::rd_kafka_message_t>;

pub struct Reader {
    /// Taken from librdkafka. The first `lent` of them are in the caller's hands.
    polled: VecDeque<Message>,
    lent: usize,
    /// Where each would go on from, after the messages that the caller has finished with.
    started: BTreeMap<Partition, i64>,
    topics: BTreeMap<String, Owned<sys::rd_kafka_topic_t>>,
    queue: Owned<sys::rd_kafka_queue_t>,
    client: Client,
}

pub enum Event<'a> {
    /// Consecutive records of one partition; never none.
    Records(Vec<Record<'a>>),
    /// Everything committed before this offset has been delivered. It passes transaction markers
    /// and aborted records, which the last record's offset does not.
    End(i64),
    /// The log does not hold the offset asked for. The partition has stopped.
    OutOfRange,
    /// librdkafka goes on past a batch that it cannot decode, so whoever gets this must start the
    /// partition again rather than read on.
    Failed(Error),
}

pub struct Fetched<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub event: Event<'a>,
}

// SAFETY, for the blocks below: the handle outlives the topics, the queue and the messages, and a
// message lives as long as it is in `polled`.
impl Reader {
    /// For following partitions.
    pub fn new(settings: &Settings) -> Result<Self> {
        // A partition that is started waits for the fetch in flight, so this is a trade between
        // that delay and the cost of idling.
        Self::with_fetch_wait(settings, "500")
    }

    /// For reading up to a known end, which shows only when a fetch comes back empty.
    pub fn for_scans(settings: &Settings) -> Result<Self> {
        Self::with_fetch_wait(settings, "20")
    }

    fn with_fetch_wait(settings: &Settings, wait_ms: &str) -> Result<Self> {
        let tuning = [
            ("fetch.wait.max.ms", wait_ms),
            ("fetch.queue.backoff.ms", "5"),
            ("queued.min.messages", "20000"),
            ("queued.max.messages.kbytes", "16384"),
            ("fetch.max.bytes", "2097152"),
            ("receive.message.max.bytes", &MAX_RESPONSE_BYTES.to_string()),
        ];
        let fixed = [
            // For `partition_moved`. It adds to what the user has asked for.
            ("debug", "broker"),
            ("check.crcs", "true"),
            ("isolation.level", "read_committed"),
            ("enable.partition.eof", "true"),
            ("enable.auto.offset.store", "false"),
            // Any other value would skip or replay in silence.
            ("auto.offset.reset", "error"),
        ];
        let client = Client::new(sys::rd_kafka_type_t::RD_KAFKA_CONSUMER, settings.conf(&tuning, &fixed)?)?;
        Ok(Self {
            polled: VecDeque::new(),
            lent: 0,
            started: BTreeMap::new(),
            topics: BTreeMap::new(),
            queue: client.new_queue(),
            client,
        })
    }

    /// Rings when an event comes after `next` has found none.
    pub fn ringing(self, bell: &Arc<Bell>) -> Self {
        self.client.ring_for(&self.queue, bell);
        self
    }

    /// `None` is the earliest offset. Later polls hold nothing from an earlier start.
    pub fn start(&mut self, partition: &Partition, offset: Option<i64>) -> Result<()> {
        self.stop(partition);
        if !self.topics.contains_key(&partition.topic) {
            self.topics.insert(partition.topic.clone(), self.client.topic(&partition.topic)?);
        }
        let topic = self.topics[&partition.topic].pointer;
        let offset = offset.unwrap_or(sys::RD_KAFKA_OFFSET_BEGINNING.into());
        if unsafe { sys::rd_kafka_consume_start_queue(topic, partition.number, offset, self.queue.pointer) } != 0 {
            return Err(Error::from_code(unsafe { sys::rd_kafka_last_error() }, &format!("reading {partition}")));
        }
        self.started.insert(partition.clone(), offset);
        Ok(())
    }

    pub fn stop(&mut self, partition: &Partition) {
        if self.started.remove(partition).is_some() {
            self.drop_lent();
            let topic = self.topics[&partition.topic].pointer;
            self.polled.retain(|message| (fields(message).rkt, fields(message).partition) != (topic, partition.number));
            unsafe { sys::rd_kafka_consume_stop(topic, partition.number) };
        }
    }

    pub fn stop_all(&mut self) {
        for partition in self.started.clone().into_keys() {
            self.stop(&partition);
        }
    }

    /// Waits up to `wait` for the next event, which holds at most `max_records`.
    pub fn next(&mut self, wait: Duration, max_records: usize) -> Option<Fetched<'_>> {
        self.drop_lent();
        while self.polled.is_empty() {
            self.poll(wait);
            // After the poll, or what follows a move could slip in behind the check.
            if !self.client.signals().partition_moved.swap(false, SeqCst) {
                break;
            }
            if let Err((partition, error)) = self.fetch_again() {
                let (topic, _) = self.topics.get_key_value(&partition.topic)?;
                return Some(Fetched { topic, partition: partition.number, event: Event::Failed(error) });
            }
        }
        let first = fields(self.polled.front()?);
        let topic = topic_of(first);
        self.lent = 1;
        let event = match first.err {
            Code::RD_KAFKA_RESP_ERR_NO_ERROR => {
                let kind = |message: &sys::rd_kafka_message_t| (message.rkt, message.partition, message.err);
                let run = self
                    .polled
                    .iter()
                    .take(max_records.max(1))
                    .take_while(|message| kind(fields(message)) == kind(first));
                let mut records = Vec::with_capacity(max_records.min(self.polled.len()));
                let mut ahead = self.polled.iter().skip(PREFETCH_RECORDS);
                let run = run.inspect(|_| ahead.next().into_iter().for_each(prefetch));
                let read = run.map(record).try_for_each(|record| record.map(|record| records.push(record)));
                self.lent = records.len().max(1);
                match read {
                    Err(error) if records.is_empty() => Event::Failed(error),
                    _ => Event::Records(records),
                }
            }
            Code::RD_KAFKA_RESP_ERR__PARTITION_EOF => Event::End(first.offset),
            Code::RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET
            | Code::RD_KAFKA_RESP_ERR__LOG_TRUNCATION
            | Code::RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE => Event::OutOfRange,
            code => {
                let doing = format!("reading {topic} partition {}", first.partition);
                Event::Failed(Error::with_detail(code, &doing, &unsafe { text(sys::rd_kafka_message_errstr(first)) }))
            }
        };
        Some(Fetched { topic, partition: first.partition, event })
    }

    /// Has `next` deliver again all but the first `used` records of the last event.
    pub fn keep_after(&mut self, used: usize) {
        self.lent = self.lent.min(used);
    }

    fn drop_lent(&mut self) {
        if let Some(last) = self.polled.range(..self.lent).next_back().map(fields)
            && let Some(next) = self.started.get_mut(&Partition::new(topic_of(last), last.partition))
        {
            match last.err {
                Code::RD_KAFKA_RESP_ERR_NO_ERROR => *next = last.offset + 1,
                Code::RD_KAFKA_RESP_ERR__PARTITION_EOF => *next = last.offset,
                _ => {}
            }
        }
        self.polled.drain(..std::mem::take(&mut self.lent));
    }

    /// Discards all that is not yet delivered, and the replies on their way. Should a partition
    /// return to its broker, librdkafka would accept an old reply though it has read on meanwhile. It
    /// would skip an abort marker as seen, and drop that producer's committed records as aborted.
    fn fetch_again(&mut self) -> Result<(), (Partition, Error)> {
        tracing::debug!("fetching again, since a partition has moved");
        let started = self.started.clone();
        self.stop_all();
        started.into_iter().try_for_each(|(at, next)| self.start(&at, Some(next)).map_err(|error| (at, error)))
    }

    fn poll(&mut self, wait: Duration) {
        self.client.serve(Duration::ZERO);
        let mut messages = [null_mut(); MAX_POLLED];
        unsafe {
            // The batch call would wait until it is full.
            messages[0] = sys::rd_kafka_consume_queue(self.queue.pointer, millis(wait));
            if !messages[0].is_null() {
                let more = sys::rd_kafka_consume_batch_queue(
                    self.queue.pointer,
                    0,
                    messages[1..].as_mut_ptr(),
                    MAX_POLLED - 1,
                );
                let messages = &messages[..1 + more.max(0) as usize];
                let messages = messages.iter().map(|&message| Owned::new(message, sys::rd_kafka_message_destroy));
                // librdkafka asks again for a batch that did not unpack, so a damaged one is reported all the same.
                let cut_fetches = &self.client.signals().cut_fetches;
                self.polled.extend(messages.filter(|message| {
                    fields(message).err != Code::RD_KAFKA_RESP_ERR__BAD_COMPRESSION
                        || cut_fetches.fetch_update(SeqCst, SeqCst, |cuts| cuts.checked_sub(1)).is_err()
                }));
            }
        }
    }

    /// The high watermark as of the last fetch. It asks the broker nothing.
    pub fn known_end(&self, partition: &Partition) -> Option<i64> {
        let topic = c_string(&partition.topic).ok()?;
        let (mut low, mut high) = (-1, -1);
        unsafe {
            sys::rd_kafka_get_watermark_offsets(
                self.client.handle,
                topic.as_ptr(),
                partition.number,
                &mut low,
                &mut high,
            )
        };
        (high >= 0).then_some(high)
    }

    /// Shows `visit` the committed records in each range, until it breaks for that partition.
    pub fn scan(
        &mut self,
        ranges: impl IntoIterator<Item = (Partition, Range<i64>)>,
        mut visit: impl FnMut(&Partition, &Record) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut ends = BTreeMap::new();
        for (partition, range) in ranges.into_iter().filter(|(_, range)| !range.is_empty()) {
            self.start(&partition, Some(range.start))?;
            ends.insert(partition, range.end);
        }
        let mut heard = Instant::now();
        while !ends.is_empty() {
            if heard.elapsed() > SCAN_SILENCE {
                return Err(self.client.explain(Error::unavailable("reading records: Kafka did not answer")));
            }
            if let Some(Fetched { topic, partition, event }) = self.next(Duration::from_millis(100), MAX_POLLED) {
                let partition = Partition::new(topic, partition);
                let Some(&end) = ends.get(&partition) else {
                    continue;
                };
                let finished = match event {
                    Event::Records(records) => records.iter().any(|record| {
                        record.offset >= end || visit(&partition, record).is_break() || record.offset + 1 == end
                    }),
                    Event::End(offset) => offset >= end,
                    Event::OutOfRange => {
                        return Err(Error::new(
                            Cause::Missing,
                            format!("{partition} no longer holds the offset asked for"),
                        ));
                    }
                    Event::Failed(error) => return Err(error),
                };
                heard = Instant::now();
                if finished {
                    self.stop(&partition);
                    ends.remove(&partition);
                }
            }
        }
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.stop_all();
    }
}

fn fields(message: &Message) -> &sys::rd_kafka_message_t {
    // SAFETY: only messages that are not null are kept.
    unsafe { &*message.pointer }
}

fn topic_of(message: &sys::rd_kafka_message_t) -> &str {
    if message.rkt.is_null() {
        return "";
    }
    // SAFETY: a message keeps its topic alive.
    unsafe { CStr::from_ptr(sys::rd_kafka_topic_name(message.rkt)) }.to_str().unwrap_or("")
}

/// Another thread decompressed the record long enough ago for it to have left the nearer caches.
fn prefetch(message: &Message) {
    const CACHE_LINE: usize = 64;
    let (start, len) = (fields(message).payload.cast::<i8>(), fields(message).len);

    for line in (0..len.min(1024) + CACHE_LINE).step_by(CACHE_LINE) {
        let _address = start.wrapping_add(line);
        // SAFETY: it is only a hint, and may name any address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch(_address, std::arch::x86_64::_MM_HINT_T0);
        }
    }
}

fn record(message: &Message) -> Result<Record<'_>> {
    let message = message.pointer;
    // SAFETY: all that a message points to lives as long as it does.
    unsafe {
        let mut headers = Vec::new();
        let mut list = null_mut();
        match sys::rd_kafka_message_headers(message, &mut list) {
            Code::RD_KAFKA_RESP_ERR__NOENT => {}
            Code::RD_KAFKA_RESP_ERR_NO_ERROR => {
                for index in 0..sys::rd_kafka_header_cnt(list) {
                    let (mut name, mut value, mut len) = (null(), null(), 0);
                    sys::rd_kafka_header_get_all(list, index, &mut name, &mut value, &mut len);
                    headers
                        .push(Header { name: CStr::from_ptr(name).to_string_lossy(), value: slice(value.cast(), len) });
                }
            }
            code => {
                return Err(Error::from_code(code, &format!("reading the headers at offset {}", (*message).offset)));
            }
        }
        let timestamp = sys::rd_kafka_message_timestamp(message, null_mut());
        let message = &*message;
        Ok(Record {
            offset: message.offset,
            timestamp: (timestamp != -1).then_some(timestamp),
            key: slice(message.key.cast(), message.key_len),
            value: slice(message.payload.cast(), message.len),
            headers,
        })
    }
}
