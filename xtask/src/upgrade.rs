//! `cargo xtask upgrade`: runs tests/upgrade, which needs the last release beside this host.

use crate::guests::TEST_GUESTS;
use crate::shell::{Run, command, program_in};
use crate::wasm_toolchain::{BARE, Toolchain};
use crate::{binaries, paths, tools};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// The commit of the last release.
const RELEASED: &str = "9540110";

pub fn run() -> Result<()> {
    tools::ensure(&[tools::C_TOOLCHAIN, tools::UTILITIES, tools::GO, tools::JAVA])?;
    // With a target folder of its own, so that nothing takes the place of a current build.
    let folder = paths::target().join(format!("released-{RELEASED}"));
    let (source, target) = (extract(&folder)?, folder.join("target"));
    let released = paths::from_variable("ICHIDO_RELEASED_BIN")
        .map_or_else(|| build_host(&source, &target), Ok)?;
    let guests = build_puppet(&source, &target)?;
    let host = binaries::host("--package ichido")?;
    program_in(".", &host, "kafka --fetch").run()?;
    command("tests", "go test -count=1 -timeout=30m -v ./upgrade")
        .env("ICHIDO_RELEASED_BIN", released)
        .env("ICHIDO_BIN", host)
        .env("ICHIDO_GUESTS", guests)
        // The release does not know the flag that later brokers need.
        .env_remove("ICHIDO_TEST_KAFKA_VERSION")
        .run()
}

/// The files bear the commit's time, so cargo builds nothing twice.
fn extract(folder: &Path) -> Result<PathBuf> {
    let source = paths::emptied(folder.join("source"))?;
    let archive = folder.join("source.tar");
    command(".", &format!("git archive {RELEASED} --output"))
        .arg(&archive)
        .run()
        .context("this needs a clone with its history")?;
    command(&source, "tar -xf").arg(&archive).run()?;
    Ok(source)
}

fn build_host(source: &Path, target: &Path) -> Result<PathBuf> {
    eprintln!("Building the release {RELEASED}; the first time, this takes some minutes");
    command(source, "cargo build --locked --package ichido")
        .env("CARGO_TARGET_DIR", target)
        .run()?;
    Ok(target.join("debug/ichido"))
}

/// Returns its folder. Today's puppet may import what the release does not provide.
fn build_puppet(source: &Path, target: &Path) -> Result<PathBuf> {
    Toolchain::find_or_install(BARE)?
        .cargo(source.join(TEST_GUESTS), "build")?
        .args(["--locked", "--package", "puppet"])
        .env("CARGO_TARGET_DIR", target)
        .run()?;
    Ok(target.join(BARE).join("release"))
}
