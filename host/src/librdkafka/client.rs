//! Owns a librdkafka handle.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::error::detailed_error;
use super::ffi::{MESSAGE_ROOM, Owned, c_string, millis, text};
use super::signals::Signals;
use crate::kafka::{Cause, Error, Result};
use crate::runtime::Wakeup;

/// Longer than any request of a working client goes unanswered.
const SILENCE: Duration = Duration::from_secs(3);

/// With the signals of the client that is to be made from it.
pub(super) struct Conf(pub Owned<sys::rd_kafka_conf_t>, Box<Signals>);

impl Conf {
    pub fn new(signals: Signals) -> Self {
        // SAFETY: a new object.
        Self(unsafe { Owned::new(sys::rd_kafka_conf_new(), sys::rd_kafka_conf_destroy) }, Box::new(signals))
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let (c_name, c_value) = (c_string(name)?, c_string(value)?);
        let mut message = [0; MESSAGE_ROOM];
        // SAFETY: valid strings, and a buffer of the stated size.
        let outcome = unsafe {
            let buffer = message.as_mut_ptr();
            sys::rd_kafka_conf_set(self.0.pointer, c_name.as_ptr(), c_value.as_ptr(), buffer, MESSAGE_ROOM)
        };
        // librdkafka's own message would repeat the value, which may be a password.
        let fault = match outcome {
            sys::rd_kafka_conf_res_t::RD_KAFKA_CONF_OK => return Ok(()),
            sys::rd_kafka_conf_res_t::RD_KAFKA_CONF_UNKNOWN => "is not one of librdkafka's",
            sys::rd_kafka_conf_res_t::RD_KAFKA_CONF_INVALID => "has a value that librdkafka does not accept",
        };
        Err(Error::new(Cause::Refused, format!("the Kafka setting {name} {fault}")))
    }
}

pub(super) struct Client {
    pub handle: *mut sys::rd_kafka_t,
    signals: *mut Signals,
}

// SAFETY: a librdkafka handle is thread-safe, and `Signals` is `Sync`.
unsafe impl Send for Client {}
unsafe impl Sync for Client {}

impl Client {
    pub fn new(kind: sys::rd_kafka_type_t, Conf(conf, signals): Conf) -> Result<Self> {
        let signals = Box::into_raw(signals);
        let mut message = [0; MESSAGE_ROOM];
        // SAFETY: `signals` is freed only after the handle. On success the handle owns `conf`.
        unsafe {
            Signals::install(signals, conf.pointer);
            let handle = sys::rd_kafka_new(kind, conf.pointer, message.as_mut_ptr(), MESSAGE_ROOM);
            if handle.is_null() {
                drop(Box::from_raw(signals));
                let message = text(message.as_ptr());
                return Err(Error::unavailable(format!("creating a Kafka client: {message}")));
            }
            std::mem::forget(conf);
            (*signals).tokens.iter().for_each(|tokens| tokens.attach(handle));
            Ok(Self { handle, signals })
        }
    }

    pub fn signals(&self) -> &Signals {
        // SAFETY: it lives as long as `self`.
        unsafe { &*self.signals }
    }

    /// Runs the callbacks that are due. Every client must, or their queue grows.
    pub fn serve(&self, wait: Duration) {
        // SAFETY: a live handle.
        unsafe { sys::rd_kafka_poll(self.handle, millis(wait)) };
    }

    /// Puts a recent failed login in the place of the time-out that it caused.
    pub fn explain(&self, error: Error) -> Error {
        self.serve(Duration::ZERO);
        if error.cause != Cause::Unavailable {
            return error;
        }
        self.bootstrap_again_if_silent();
        self.signals().check_token().err().or(self.signals().recent_denial()).unwrap_or(error)
    }

    /// A broker that is fenced answers Metadata with a list of no brokers. librdkafka then forgets
    /// all that it knew, and mostly, but not always, goes back to the bootstrap list by itself.
    pub fn bootstrap_again_if_silent(&self) {
        let signals = self.signals();
        let mut quiet_since = signals.quiet_since.lock();
        if signals.answered.swap(false, SeqCst) || quiet_since.is_none() {
            *quiet_since = Some(Instant::now());
        } else if quiet_since.is_some_and(|since| since.elapsed() > SILENCE) {
            *quiet_since = Some(Instant::now());
            // SAFETY: a live handle and a valid string.
            unsafe { sys::rd_kafka_brokers_add(self.handle, signals.bootstrap.as_ptr()) };
        }
    }

    pub fn check_fatal(&self) -> Result<()> {
        let mut message = [0; MESSAGE_ROOM];
        // SAFETY: a buffer of the stated size.
        unsafe {
            match sys::rd_kafka_fatal_error(self.handle, message.as_mut_ptr(), MESSAGE_ROOM) {
                Code::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
                code => Err(detailed_error(code, "the Kafka client gave up", &text(message.as_ptr()))),
            }
        }
    }

    /// The result must be dropped before `self`.
    pub fn new_queue(&self) -> Owned<sys::rd_kafka_queue_t> {
        // SAFETY: a live handle.
        unsafe { Owned::new(sys::rd_kafka_queue_new(self.handle), sys::rd_kafka_queue_destroy) }
    }

    /// Wakes it whenever `queue`, one of this client's, stops being empty. A client has one wakeup.
    pub fn wake_for(&self, queue: &Owned<sys::rd_kafka_queue_t>, wakeup: &Arc<Wakeup>) {
        // SAFETY: `Signals` lives for as long as callbacks can run.
        unsafe { self.signals().watch_queue(queue.pointer, wakeup) };
    }
}

impl Drop for Client {
    /// Destroying a handle has no deadline of its own, so it is waited for only briefly.
    fn drop(&mut self) {
        self.signals().tokens.iter().for_each(|tokens| tokens.detach(self.handle));
        let (handle, signals) = (self.handle as usize, self.signals as usize);
        let (done, finished) = mpsc::channel();
        let destroyer = std::thread::Builder::new().name("kafka-close".into()).spawn(move || {
            // SAFETY: nothing else refers to either, and no callback runs once the handle is destroyed.
            unsafe {
                sys::rd_kafka_destroy_flags(handle as _, sys::RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
                drop(Box::from_raw(signals as *mut Signals));
            }
            let _ = done.send(());
        });
        if destroyer.is_ok() {
            let _ = finished.recv_timeout(Duration::from_millis(200));
        }
    }
}
