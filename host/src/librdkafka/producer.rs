//! A producer that takes no record for written unless the broker has given it an offset.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rdkafka_sys::rd_kafka_vtype_t::*;
use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code, rd_kafka_vu_s__bindgen_ty_1 as Argument};

use super::client::Client;
use super::error::{check, error_of, take_error};
use super::ffi::{Owned, millis, text};
use super::member::metadata_of;
use super::partition_list::PartitionList;
use super::settings::Settings;
use super::signals::{RELEASE_CHECK, Signals};
use crate::kafka::{Cause, Error, Generation, Producer, ProducerOptions, Result, TRANSACTION_TIMEOUT, TopicHandle};
use crate::model::{CommittedOffset, Partition, Record};
use crate::runtime::crash_point;

/// librdkafka's greatest. It checks sizes before compression, where the broker checks them after.
const MAX_RECORD_BYTES: &str = "1000000000";
const MAX_UNACKNOWLEDGED_BYTES: usize = 32 << 20;

pub struct ProducerClient {
    max_unacknowledged_bytes: usize,
    topics: Vec<(String, Owned<sys::rd_kafka_topic_t>)>,
    client: Arc<Client>,
}

// SAFETY, for the blocks below: the handle outlives its topics, and librdkafka copies what it is given.
impl ProducerClient {
    pub fn new(settings: &Settings, options: &ProducerOptions) -> Result<Self> {
        let timeout_ms = TRANSACTION_TIMEOUT.as_millis().to_string();
        let batch_bytes = options.smallest_limit.saturating_sub(512).clamp(1, 1_000_000).to_string();
        let tuning = [
            ("compression.type", if options.compress_hard { "zstd" } else { "lz4" }),
            ("linger.ms", "20"),
            ("request.timeout.ms", "5000"),
        ];
        let mut fixed = vec![
            ("enable.idempotence", "true"),
            ("acks", "all"),
            ("message.timeout.ms", &*timeout_ms),
            ("batch.size", &*batch_bytes),
            ("message.max.bytes", MAX_RECORD_BYTES),
            RELEASE_CHECK,
        ];
        if let Some(id) = options.transactional_id {
            fixed.extend([("transactional.id", id), ("transaction.timeout.ms", &*timeout_ms)]);
        }
        let conf = settings.conf(&tuning, &fixed)?;
        unsafe { sys::rd_kafka_conf_set_dr_msg_cb(conf.0.pointer, Some(on_delivery)) };
        let client = Arc::new(Client::new(sys::rd_kafka_type_t::RD_KAFKA_PRODUCER, conf)?);
        let producer = Self { max_unacknowledged_bytes: MAX_UNACKNOWLEDGED_BYTES, topics: Vec::new(), client };
        if options.transactional_id.is_some() {
            // Fetching metadata first spares a 500 ms wait for a connection to ask for the coordinator.
            producer.learn(null_mut())?;
            producer.transaction_call("initialising transactions", |handle, ms| unsafe {
                sys::rd_kafka_init_transactions(handle, ms)
            })?;
        }
        Ok(producer)
    }

    fn learn(&self, topic: *mut sys::rd_kafka_topic_t) -> Result<()> {
        let mut metadata = std::ptr::null();
        let code = unsafe { sys::rd_kafka_metadata(self.client.handle, 0, topic, &mut metadata, 3000) };
        check(code, "reaching Kafka").map_err(|error| self.client.explain(error))?;
        unsafe { sys::rd_kafka_metadata_destroy(metadata) };
        Ok(())
    }

