//! The benchmark's floor: copies one topic to another in transactions, and does nothing else.
//!
//! It has no sandbox, no partitioner, no headers or timestamps and no recovery: any error ends it.
//! The Kafka handles live as long as the process.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, process, ptr};

use rdkafka_sys::bindings::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH_RECORDS: usize = 2048;
const POLL_MS: c_int = 10;
const TIMEOUT_MS: c_int = 30_000;
const SIGTERM: c_int = 15;
const NO_ERROR: rd_kafka_resp_err_t = rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;

static STOPPING: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn signal(number: c_int, handler: extern "C" fn(c_int)) -> usize;
}

extern "C" fn stop(_: c_int) {
    STOPPING.store(true, Ordering::Relaxed);
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [brokers, group, input, output, commit_ms] = arguments.as_slice() else {
        fail("usage", "floor BROKERS GROUP INPUT OUTPUT COMMIT_MS");
    };
    let commit_every = match commit_ms.parse() {
        Ok(ms) => Duration::from_millis(ms),
        Err(_) => fail("usage", "COMMIT_MS must be a whole number"),
    };
    // SAFETY: the handler only stores to an atomic.
    unsafe { signal(SIGTERM, stop) };

    let mut copier = Copier::connect(brokers, group, input, output);
    while !STOPPING.load(Ordering::Relaxed) {
        if !copier.poll() {
            continue;
        }
        let deadline = Instant::now() + commit_every;
        copier.begin();
        copier.produce();
        while Instant::now() < deadline && !STOPPING.load(Ordering::Relaxed) {
            if copier.poll() {
                copier.produce();
            }
        }
        copier.commit();
    }
}

struct Copier {
    consumer: *mut rd_kafka_t,
    queue: *mut rd_kafka_queue_t,
    producer: *mut rd_kafka_t,
    input: CString,
    output: *mut rd_kafka_topic_t,
    polled: Vec<*mut rd_kafka_message_t>,
    outgoing: Vec<rd_kafka_message_t>,
    /// By partition; 0 until one of its records has been copied.
    next_offsets: Vec<i64>,
}

impl Copier {
    fn connect(brokers: &str, group: &str, input: &str, output: &str) -> Self {
        let consumer = client(
            rd_kafka_type_t::RD_KAFKA_CONSUMER,
            &[
                ("bootstrap.servers", brokers),
                ("group.id", group),
                ("enable.auto.commit", "false"),
                ("enable.auto.offset.store", "false"),
                ("auto.offset.reset", "earliest"),
                ("isolation.level", "read_committed"),
                ("fetch.queue.backoff.ms", "5"),
                ("fetch.wait.max.ms", "50"),
            ],
        );
        let producer = client(
            rd_kafka_type_t::RD_KAFKA_PRODUCER,
            &[
                ("bootstrap.servers", brokers),
                ("transactional.id", group),
                ("acks", "all"),
                ("compression.type", "lz4"),
                ("linger.ms", "20"),
                ("retry.backoff.ms", "5"),
                ("queue.buffering.max.kbytes", "65536"),
            ],
        );
        let (input, output) = (c_string(input), c_string(output));
        // SAFETY: both clients are live, and librdkafka copies the names and the list.
        unsafe {
            check(rd_kafka_poll_set_consumer(consumer), "redirecting events");
            let topics = rd_kafka_topic_partition_list_new(1);
            rd_kafka_topic_partition_list_add(topics, input.as_ptr(), -1);
            check(rd_kafka_subscribe(consumer, topics), "subscribing");
            rd_kafka_topic_partition_list_destroy(topics);

            let output = rd_kafka_topic_new(producer, output.as_ptr(), ptr::null_mut());
            if output.is_null() {
                check(rd_kafka_last_error(), "opening the output");
            }
            // A batch that names its partitions needs them to be known already.
            let mut metadata = ptr::null();
            let found = rd_kafka_metadata(producer, 0, output, &mut metadata, TIMEOUT_MS);
            check(found, "describing the output");
            rd_kafka_metadata_destroy(metadata);
            let initialised = rd_kafka_init_transactions(producer, TIMEOUT_MS);
            check_transaction(initialised, "initialising");

            Self {
                consumer,
                queue: rd_kafka_queue_get_consumer(consumer),
                producer,
                input,
                output,
                polled: Vec::with_capacity(BATCH_RECORDS),
                outgoing: Vec::with_capacity(BATCH_RECORDS),
                next_offsets: Vec::new(),
            }
        }
    }

