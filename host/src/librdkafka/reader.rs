//! Sorts librdkafka's one queue into one for each partition.
//!
//! While the caller keeps up, records are taken as they are needed, and librdkafka's own limit holds
//! every partition back alike. Once something has waited there too long, all of it is taken, and
//! the partitions with more than their share are parked: they fetch nothing until that is used.
//! A queue of librdkafka's for each partition would have no bound in all, and would leave a busy
//! partition waiting behind its idle neighbours' long polls.

use std::collections::{HashMap, VecDeque};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::client::Client;
use super::decompression::MAX_RESPONSE_BYTES;
use super::error::error_of;
use super::ffi::Owned;
use super::message::Message;
use super::settings::Settings;
use crate::kafka::{Event, Reader, Reading, Result, Stream};
use crate::model::Partition;
use crate::runtime::Wakeup;

const POLL_RECORDS: usize = 1024;
const POLL_BYTES: usize = 4 << 20;
const PREFETCH_RECORDS: usize = 8;
const LONGEST_WAIT_IN_QUEUE: Duration = Duration::from_millis(250);
/// Shared among the partitions that have records queued. Past twice this, records are dropped, to be fetched again.
const SHARED_RECORDS: usize = 100_000;
const SHARED_BYTES: usize = 32 << 20;
/// A message keeps the whole response that it came in, so a few bytes that wait may hold megabytes.
const TRICKLE_BYTES: usize = 64 * 1024;
const MAX_TRICKLES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Fetching {
    Stopped,
    Running,
    Parked,
}

struct Queue {
    messages: VecDeque<Message>,
    bytes: usize,
    /// How often a little has been added since it was last empty.
    trickles: usize,
    /// Where a fetch would go on from, after `messages`.
    next_offset: i64,
    fetching: Fetching,
    partition: Partition,
    topic: Owned<sys::rd_kafka_topic_t>,
}

// SAFETY, for the blocks below: the handle outlives the topics, the queue and the messages.
impl Queue {
    fn holds_more_than(&self, shares: usize, among: usize) -> bool {
        let records = self.messages.len();
        records > 1 && (records * among > shares * SHARED_RECORDS || self.bytes * among > shares * SHARED_BYTES)
    }

    fn is_full(&self, among: usize) -> bool {
        self.holds_more_than(1, among) || self.trickles > MAX_TRICKLES
    }

    fn fetch(&mut self, into: &Owned<sys::rd_kafka_queue_t>) -> Result<()> {
        let (topic, number) = (self.topic.pointer, self.partition.number);
        if unsafe { sys::rd_kafka_consume_start_queue(topic, number, self.next_offset, into.pointer) } != 0 {
            return Err(error_of(unsafe { sys::rd_kafka_last_error() }, &format!("reading {}", self.partition)));
        }
        self.fetching = Fetching::Running;
        Ok(())
    }

    /// librdkafka discards what it still holds of the partition, and the replies on their way.
    fn stop_fetching(&mut self, state: Fetching) {
        if std::mem::replace(&mut self.fetching, state) == Fetching::Running {
            unsafe { sys::rd_kafka_consume_stop(self.topic.pointer, self.partition.number) };
        }
    }

    fn park(&mut self, among: usize, must_shrink: bool) {
        self.stop_fetching(Fetching::Parked);
        while must_shrink
            && self.holds_more_than(2, among)
            && let Some(dropped) = self.messages.pop_back()
        {
            self.bytes -= dropped.size();
        }
        // After an error there is nothing to go on from, and the caller will stop the partition.
        match self.messages.back().and_then(Message::next_offset) {
            Some(offset) => self.next_offset = offset,
            None => self.fetching = Fetching::Stopped,
        }
    }
}

/// Records and bytes.
fn totals<'a>(queues: impl Iterator<Item = &'a Queue>) -> (usize, usize) {
    queues.fold((0, 0), |(records, bytes), queue| (records + queue.messages.len(), bytes + queue.bytes))
}

pub struct ReaderClient {
    queues: Vec<Queue>,
    /// By topic handle and partition number.
    streams: HashMap<(usize, i32), Stream>,
    /// When librdkafka's queue was last measured, and how much of it then is still there.
    oldest: (Instant, usize),
    fetched: Owned<sys::rd_kafka_queue_t>,
    client: Client,
}