    fn enqueue(&self, topic: TopicHandle, partition: i32, record: &Record, tracked: bool) -> Result<()> {
        let (size, unacknowledged) = (record.size(), &self.client.signals().unacknowledged_bytes);
        // They drain within the message time-out, by delivery or by failure.
        while unacknowledged.load(Relaxed) > self.max_unacknowledged_bytes {
            self.client.serve(Duration::from_millis(10));
            self.check_deliveries()?;
        }
        // `on_delivery` gets this back.
        let note = std::ptr::without_provenance_mut(size << 1 | usize::from(tracked));
        let (name, topic) = &self.topics[topic.0];
        let bytes = |bytes: Option<&[u8]>| sys::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 {
            ptr: bytes.map_or(null_mut(), |bytes| bytes.as_ptr() as _),
            size: bytes.map_or(0, <[u8]>::len),
        };
        unsafe {
            let mut headers = Owned::new(null_mut(), sys::rd_kafka_headers_destroy);
            if !record.headers.is_empty() {
                headers.pointer = sys::rd_kafka_headers_new(record.headers.len());
                for header in &record.headers {
                    let (name, value) = (header.name.as_bytes(), bytes(header.value));
                    let name_pointer = if name.is_empty() { c"".as_ptr() } else { name.as_ptr().cast() };
                    let added = sys::rd_kafka_header_add(
                        headers.pointer,
                        name_pointer,
                        name.len() as isize,
                        value.ptr,
                        value.size as isize,
                    );
                    check(added, "adding a header")?;
                }
            }
            let argument = |vtype, u| sys::rd_kafka_vu_t { vtype, u };
            let arguments = [
                argument(RD_KAFKA_VTYPE_RKT, Argument { rkt: topic.pointer }),
                argument(RD_KAFKA_VTYPE_PARTITION, Argument { i32_: partition }),
                argument(RD_KAFKA_VTYPE_MSGFLAGS, Argument { i: sys::RD_KAFKA_MSG_F_COPY }),
                argument(RD_KAFKA_VTYPE_KEY, Argument { mem: bytes(record.key) }),
                argument(RD_KAFKA_VTYPE_VALUE, Argument { mem: bytes(record.value) }),
                argument(RD_KAFKA_VTYPE_TIMESTAMP, Argument { i64_: record.timestamp.unwrap_or(0) }),
                argument(RD_KAFKA_VTYPE_OPAQUE, Argument { ptr: note }),
                argument(RD_KAFKA_VTYPE_HEADERS, Argument { headers: headers.pointer }),
            ];
            loop {
                let error = sys::rd_kafka_produceva(self.client.handle, arguments.as_ptr(), arguments.len());
                if error.is_null() {
                    // The message owns them now.
                    std::mem::forget(headers);
                    unacknowledged.fetch_add(size, Relaxed);
                    return Ok(());
                }
                let full = sys::rd_kafka_error_code(error) == Code::RD_KAFKA_RESP_ERR__QUEUE_FULL;
                let outcome = take_error(error, &format!("writing to {name}"));
                self.check_deliveries()?;
                if !full {
                    return outcome;
                }
                // The queue drains within the message time-out, by delivery or by failure.
                self.client.serve(Duration::from_millis(10));
            }
        }
    }

    fn begin_transaction(&self) -> Result<()> {
        // The coordinator may have been upgraded since the host started.
        self.client.signals().check_release()?;
        unsafe { take_error(sys::rd_kafka_begin_transaction(self.client.handle), "beginning a transaction") }
    }

    /// Makes the call once, even if librdkafka says that it may be repeated. A repeated commit that
    /// times out forgets that it is a commit, and the first one's reply then aborts the process.
    ///
    /// It runs on a thread of its own because librdkafka can overrun the time-out while a
    /// coordinator is down.
    fn transaction_call(
        &self,
        doing: &'static str,
        call: impl FnOnce(*mut sys::rd_kafka_t, c_int) -> *mut sys::rd_kafka_error_t + Send + 'static,
    ) -> Result<()> {
        let client = self.client.clone();
        let (answer, answered) = mpsc::channel();
        let caller = move || {
            let outcome = unsafe { take_error(call(client.handle, millis(TRANSACTION_TIMEOUT)), doing) };
            drop(client);
            let _ = answer.send(outcome);
        };
        let spawned = std::thread::Builder::new().name("kafka-txn".into()).spawn(caller);
        spawned.map_err(|error| Error::unavailable(format!("{doing}: {error}")))?;
        let outcome = answered.recv_timeout(TRANSACTION_TIMEOUT + Duration::from_secs(1));
        let outcome = outcome.unwrap_or_else(|_| Err(Error::unavailable(format!("{doing}: Kafka did not answer"))));
        outcome.map_err(|error| self.client.explain(error))
    }
}

impl Producer for ProducerClient {
    fn limit_unacknowledged(&mut self, bytes: usize) {
        self.max_unacknowledged_bytes = bytes;
    }

    fn take_throttle(&mut self) -> Duration {
        Duration::from_millis(self.client.signals().throttle_ms.swap(0, Relaxed))
    }

    fn begin(&mut self) -> Result<()> {
        self.begin_transaction()
    }

    fn topic(&mut self, name: &str) -> Result<TopicHandle> {
        if let Some(index) = self.topics.iter().position(|(known, _)| known == name) {
            return Ok(TopicHandle(index));
        }
        let topic = self.client.topic(name)?;
        self.learn(topic.pointer)?;
        self.topics.push((name.to_owned(), topic));
        Ok(TopicHandle(self.topics.len() - 1))
    }