    /// Says whether there are records for `produce`.
    fn poll(&mut self) -> bool {
        // SAFETY: `polled` has room for BATCH_RECORDS, and the call fills as many as it returns.
        unsafe {
            let room = self.polled.as_mut_ptr();
            let count = rd_kafka_consume_batch_queue(self.queue, POLL_MS, room, BATCH_RECORDS);
            let count = usize::try_from(count).unwrap_or_else(|_| fail("polling", "no batch"));
            self.polled.set_len(count);
        }
        !self.polled.is_empty()
    }

    fn begin(&self) {
        // SAFETY: the producer is live.
        unsafe { check_transaction(rd_kafka_begin_transaction(self.producer), "beginning") }
    }

    fn produce(&mut self) {
        const FLAGS: c_int = RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK | RD_KAFKA_MSG_F_PARTITION;
        // SAFETY: the polled messages stay valid until they are destroyed, after being copied.
        unsafe {
            self.outgoing.clear();
            for &message in &self.polled {
                let message = &*message;
                check(message.err, "consuming");
                let partition = message.partition as usize;
                if partition >= self.next_offsets.len() {
                    self.next_offsets.resize(partition + 1, 0);
                }
                self.next_offsets[partition] = message.offset + 1;
                self.outgoing.push(rd_kafka_message_t {
                    _private: ptr::null_mut(),
                    ..*message
                });
            }
            let count = self.outgoing.len() as c_int;
            let batch = self.outgoing.as_mut_ptr();
            if rd_kafka_produce_batch(self.output, -1, FLAGS, batch, count) != count {
                for message in &self.outgoing {
                    check(message.err, "producing");
                }
                fail("producing", "records were refused");
            }
            for message in self.polled.drain(..) {
                rd_kafka_message_destroy(message);
            }
        }
    }

    fn commit(&self) {
        // SAFETY: both clients are live; the list and the metadata are freed after their last use.
        unsafe {
            let offsets = rd_kafka_topic_partition_list_new(self.next_offsets.len() as c_int);
            for (partition, &next) in (0..).zip(&self.next_offsets) {
                if next > 0 {
                    let topic = self.input.as_ptr();
                    (*rd_kafka_topic_partition_list_add(offsets, topic, partition)).offset = next;
                }
            }
            let group = rd_kafka_consumer_group_metadata(self.consumer);
            let producer = self.producer;
            let sent = rd_kafka_send_offsets_to_transaction(producer, offsets, group, TIMEOUT_MS);
            check_transaction(sent, "sending offsets");
            rd_kafka_consumer_group_metadata_destroy(group);
            rd_kafka_topic_partition_list_destroy(offsets);
            let committed = rd_kafka_commit_transaction(producer, TIMEOUT_MS);
            check_transaction(committed, "committing");
        }
    }
}

fn client(kind: rd_kafka_type_t, settings: &[(&str, &str)]) -> *mut rd_kafka_t {
    let mut buffer: [c_char; 512] = [0; 512];
    let (reason, room) = (buffer.as_mut_ptr(), buffer.len());
    // SAFETY: librdkafka copies the settings, and writes a terminated string within `room`.
    unsafe {
        let conf = rd_kafka_conf_new();
        for (name, value) in settings {
            let (c_name, c_value) = (c_string(name), c_string(value));
            let result = rd_kafka_conf_set(conf, c_name.as_ptr(), c_value.as_ptr(), reason, room);
            if result != rd_kafka_conf_res_t::RD_KAFKA_CONF_OK {
                fail(name, &CStr::from_ptr(reason).to_string_lossy());
            }
        }
        let client = rd_kafka_new(kind, conf, reason, room);
        if client.is_null() {
            fail("connecting", &CStr::from_ptr(reason).to_string_lossy());
        }
        client
    }
}

fn check(code: rd_kafka_resp_err_t, doing: &str) {
    if code != NO_ERROR {
        // SAFETY: every code has a static description.
        let reason = unsafe { CStr::from_ptr(rd_kafka_err2str(code)) };
        fail(doing, &reason.to_string_lossy());
    }
}

/// # Safety
/// `error` is null, or an error that librdkafka returned.
unsafe fn check_transaction(error: *mut rd_kafka_error_t, doing: &str) {
    if !error.is_null() {
        // SAFETY: a live error has a terminated description.
        let reason = unsafe { CStr::from_ptr(rd_kafka_error_string(error)) };
        fail(doing, &reason.to_string_lossy());
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("arguments and settings hold no NUL")
}

fn fail(doing: &str, reason: &str) -> ! {
    eprintln!("floor: {doing}: {reason}");
    process::exit(1)
}