impl ReaderClient {
    pub fn new(settings: &Settings, reading: Reading, wakeup: &Arc<Wakeup>) -> Result<Self> {
        // A partition that is started waits for the fetch in flight, so this is a trade between
        // that delay and the cost of idling.
        let wait_ms = match reading {
            Reading::Following => "500",
            Reading::Promptly => "20",
        };
        let tuning = [
            ("fetch.wait.max.ms", wait_ms),
            ("fetch.queue.backoff.ms", "5"),
            ("queued.min.messages", "10000"),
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
        let fetched = client.new_queue();
        client.wake_for(&fetched, wakeup);
        Ok(Self { queues: Vec::new(), streams: HashMap::new(), oldest: (Instant::now(), 0), fetched, client })
    }

    fn waiting(&self) -> usize {
        unsafe { sys::rd_kafka_queue_length(self.fetched.pointer) }
    }

    /// Returns whether librdkafka had anything.
    fn take_some(&mut self) -> Result<bool> {
        let mut pointers = [null_mut(); POLL_RECORDS];
        let count = unsafe {
            pointers[0] = sys::rd_kafka_consume_queue(self.fetched.pointer, 0);
            let rest = pointers[1..].as_mut_ptr();
            match pointers[0].is_null() {
                true => 0,
                false => {
                    1 + sys::rd_kafka_consume_batch_queue(self.fetched.pointer, 0, rest, POLL_RECORDS - 1).max(0)
                        as usize
                }
            }
        };
        let messages: Vec<_> = pointers[..count].iter().map(|&pointer| unsafe { Message::new(pointer) }).collect();
        self.oldest.1 = if count == 0 { 0 } else { self.oldest.1.saturating_sub(count) };
        // After they are taken, or what follows a move could slip in behind the check.
        if self.client.signals().partition_moved.swap(false, SeqCst) {
            self.fetch_again()?;
            return Ok(true);
        }
        let (mut last, mut grown) = (None, Vec::<(usize, usize)>::new());
        for message in messages {
            let key = (message.fields().rkt.addr(), message.fields().partition);
            if !message.is_record() {
                // librdkafka asks again for a batch that did not unpack, so a damaged one is reported all the same.
                let cuts = &self.client.signals().cut_fetches;
                if message.fields().err == Code::RD_KAFKA_RESP_ERR__BAD_COMPRESSION
                    && cuts.fetch_update(SeqCst, SeqCst, |cuts| cuts.checked_sub(1)).is_ok()
                {
                    continue;
                }
                message.notice()?;
            }
            last = last.filter(|(known, _)| *known == key).or_else(|| Some((key, *self.streams.get(&key)?)));
            if let Some((_, Stream(index))) = last {
                let queue = &mut self.queues[index];
                if grown.last().is_none_or(|(known, _)| *known != index) {
                    grown.push((index, queue.bytes));
                }
                queue.next_offset = message.next_offset().unwrap_or(queue.next_offset);
                queue.bytes += message.size();
                queue.messages.push_back(message);
            }
        }
        for (index, before) in grown {
            let queue = &mut self.queues[index];
            queue.trickles += usize::from(before > 0 && queue.bytes - before < TRICKLE_BYTES);
            if queue.trickles > MAX_TRICKLES && queue.fetching == Fetching::Running {
                queue.park(1, false);
            }
        }
        Ok(count > 0)
    }

    /// Discards all that is not yet queued here, and the replies on their way. Should a partition
    /// return to its broker, librdkafka would accept an old reply though it has read on meanwhile. It
    /// would skip an abort marker as seen, and drop that producer's committed records as aborted.
    fn fetch_again(&mut self) -> Result<()> {
        tracing::debug!("fetching again, since a partition has moved");
        let mut running: Vec<_> = self.queues.iter_mut().filter(|queue| queue.fetching == Fetching::Running).collect();
        running.iter_mut().for_each(|queue| queue.stop_fetching(Fetching::Stopped));
        running.into_iter().try_for_each(|queue| queue.fetch(&self.fetched))
    }

    fn sharers(&self) -> usize {
        self.queues.iter().filter(|queue| !queue.messages.is_empty()).count()
    }

    fn take_all(&mut self) -> Result<()> {
        // Measured first, since fetches go on meanwhile.
        self.oldest.1 = self.waiting();
        while self.take_some()? && self.oldest.1 > 0 {}
        let among = self.sharers();
        let (records, bytes) = totals(self.queues.iter());
        for queue in self.queues.iter_mut().filter(|queue| queue.fetching != Fetching::Stopped) {
            if queue.is_full(among) {
                queue.park(among, records > 2 * SHARED_RECORDS || bytes > 2 * SHARED_BYTES);
            }
        }
        Ok(())
    }
}

impl Reader for ReaderClient {
    fn start(&mut self, partition: &Partition, offset: i64) -> Result<Stream> {
        let topic = self.client.topic(&partition.topic)?;
        let stream = *self.streams.entry((topic.pointer.addr(), partition.number)).or_insert(Stream(self.queues.len()));
        if stream.0 == self.queues.len() {
            let (messages, partition) = (VecDeque::new(), partition.clone());
            self.queues.push(Queue {
                messages,
                bytes: 0,
                trickles: 0,
                next_offset: 0,
                fetching: Fetching::Stopped,
                partition,
                topic,
            });
        }
        self.stop(stream);
        self.queues[stream.0].next_offset = offset;
        self.queues[stream.0].fetch(&self.fetched).map(|()| stream)
    }

