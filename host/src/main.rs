//! Ichido runs WebAssembly transforms over Kafka topics, exactly once.
//! `docs/architecture.md` is the map of these modules.

mod api;
mod assets;
mod bell;
mod catalog;
mod child;
mod cli;
mod clock;
mod cluster;
mod dirs;
mod engine;
mod kafka;
mod local_kafka;
mod names;
mod pipeline;
mod record;
mod sandbox;
mod state;
mod text;
mod threads;

use std::io::Write;

/// It also replaces `malloc`, which librdkafka calls several times for each record.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let status = cli::main();
    let _ = std::io::stdout().flush();
    // SAFETY: it only ends the process. A plain exit would run OpenSSL's and the allocator's
    // handlers under librdkafka's threads, which cannot be stopped within a deadline.
    unsafe { libc::_exit(status) }
}
