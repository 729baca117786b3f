//! Ways to go wrong that the optimiser cannot remove.

use std::hint::black_box;

/// In Wasm this is `unreachable`, with no panic message before it.
#[inline(never)]
pub fn trap() -> ! {
    std::process::abort()
}

pub fn spin() -> ! {
    loop {
        burn(1);
    }
}

pub fn burn(millions: u64) {
    let rounds = 0..millions * 1_000_000;
    black_box(rounds.fold(black_box(1), |state, _| crate::words::scramble(state)));
}

pub fn leak(mebibytes: usize) {
    std::mem::forget(black_box(Vec::<u8>::with_capacity(mebibytes << 20)));
}

pub fn exhaust_memory() -> ! {
    loop {
        leak(1);
    }
}

/// Keeps nothing in linear memory, so it is the engine's own stack that runs out.
#[inline(never)]
pub fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX {
        return depth;
    }
    crate::words::scramble(recurse(depth + 1))
}
