//! `cargo xtask install-check`: installs as a user would, and uses the result outside the checkout.

use crate::dev::Dev;
use crate::shell::{Run, command, program_in};
use crate::wasm_toolchain::{BARE, Toolchain};
use crate::{binaries, paths, tools};
use anyhow::{Context, Result, ensure};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const PACKAGE: &str = concat!("ichido-", env!("CARGO_PKG_VERSION"));

type Install = fn(&Path) -> Result<()>;

pub fn run() -> Result<()> {
    tools::ensure(&[
        tools::C_TOOLCHAIN,
        tools::UTILITIES,
        tools::JAVA,
        tools::NODE,
    ])?;
    let scratch = std::env::temp_dir().join(format!("ichido-install-check-{}", std::process::id()));
    let ways: [(&str, Install); 2] = [("git", from_git), ("package", from_package)];
    for (way, install) in ways {
        println!("\n=== installing from {way}");
        let folder = paths::emptied(scratch.join(way))?;
        let outcome = install(&folder).and_then(|()| try_out(&folder));
        outcome.with_context(|| format!("the install from {way}, kept in {}", folder.display()))?;
        println!("=== {way}: dev, new, build, deploy and the console work");
    }
    Ok(std::fs::remove_dir_all(scratch)?)
}

/// This installs the last commit, not the working tree.
fn from_git(folder: &Path) -> Result<()> {
    let url = format!("file://{}", paths::root().display());
    cargo_install(folder).args(["--git", &url, "ichido"]).run()
}

fn from_package(folder: &Path) -> Result<()> {
    binaries::console()?;
    // The built console is in no commit, which cargo counts as dirty.
    command(
        ".",
        "cargo package --locked --package ichido --no-verify --allow-dirty",
    )
    .run()?;
    let archive = paths::target().join(format!("package/{PACKAGE}.crate"));
    // Packaged files carry a fixed old time, which a shared target folder would take for unchanged.
    command(folder, "tar -xmzf").arg(archive).run()?;
    cargo_install(folder).args(["--path", PACKAGE]).run()?;
    // The binary must not lean on its sources.
    Ok(std::fs::remove_dir_all(folder.join(PACKAGE))?)
}

fn cargo_install(folder: &Path) -> Command {
    let mut cargo = command(folder, "cargo install --locked --root");
    // Both installs share their dependencies with each other and with `cargo build --release`.
    cargo.arg(folder).arg("--target-dir").arg(paths::target());
    cargo
}

fn try_out(folder: &Path) -> Result<()> {
    let binary = folder.join("bin/ichido");
    let project = folder.join("shout");
    let rustc = Toolchain::find_or_install(BARE)?.rustc();
    program_in(folder, &binary, "new shout --lang rust").run()?;
    program_in(&project, &binary, "build")
        .env("RUSTC", &rustc)
        .run()?;

    let [port, kafka_port] = free_ports()?;
    let mut dev = Dev::start(
        &binary,
        folder.join("data"),
        &format!("127.0.0.1:{port}"),
        kafka_port,
    )?;
    dev.cli("topic create shout-in").run()?;
    dev.cli("deploy")
        .current_dir(&project)
        .env("RUSTC", &rustc)
        .run()?;
    dev.cli("produce shout-in").feed("hello\n")?;
    dev.wait_until("HELLO in shout-out", Duration::from_secs(120), |dev| {
        Ok(dev.cli("consume shout-out").read()? == "HELLO")
    })?;

    let page = dev.get("/")?;
    let script = page.split('"').find(|value| value.ends_with(".js"));
    let script = script.context("the page at / is not the built console")?;
    let code = dev.get(&format!("/{}", script.trim_start_matches(['.', '/'])))?;
    ensure!(
        code.contains("transforms"),
        "{script} is not the console's code"
    );
    dev.stop()
}

fn free_ports() -> Result<[u16; 2]> {
    let bind = || TcpListener::bind("127.0.0.1:0");
    let (first, second) = (bind()?, bind()?);
    Ok([first.local_addr()?.port(), second.local_addr()?.port()])
}
