//! `cargo xtask upgrade`: runs tests/upgrade, which needs the last release beside this host.

use crate::shell::{Run, command, program_in};
use crate::{binaries, guests, paths, tools};
use anyhow::{Context, Result};
use std::path::PathBuf;

/// The commit of the last release.
const RELEASED: &str = "9540110";

pub fn run() -> Result<()> {
    tools::ensure(&[tools::C_TOOLCHAIN, tools::UTILITIES, tools::GO, tools::JAVA])?;
    let released = paths::from_variable("ICHIDO_RELEASED_BIN").map_or_else(build_released, Ok)?;
    let host = binaries::host("--package ichido")?;
    program_in(".", &host, "kafka --fetch").run()?;
    command("tests", "go test -count=1 -timeout=30m -v ./upgrade")
        .env("ICHIDO_RELEASED_BIN", released)
        .env("ICHIDO_BIN", host)
        .env("ICHIDO_GUESTS", guests::samples_and_test_guests()?)
        // The release does not know the flag that later brokers need.
        .env_remove("ICHIDO_TEST_KAFKA_VERSION")
        .run()
}

/// In a target folder of its own, so that it never takes the place of the current binary.
fn build_released() -> Result<PathBuf> {
    let folder = paths::target().join(format!("released-{RELEASED}"));
    let binary = folder.join("target/debug/ichido");
    if binary.is_file() {
        return Ok(binary);
    }
    eprintln!("Building the release {RELEASED}; this takes some minutes, once");
    let source = paths::emptied(folder.join("source"))?;
    let archive = folder.join("source.tar");
    command(".", &format!("git archive {RELEASED} --output"))
        .arg(&archive)
        .run()
        .context("this needs a clone with its history, or ICHIDO_RELEASED_BIN")?;
    command(&source, "tar -xf").arg(&archive).run()?;
    command(&source, "cargo build --locked --package ichido")
        .env("CARGO_TARGET_DIR", folder.join("target"))
        .run()?;
    Ok(binary)
}
