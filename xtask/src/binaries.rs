//! Builds the console, and the host that embeds it.

use crate::shell::{Run, command};
use crate::{paths, tools};
use anyhow::{Result, ensure};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

pub fn console_packages() -> Result<()> {
    tools::ensure(&[tools::NODE])?;
    let wanted = fs::read(paths::root().join("web/package-lock.json"))?;
    let installed = paths::root().join("web/node_modules/.installed-from.json");
    if fs::read(&installed).ok().as_ref() != Some(&wanted) {
        command(
            "web",
            "npm ci --include=dev --prefer-offline --no-audit --no-fund",
        )
        .run()?;
        fs::write(installed, wanted)?;
    }
    Ok(())
}

pub fn console() -> Result<()> {
    console_packages()?;
    command("web", "npm run --silent build").run()
}

/// ICHIDO_BIN if it is set; otherwise the console and then the host are built, with these flags.
pub fn host(flags: &str) -> Result<PathBuf> {
    if let Some(given) = given("ICHIDO_BIN")? {
        return Ok(given);
    }
    console()?;
    cargo_build("ichido", flags)
}

pub fn floor() -> Result<PathBuf> {
    given("FLOOR_BIN")?.map_or_else(|| cargo_build("floor", "--release --package floor"), Ok)
}

fn given(variable: &str) -> Result<Option<PathBuf>> {
    let path = paths::from_variable(variable);
    ensure!(
        path.as_ref().is_none_or(|path| path.is_file()),
        "{variable} names no file"
    );
    Ok(path)
}

pub fn build_command(flags: &str) -> Command {
    command(".", &format!("cargo build --locked {flags}"))
}

fn cargo_build(name: &str, flags: &str) -> Result<PathBuf> {
    tools::ensure(&[tools::C_TOOLCHAIN])?;
    eprintln!("Building {name}; the first time, this takes some minutes");
    build_command(flags).run()?;
    let profile = if flags.contains("--release") {
        "release"
    } else {
        "debug"
    };
    Ok(paths::target().join(profile).join(name))
}
