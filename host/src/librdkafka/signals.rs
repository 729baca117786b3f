//! librdkafka's callbacks, and what they have seen of one client.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::decompression;
use super::error::detailed_error;
use super::ffi::text;
use super::tokens::{Tokens, ignore_refresh};
use crate::kafka::{Cause, Error, Result};
use crate::runtime::Wakeup;

/// Has a client log each broker's API versions, for `check_release`.
pub const RELEASE_CHECK: (&str, &str) = ("debug", "feature");

const FETCH: i16 = 1;
const JOIN_GROUP: i16 = 11;
/// OffsetFetch, JoinGroup and Heartbeat.
const GROUP_REQUESTS: [i16; 3] = [9, JOIN_GROUP, 12];
/// AddPartitionsToTxn, AddOffsetsToTxn, EndTxn and TxnOffsetCommit. A late Produce is harmless,
/// because of its sequence numbers.
const TRANSACTION_REQUESTS: [i16; 4] = [24, 25, 26, 28];

#[derive(Default)]
pub(super) struct Signals {
    /// A failed login shows only here; the calls that wait for the connection just time out.
    denial: Mutex<Option<(Instant, Error)>>,
    /// Never cleared. Of a batch that the broker gave no offset, only the first record may show it.
    pub failed_delivery: Mutex<Option<Error>>,
    /// By partition, the offsets given to the records that asked to be tracked.
    pub tracked: Mutex<BTreeMap<i32, Range<i64>>>,
    /// The size of the records that are queued or on their way.
    pub unacknowledged_bytes: AtomicUsize,
    /// Set once a transaction request has timed out or lost its connection.
    pub unanswered: AtomicBool,
    /// Whether a JoinGroup has been sent, and not yet answered.
    pub joining: AtomicBool,
    /// Answers to JoinGroup. Each is counted before it changes the member's generation.
    pub joins: AtomicU64,
    /// What `joins` was when the watched queue last stopped being empty.
    pub joins_when_queued: AtomicU64,
    first_coordinator: OnceLock<CString>,
    /// Set once a second broker has answered for the group.
    pub coordinator_changed: AtomicBool,
    /// Set as a partition leaves a broker, before another can fetch it. It needs `debug=broker`.
    pub partition_moved: AtomicBool,
    /// Fetches that `decompression` has cut short, and whose error the reader has yet to pass over.
    pub cut_fetches: AtomicU64,
    /// Set once a broker has shown that it is Apache Kafka 4.3 or later. It needs `debug=feature`.
    suspect_release: AtomicBool,
    brokers_have_fix: bool,
    pub bootstrap: CString,
    /// The longest since it was last taken.
    pub throttle_ms: AtomicU64,
    /// Set by any answer of a broker.
    pub answered: AtomicBool,
    pub quiet_since: Mutex<Option<Instant>>,
    wakeup: OnceLock<Arc<Wakeup>>,
    pub tokens: Option<Arc<Tokens>>,
}

impl Signals {
    pub fn new(bootstrap: CString, brokers_have_fix: bool, tokens: Option<Arc<Tokens>>) -> Self {
        Self { bootstrap, brokers_have_fix, tokens, ..Self::default() }
    }

    pub fn check_token(&self) -> Result<()> {
        self.tokens.as_ref().map_or(Ok(()), |tokens| tokens.check())
    }

    pub fn wake(&self) {
        if let Some(wakeup) = self.wakeup.get() {
            wakeup.wake();
        }
    }

    pub fn check_release(&self) -> Result<()> {
        if self.brokers_have_fix || !self.suspect_release.load(SeqCst) {
            return Ok(());
        }
        Err(Error::new(
            Cause::Unsafe,
            "a broker runs Apache Kafka 4.3 or later. Releases 4.3.0 to 4.4.0 double or lose transactional records \
             when a partition has no leader (KAFKA-20734), and a client cannot tell them from later ones. Use 4.2, \
             or if your release has the fix, start the host with --broker-fix KAFKA-20734",
        ))
    }

    /// # Safety
    /// `signals` outlives the client that is made from `conf`.
    pub unsafe fn install(signals: *mut Self, conf: *mut sys::rd_kafka_conf_t) {
        // SAFETY: the caller's promise.
        unsafe {
            sys::rd_kafka_conf_set_opaque(conf, signals.cast());
            sys::rd_kafka_conf_set_log_cb(conf, Some(on_log));
            if (*signals).tokens.is_some() {
                sys::rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, Some(ignore_refresh));
            }
            sys::rd_kafka_conf_set_error_cb(conf, Some(on_error));
            sys::rd_kafka_conf_set_throttle_cb(conf, Some(on_throttle));
            sys::rd_kafka_conf_interceptor_add_on_new(conf, c"ichido".as_ptr(), Some(on_new), signals.cast());
        }
    }

    /// # Safety
    /// `queue` is alive, and belongs to the client of these signals.
    pub unsafe fn watch_queue(&self, queue: *mut sys::rd_kafka_queue_t, wakeup: &Arc<Wakeup>) {
        self.wakeup.get_or_init(|| wakeup.clone());
        // SAFETY: the caller's promise.
        unsafe { sys::rd_kafka_queue_cb_event_enable(queue, Some(on_queued), (&raw const *self).cast_mut().cast()) };
    }

    pub fn recent_denial(&self) -> Option<Error> {
        // librdkafka repeats an identical error only every 30 s.
        const REMEMBERED: Duration = Duration::from_secs(40);
        self.denial.lock().as_ref().filter(|(at, _)| at.elapsed() < REMEMBERED).map(|(_, denial)| denial.clone())
    }
}