    fn stop(&mut self, stream: Stream) {
        let queue = &mut self.queues[stream.0];
        (queue.messages, queue.bytes, queue.trickles) = (VecDeque::new(), 0, 0);
        queue.stop_fetching(Fetching::Stopped);
    }

    fn poll(&mut self, starved: bool) -> Result<()> {
        self.client.serve(Duration::ZERO);
        let running = self.queues.iter().filter(|queue| queue.fetching == Fetching::Running);
        let (records, bytes) = totals(running);
        if self.oldest.1 == 0 {
            self.oldest = (Instant::now(), self.waiting());
        }
        if records < POLL_RECORDS && bytes < POLL_BYTES && self.take_some()? {
            // What has just come may be enough.
        } else if starved || self.oldest.1 > 0 && self.oldest.0.elapsed() > LONGEST_WAIT_IN_QUEUE {
            self.take_all()?;
        }
        // The wakeup comes only as the queue stops being empty.
        if starved && self.waiting() > 0 {
            self.client.signals().wake();
        }
        let among = self.sharers();
        let parked = self.queues.iter_mut().filter(|queue| queue.fetching == Fetching::Parked);
        parked.filter(|queue| !queue.is_full(among)).try_for_each(|queue| queue.fetch(&self.fetched))?;
        if self.queues.iter().any(|queue| queue.fetching == Fetching::Running) {
            self.client.bootstrap_again_if_silent();
        }
        Ok(())
    }

    fn has_event(&self, stream: Stream) -> bool {
        !self.queues[stream.0].messages.is_empty()
    }

    fn peek(&self, stream: Stream, max_records: usize) -> Option<Event<'_>> {
        let messages = &self.queues[stream.0].messages;
        let first = messages.front()?;
        if !first.is_record() {
            return Some(first.notice().unwrap_or_else(Event::Unreadable));
        }
        let mut records = Vec::with_capacity(max_records.min(messages.len()));
        let mut ahead = messages.iter().skip(PREFETCH_RECORDS);
        let run = messages.iter().take(max_records.max(1)).take_while(|message| message.is_record());
        let mut run = run.inspect(|_| ahead.next().into_iter().for_each(Message::prefetch));
        match run.try_for_each(|message| message.record().map(|record| records.push(record))) {
            Err(error) if records.is_empty() => Some(Event::Unreadable(error)),
            _ => Some(Event::Records(records)),
        }
    }

    fn consume(&mut self, stream: Stream, count: usize) {
        let queue = &mut self.queues[stream.0];
        queue.bytes -= queue.messages.drain(..count).map(|message| message.size()).sum::<usize>();
        if queue.messages.is_empty() {
            queue.trickles = 0;
        }
    }

    fn known_end(&self, stream: Stream) -> Option<i64> {
        let (queue, mut low, mut high) = (&self.queues[stream.0], -1, -1);
        unsafe {
            let topic = sys::rd_kafka_topic_name(queue.topic.pointer);
            sys::rd_kafka_get_watermark_offsets(self.client.handle, topic, queue.partition.number, &mut low, &mut high)
        };
        (high >= 0).then_some(high)
    }
}

impl Drop for ReaderClient {
    fn drop(&mut self) {
        (0..self.queues.len()).for_each(|index| self.stop(Stream(index)));
    }
}