    fn send(&mut self, topic: TopicHandle, partition: i32, record: &Record) -> Result<()> {
        self.enqueue(topic, partition, record, false)
    }

    fn send_tracked(&mut self, topic: TopicHandle, partition: i32, record: &Record) -> Result<()> {
        self.enqueue(topic, partition, record, true)
    }

    fn check_deliveries(&self) -> Result<()> {
        self.client.serve(Duration::ZERO);
        let Some(failed) = self.client.signals().failed_delivery.lock().clone() else {
            return self.client.check_fatal();
        };
        // When the transaction fails, queued records say only that they were purged. The cause is
        // what the next transactional call returns, and this producer is finished anyway.
        match self.begin_transaction() {
            Err(why) if failed.cause == Cause::Unavailable && why.cause != Cause::Unavailable => {
                Err(Error::new(why.cause, format!("{failed}; {why}")))
            }
            _ => Err(failed),
        }
    }

    fn flush(&mut self) -> Result<BTreeMap<i32, Range<i64>>> {
        let timeout = TRANSACTION_TIMEOUT + Duration::from_secs(2);
        let flushed = unsafe { sys::rd_kafka_flush(self.client.handle, millis(timeout)) };
        self.check_deliveries().and(check(flushed, "writing records")).map_err(|error| self.client.explain(error))?;
        Ok(std::mem::take(&mut *self.client.signals().tracked.lock()))
    }

    fn send_offsets(&mut self, offsets: &[(Partition, CommittedOffset)], generation: &Generation) -> Result<()> {
        // librdkafka would do nothing, and the transaction would commit unfenced.
        if offsets.is_empty() || offsets.iter().any(|(_, committed)| committed.offset < 0) {
            return Err(Error::unavailable("a transaction had no valid offsets to commit"));
        }
        let mut list = PartitionList::new();
        for (partition, committed) in offsets {
            list.push(partition, committed.offset, &committed.metadata)?;
        }
        let generation = generation.clone();
        self.transaction_call("committing offsets", move |handle, ms| unsafe {
            sys::rd_kafka_send_offsets_to_transaction(handle, list.pointer(), metadata_of(&generation), ms)
        })
    }

    fn commit(&mut self) -> Result<()> {
        self.transaction_call("committing a transaction", |handle, ms| unsafe {
            sys::rd_kafka_commit_transaction(handle, ms)
        })
        .inspect_err(|_| crash_point::linger("after-failed-commit"))
    }

    fn has_stray_request(&self) -> bool {
        self.client.signals().unanswered.load(SeqCst)
    }
}

unsafe extern "C" fn on_delivery(
    _: *mut sys::rd_kafka_t,
    message: *const sys::rd_kafka_message_t,
    opaque: *mut c_void,
) {
    // SAFETY: a live message, and the client's `Signals`.
    let (message, signals) = unsafe { (&*message, &*opaque.cast::<Signals>()) };
    let (size, tracked) = (message._private.addr() >> 1, message._private.addr() & 1 == 1);
    signals.unacknowledged_bytes.fetch_sub(size, Relaxed);
    if message.err != Code::RD_KAFKA_RESP_ERR_NO_ERROR {
        let mut failed = signals.failed_delivery.lock();
        // One refusal fails the queued records too, and may be reported after them.
        let explains = |error: &Error| error.cause != Cause::Unavailable;
        if !failed.as_ref().is_some_and(explains) {
            // SAFETY: a delivered message has a topic.
            let topic = unsafe { text(sys::rd_kafka_topic_name(message.rkt)) };
            let error = error_of(message.err, &format!("writing to {topic}"));
            if failed.is_none() || explains(&error) {
                *failed = Some(error);
            }
        }
    } else if message.offset < 0 {
        // librdkafka takes a batch that failed for written once a later one succeeds. But a broker
        // accepts any sequence number from a producer that is new to the partition, so the batch
        // may be missing. Committing would lose its records.
        let unproven = || Error::unavailable("writing records: the broker never confirmed some of them");
        signals.failed_delivery.lock().get_or_insert_with(unproven);
    } else if tracked {
        let mut tracked = signals.tracked.lock();
        let offsets = tracked.entry(message.partition).or_insert(message.offset..message.offset);
        offsets.start = offsets.start.min(message.offset);
        offsets.end = offsets.end.max(message.offset + 1);
    }
}
