//! Ichido runs WebAssembly transforms over Kafka topics, exactly once.
//! `docs/architecture.md` is the map of these modules.

mod api;
mod child;
mod cli;
mod cluster;
mod control;
mod dirs;
mod disk;
mod engine;
mod identity;
mod kafka;
mod librdkafka;
mod local_kafka;
mod machine;
mod model;
mod pipeline;
mod runtime;
mod sandbox;
mod state;
mod text;
mod wire;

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
