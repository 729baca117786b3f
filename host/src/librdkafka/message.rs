//! One of librdkafka's messages: a record, the end of a partition, or an error.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use rdkafka_sys::{self as sys, rd_kafka_resp_err_t as Code};

use super::error::{detailed_error, error_of};
use super::ffi::{Owned, slice, text};
use crate::kafka::{Cause, Event, Result};
use crate::model::{Header, Record};

pub(super) struct Message(Owned<sys::rd_kafka_message_t>);

impl Message {
    /// # Safety
    /// `pointer` is a message that is ours to destroy.
    pub unsafe fn new(pointer: *mut sys::rd_kafka_message_t) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Owned::new(pointer, sys::rd_kafka_message_destroy) })
    }

    pub fn fields(&self) -> &sys::rd_kafka_message_t {
        // SAFETY: the promise made to `new`.
        unsafe { &*self.0.pointer }
    }

    pub fn is_record(&self) -> bool {
        self.fields().err == Code::RD_KAFKA_RESP_ERR_NO_ERROR
    }

    pub fn size(&self) -> usize {
        self.fields().len + self.fields().key_len
    }

    /// Where a fetch would go on from after it.
    pub fn next_offset(&self) -> Option<i64> {
        match self.fields().err {
            Code::RD_KAFKA_RESP_ERR_NO_ERROR => Some(self.fields().offset + 1),
            Code::RD_KAFKA_RESP_ERR__PARTITION_EOF => Some(self.fields().offset),
            _ => None,
        }
    }

    /// What it says, if it is no record. An error is one that is not the partition's alone.
    pub fn notice(&self) -> Result<Event<'static>> {
        let fields = self.fields();
        match fields.err {
            Code::RD_KAFKA_RESP_ERR__PARTITION_EOF => Ok(Event::End(fields.offset)),
            Code::RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET
            | Code::RD_KAFKA_RESP_ERR__LOG_TRUNCATION
            | Code::RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE => Ok(Event::OutOfRange),
            code => {
                // SAFETY: a message keeps its topic, if it has one, alive.
                let (topic, detail) = unsafe {
                    let topic = if fields.rkt.is_null() { null() } else { sys::rd_kafka_topic_name(fields.rkt) };
                    (text(topic), text(sys::rd_kafka_message_errstr(fields)))
                };
                let error = detailed_error(code, &format!("reading {topic} partition {}", fields.partition), &detail);
                if error.cause == Cause::Unreadable { Ok(Event::Unreadable(error)) } else { Err(error) }
            }
        }
    }

    /// Another thread decompressed the record long enough ago for it to have left the nearer caches.
    pub fn prefetch(&self) {
        const CACHE_LINE: usize = 64;
        let (start, len) = (self.fields().payload.cast::<i8>(), self.fields().len);
        for line in (0..len.min(1024) + CACHE_LINE).step_by(CACHE_LINE) {
            let _address = start.wrapping_add(line);
            // SAFETY: it is only a hint, and may name any address.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                std::arch::x86_64::_mm_prefetch(_address, std::arch::x86_64::_MM_HINT_T0);
            }
        }
    }

    pub fn record(&self) -> Result<Record<'_>> {
        let (message, fields) = (self.0.pointer, self.fields());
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
                        headers.push(Header {
                            name: CStr::from_ptr(name).to_string_lossy(),
                            value: slice(value.cast(), len),
                        });
                    }
                }
                code => return Err(error_of(code, &format!("reading the headers at offset {}", fields.offset))),
            }
            let timestamp = sys::rd_kafka_message_timestamp(message, null_mut());
            Ok(Record {
                offset: fields.offset,
                timestamp: (timestamp != -1).then_some(timestamp),
                key: slice(fields.key.cast(), fields.key_len),
                value: slice(fields.payload.cast(), fields.len),
                headers,
            })
        }
    }
}
