//! librdkafka's callbacks, and what they have seen of one client.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::error::detailed_error;
use super::ffi::text;
use super::tokens::{Tokens, ignore_refresh};
use crate::kafka::{Cause, Error, Result};
use crate::runtime::Wakeup;

const JOIN_GROUP: i16 = 11;
/// OffsetFetch, JoinGroup and Heartbeat.
const GROUP_REQUESTS: [i16; 3] = [9, JOIN_GROUP, 12];

#[derive(Default)]
pub(super) struct Signals {
    /// A failed login shows only here; the calls that wait for the connection just time out.
    denial: Mutex<Option<(Instant, Error)>>,
    /// Whether a JoinGroup has been sent, and not yet answered.
    pub joining: AtomicBool,
    /// Answers to JoinGroup. Each is counted before it changes the member's generation.
    pub joins: AtomicU64,
    /// What `joins` was when the watched queue last stopped being empty.
    pub joins_when_queued: AtomicU64,
    first_coordinator: OnceLock<CString>,
    /// Set once a second broker has answered for the group.
    pub coordinator_changed: AtomicBool,
    pub bootstrap: CString,
    /// Set by any answer of a broker.
    pub answered: AtomicBool,
    pub quiet_since: Mutex<Option<Instant>>,
    wakeup: OnceLock<Arc<Wakeup>>,
    pub tokens: Option<Arc<Tokens>>,
}

impl Signals {
    pub fn new(bootstrap: CString, tokens: Option<Arc<Tokens>>) -> Self {
        Self { bootstrap, tokens, ..Self::default() }
    }

    pub fn check_token(&self) -> Result<()> {
        self.tokens.as_ref().map_or(Ok(()), |tokens| tokens.check())
    }

    fn wake(&self) {
        if let Some(wakeup) = self.wakeup.get() {
            wakeup.wake();
        }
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

unsafe extern "C" fn on_log(_: *const sys::rd_kafka_t, level: c_int, facility: *const c_char, line: *const c_char) {
    const CRITICAL: c_int = 2;
    // SAFETY: librdkafka passes valid strings.
    let (facility, line) = unsafe { (text(facility), text(line)) };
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
    if api_key == JOIN_GROUP {
        signals.joins.fetch_add(1, SeqCst);
        signals.joining.store(false, SeqCst);
    }
    if answered && GROUP_REQUESTS.contains(&api_key) {
        // SAFETY: a valid string. Only this name shows which broker a coordinator is.
        let broker = unsafe { CStr::from_ptr(broker) };
        let first = signals.first_coordinator.get_or_init(|| broker.to_owned());
        signals.coordinator_changed.fetch_or(**first != *broker, SeqCst);
    }
    Code::RD_KAFKA_RESP_ERR_NO_ERROR
}
