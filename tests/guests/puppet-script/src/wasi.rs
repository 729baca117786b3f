//! Two WASI calls by hand, so that the puppet builds for `wasm32-unknown-unknown`.

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn poll_oneoff(
        subscription: &[u64; 6],
        event: &mut [u64; 4],
        count: u32,
        done: &mut u32,
    ) -> u32;
    fn fd_write(descriptor: u32, vector: &[usize; 2], count: u32, written: &mut usize) -> u32;
}

const MONOTONIC_CLOCK: u64 = 1;

pub fn sleep(milliseconds: u64) -> crate::Result {
    // User data, the tag for a clock, which clock, the time-out, its precision, and no flags.
    let subscription = [0, 0, MONOTONIC_CLOCK, milliseconds * 1_000_000, 0, 0];
    // SAFETY: the arrays have the size and alignment of one subscription and one event.
    check(unsafe { poll_oneoff(&subscription, &mut [0; 4], 1, &mut 0) })
}

pub fn write_line(descriptor: u32, text: &str) -> crate::Result {
    let line = format!("{text}\n");
    let mut rest = line.as_bytes();
    while !rest.is_empty() {
        let (vector, mut written) = ([rest.as_ptr() as usize, rest.len()], 0);
        // SAFETY: the vector describes a live slice.
        check(unsafe { fd_write(descriptor, &vector, 1, &mut written) })?;
        rest = &rest[written..];
    }
    Ok(())
}

fn check(errno: u32) -> crate::Result {
    match errno {
        0 => Ok(()),
        _ => Err(format!("WASI error {errno}")),
    }
}
