//! The first transform of the chaos workload: fans each record out to two topics, with a random
//! nonce that tells one attempt from another. `tests/chaos/checker` defines the records.

use ichido_sdk::{Emitter, Output, Record, Result, config};
use std::cell::Cell;

ichido_sdk::export!(split);

const FATE: usize = 5;
const FLAKY: u8 = 1;

fn split(record: &Record, out: &mut Emitter) -> Result {
    let input: [u8; 7] = record.value.ok_or("no value")?.try_into()?;
    let random = random();
    let mut value = [0; 11];
    value[..7].copy_from_slice(&input);
    value[7..].copy_from_slice(&random.to_be_bytes()[..4]);

    let output = Output::new(&value).with_key(record.key.ok_or("no key")?);
    out.emit(output.with_partition(record.partition));
    // Failing between the two outputs checks that the first is taken back.
    if input[FATE] == FLAKY && random & 1 == 0 {
        return Err("lost the toss".into());
    }
    out.emit(output.with_topic(config::require("SECOND_OUTPUT")?));
    Ok(())
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn random_get(buffer: *mut u8, length: usize) -> i32;
}

/// Xorshift, seeded anew on each instance, so that no replay repeats it.
fn random() -> u64 {
    thread_local!(static LAST: Cell<u64> = const { Cell::new(0) });
    let mut bits = LAST.get();
    while bits == 0 {
        // SAFETY: the buffer is the eight bytes of `bits`.
        let errno = unsafe { random_get((&raw mut bits).cast(), size_of::<u64>()) };
        assert_eq!(errno, 0, "WASI gave no randomness");
    }
    bits ^= bits << 13;
    bits ^= bits >> 7;
    bits ^= bits << 17;
    LAST.set(bits);
    bits
}