unsafe extern "C" fn on_queued(_: *mut sys::rd_kafka_t, signals: *mut c_void) {
    // SAFETY: it is what `watch_queue` gave.
    let signals = unsafe { &*signals.cast::<Signals>() };
    signals.joins_when_queued.store(signals.joins.load(SeqCst), SeqCst);
    signals.wake();
}

/// librdkafka tells of this in no other way. Partitions with no leader wait at an internal broker.
fn says_partition_left_broker(facility: &str, line: &str) -> bool {
    facility == "TOPBRK"
        && line.split_once(": leaving broker ").is_some_and(|(broker, _)| !broker.contains(":0/internal"))
}

/// Kafka does not tell a client its release, and librdkafka shows API versions only in its log.
/// Version 5 of DescribeLogDirs came with the same release as KAFKA-20734, and needs no ACL to see.
fn says_broker_is_suspect(facility: &str, line: &str) -> bool {
    let versions = line.split_once("(35) Versions ").filter(|_| facility == "APIVERSION");
    versions.and_then(|(_, versions)| versions.split_once("..")?.1.parse().ok()).is_some_and(|newest: u16| newest >= 5)
}

unsafe extern "C" fn on_log(
    handle: *const sys::rd_kafka_t,
    level: c_int,
    facility: *const c_char,
    line: *const c_char,
) {
    const CRITICAL: c_int = 2;
    // SAFETY: librdkafka passes valid strings.
    let (facility, line) = unsafe { (text(facility), text(line)) };
    // SAFETY: a broker's thread logs with its handle, whose opaque is the client's `Signals`.
    let signals = || unsafe { &*sys::rd_kafka_opaque(handle).cast::<Signals>() };
    if says_partition_left_broker(&facility, &line) {
        signals().partition_moved.store(true, SeqCst);
    } else if says_broker_is_suspect(&facility, &line) {
        signals().suspect_release.store(true, SeqCst);
    }
    // Hundreds of clients would each report one outage; callers report it once instead.
    if level <= CRITICAL {
        tracing::warn!(facility, "{line}");
    } else {
        tracing::debug!(facility, "{line}");
    }
}

unsafe extern "C" fn on_error(_: *mut sys::rd_kafka_t, code: c_int, reason: *const c_char, opaque: *mut c_void) {
    let Ok(code) = Code::try_from(code) else {
        return;
    };
    // SAFETY: `opaque` is the client's `Signals`.
    let (signals, reason) = unsafe { (&*opaque.cast::<Signals>(), text(reason)) };
    let error = detailed_error(code, "connecting to Kafka", &reason);
    tracing::debug!("{error}");
    if error.cause == Cause::Denied {
        *signals.denial.lock() = Some((Instant::now(), error));
    }
}

unsafe extern "C" fn on_throttle(_: *mut sys::rd_kafka_t, _: *const c_char, _: i32, ms: c_int, opaque: *mut c_void) {
    // SAFETY: `opaque` is the client's `Signals`.
    unsafe { &*opaque.cast::<Signals>() }.throttle_ms.fetch_max(ms.max(0) as u64, SeqCst);
}

unsafe extern "C" fn on_new(
    handle: *mut sys::rd_kafka_t,
    _: *const sys::rd_kafka_conf_t,
    signals: *mut c_void,
    _: *mut c_char,
    _: usize,
) -> Code {
    // SAFETY: this is where librdkafka lets interceptors be added.
    unsafe {
        sys::rd_kafka_interceptor_add_on_request_sent(handle, c"ichido".as_ptr(), Some(on_request), signals);
        sys::rd_kafka_interceptor_add_on_response_received(handle, c"ichido".as_ptr(), Some(on_response), signals)
    }
}

unsafe extern "C" fn on_request(
    _: *mut sys::rd_kafka_t,
    _: c_int,
    _: *const c_char,
    _: i32,
    api_key: i16,
    _: i16,
    _: i32,
    _: usize,
    signals: *mut c_void,
) -> Code {
    if api_key == JOIN_GROUP {
        // SAFETY: it is what `install` gave.
        unsafe { &*signals.cast::<Signals>() }.joining.store(true, SeqCst);
    }
    Code::RD_KAFKA_RESP_ERR_NO_ERROR
}

/// `error` is the client's own, such as a time-out. A broker's is inside its reply.
unsafe extern "C" fn on_response(
    _: *mut sys::rd_kafka_t,
    _: c_int,
    broker: *const c_char,
    _: i32,
    api_key: i16,
    _: i16,
    _: i32,
    _: usize,
    _: i64,
    error: Code,
    signals: *mut c_void,
) -> Code {
    // SAFETY: it is what `install` gave.
    let signals = unsafe { &*signals.cast::<Signals>() };
    let answered = error == Code::RD_KAFKA_RESP_ERR_NO_ERROR;
    signals.answered.fetch_or(answered, SeqCst);
    if api_key == FETCH {
        decompression::begin_response(&signals.cut_fetches);
    }
    if api_key == JOIN_GROUP {
        signals.joins.fetch_add(1, SeqCst);
        signals.joining.store(false, SeqCst);
    }
    if answered && GROUP_REQUESTS.contains(&api_key) {
        // SAFETY: a valid string. Only this name shows which broker a coordinator is.
        let broker = unsafe { CStr::from_ptr(broker) };
        let first = signals.first_coordinator.get_or_init(|| broker.to_owned());
        signals.coordinator_changed.fetch_or(**first != *broker, SeqCst);
    } else if !answered && TRANSACTION_REQUESTS.contains(&api_key) {
        signals.unanswered.store(true, SeqCst);
    }
    Code::RD_KAFKA_RESP_ERR_NO_ERROR
}
