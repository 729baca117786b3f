//! Ichido runs WebAssembly transforms over Kafka topics, exactly once.
//! `docs/architecture.md` is the map of these modules.

mod api;
mod assets;
mod catalog;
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

/// It also replaces `malloc`, which librdkafka calls several times for each record.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
