//! Sorts librdkafka's errors into causes.

use rdkafka_sys::rd_kafka_resp_err_t as Code;
use rdkafka_sys::rd_kafka_resp_err_t::*;
use rdkafka_sys::{self as sys};

use super::ffi::text;
use crate::kafka::{Cause, Error, Result};

pub(super) fn error_of(code: Code, doing: &str) -> Error {
    // SAFETY: the string is static, or lives in this thread's buffer until the next call.
    let detail = unsafe { text(sys::rd_kafka_err2str(code)) };
    detailed_error(code, doing, &detail)
}

pub(super) fn detailed_error(code: Code, doing: &str, detail: &str) -> Error {
    let code = match code {
        // Under TLS 1.3 a refused certificate shows only as the next read fails.
        RD_KAFKA_RESP_ERR__TRANSPORT if detail.contains("SSL alert") => RD_KAFKA_RESP_ERR__SSL,
        // A connection lost during a login says nothing of the password.
        RD_KAFKA_RESP_ERR__AUTHENTICATION if detail.contains("Local: ") => RD_KAFKA_RESP_ERR__TRANSPORT,
        code => code,
    };
    let cause = cause_of(code);
    let hint = match code {
        RD_KAFKA_RESP_ERR__AUTHENTICATION | RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED => {
            " (authentication failed: check the SASL user name and password, or the token)"
        }
        RD_KAFKA_RESP_ERR__SSL => " (check the TLS certificates)",
        _ if cause == Cause::Denied => " (an ACL is missing)",
        _ => "",
    };
    Error::new(cause, format!("{doing}: {detail}{hint}"))
}

/// # Safety
/// `error` is null or valid.
pub(super) unsafe fn read_error(error: *const sys::rd_kafka_error_t, doing: &str) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    unsafe {
        let code = sys::rd_kafka_error_code(error);
        if code == RD_KAFKA_RESP_ERR_NO_ERROR {
            return Ok(());
        }
        Err(detailed_error(code, doing, &text(sys::rd_kafka_error_string(error))))
    }
}

pub(super) fn check(code: Code, doing: &str) -> Result<()> {
    match code {
        RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
        _ => Err(error_of(code, doing)),
    }
}

fn cause_of(code: Code) -> Cause {
    match code {
        RD_KAFKA_RESP_ERR__AUTHENTICATION
        | RD_KAFKA_RESP_ERR__SSL
        | RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED
        | RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED => Cause::Denied,
        RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART
        | RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID
        | RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC
        | RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION
        | RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND => Cause::Missing,
        RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS => Cause::Exists,
        RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION
        | RD_KAFKA_RESP_ERR_INVALID_PARTITIONS
        | RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR
        | RD_KAFKA_RESP_ERR_INVALID_CONFIG
        | RD_KAFKA_RESP_ERR_POLICY_VIOLATION => Cause::Refused,
        RD_KAFKA_RESP_ERR__FENCED
        | RD_KAFKA_RESP_ERR_PRODUCER_FENCED
        | RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH
        | RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID
        | RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION
        | RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID => Cause::Fenced,
        _ => Cause::Unavailable,
    }
}
