//! Bounds what one fetch may unpack to. librdkafka unpacks a whole response before anything can
//! push back, and a megabyte of zstd can hold gigabytes.
//!
//! `build.rs` has the linker send librdkafka's own calls through the `__wrap_` functions. Past the
//! budget they fail the next batch. librdkafka then stops reading that partition's part of the
//! response, queues an error, and fetches from that batch again. The reader passes over the error.

use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use rdkafka_sys::rd_kafka_resp_err_t as Code;

use super::ffi::slice;

pub const MAX_RESPONSE_BYTES: usize = 256 << 20;
const BUDGET_BYTES: usize = 32 << 20;
/// What librdkafka allocates for each record, however small.
const RECORD_OVERHEAD: usize = 400;

thread_local! {
    /// Each broker has a thread of its own, which handles one response at a time.
    static SPENT: Cell<usize> = const { Cell::new(0) };
    static CUT_FETCHES: Cell<*const AtomicU64> = const { Cell::new(std::ptr::null()) };
    static WAS_CUT: Cell<bool> = const { Cell::new(false) };
}

/// `cut_fetches` belongs to this thread's client, and so outlives the thread.
pub fn begin_response(cut_fetches: &AtomicU64) {
    SPENT.set(0);
    CUT_FETCHES.set(cut_fetches);
}

/// The first batch of a response always may, so every fetch makes progress.
pub fn may_unpack() -> bool {
    // SAFETY: see `begin_response`.
    match unsafe { CUT_FETCHES.get().as_ref() } {
        Some(cut_fetches) if SPENT.get() > BUDGET_BYTES => {
            cut_fetches.fetch_add(1, SeqCst);
            WAS_CUT.set(true);
            false
        }
        _ => true,
    }
}

pub fn charge(records: &[u8]) {
    SPENT.set(SPENT.get() + records.len() + RECORD_OVERHEAD * count(records));
}

/// Each record starts with its length, as a zigzag varint.
fn count(mut records: &[u8]) -> usize {
    let mut count = 0;
    while let Some(last) = records.iter().take(5).position(|byte| byte & 0x80 == 0) {
        let zigzag = records[..=last].iter().rev().fold(0, |high, byte| high << 7 | usize::from(byte & 0x7f));
        records = records.get(last + 1 + (zigzag >> 1)..).unwrap_or_default();
        count += 1;
    }
    count
}

type Opaque = *mut c_void;

/// `LZ4F_decompressOptions_t`.
#[repr(C)]
struct Lz4Options {
    stable_destination: c_uint,
    skip_checksums: c_uint,
    reserved: [c_uint; 2],
}

unsafe extern "C" {
    fn __real_rd_kafka_msgset_parse(_: Opaque, _: Opaque, _: Opaque, _: Opaque, _: Opaque) -> Code;
    fn __real_rd_kafka_zstd_decompress(_: Opaque, _: Opaque, _: usize, _: *mut *mut u8, _: *mut usize) -> Code;
    fn __real_LZ4F_decompress(_: Opaque, _: Opaque, _: Opaque, _: Opaque, _: Opaque, _: &Lz4Options) -> usize;
    fn __real_rd_kafka_lz4_decompress(
        _: Opaque,
        _: c_int,
        _: i64,
        _: Opaque,
        _: usize,
        _: *mut *mut u8,
        _: *mut usize,
    ) -> Code;
}

/// # Safety
/// If `unpack` succeeds, `plain` and `length` then describe its result.
unsafe fn within_budget(plain: *mut *mut u8, length: *mut usize, unpack: impl FnOnce() -> Code) -> Code {
    if !may_unpack() {
        return Code::RD_KAFKA_RESP_ERR__BAD_COMPRESSION;
    }
    let code = unpack();
    if code == Code::RD_KAFKA_RESP_ERR_NO_ERROR {
        // SAFETY: the caller's promise.
        charge(unsafe { slice(*plain, *length) }.unwrap_or_default());
    }
    code
}

// SAFETY, for those below: librdkafka's arguments go on unchanged to the function they were meant for.

/// Some producers add lz4's own checksum. The batch's CRC has been checked by now, and covers the same bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_LZ4F_decompress(a: Opaque, b: Opaque, c: Opaque, d: Opaque, e: Opaque, _: Opaque) -> usize {
    let options = Lz4Options { stable_destination: 0, skip_checksums: 1, reserved: [0; 2] };
    unsafe { __real_LZ4F_decompress(a, b, c, d, e, &options) }
}

/// Hides a cut, for which librdkafka would leave the partition alone for half a second.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_msgset_parse(a: Opaque, b: Opaque, c: Opaque, d: Opaque, e: Opaque) -> Code {
    let code = unsafe { __real_rd_kafka_msgset_parse(a, b, c, d, e) };
    if WAS_CUT.take() { Code::RD_KAFKA_RESP_ERR_NO_ERROR } else { code }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_zstd_decompress(
    broker: Opaque,
    packed: Opaque,
    packed_length: usize,
    plain: *mut *mut u8,
    length: *mut usize,
) -> Code {
    unsafe {
        within_budget(plain, length, || __real_rd_kafka_zstd_decompress(broker, packed, packed_length, plain, length))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_lz4_decompress(
    broker: Opaque,
    proper_checksum: c_int,
    offset: i64,
    packed: Opaque,
    packed_length: usize,
    plain: *mut *mut u8,
    length: *mut usize,
) -> Code {
    unsafe {
        within_budget(plain, length, || {
            __real_rd_kafka_lz4_decompress(broker, proper_checksum, offset, packed, packed_length, plain, length)
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn records_are_counted_by_their_lengths() {
        let records = [&[4, 9, 9][..], &[0x90, 0x03], &[9; 200], &[0]].concat();
        assert_eq!(super::count(&records), 3);
    }
}
