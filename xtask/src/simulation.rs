//! `cargo xtask sim`, and the proof that the simulation can fail.

use crate::guards::{GUARDS, Guard};
use crate::paths;
use crate::shell::{Run, command, program_in};
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};

/// With the whole workspace's features, so that it shares its dependencies with the host's build.
const BUILD: &str = "cargo build --locked --quiet --workspace --bin ichido-sim";
const SEEDS_TO_CATCH_ONE: &str = "5000";

fn binary() -> PathBuf {
    paths::target().join("debug/ichido-sim")
}

pub fn run(flags: &[&str]) -> Result<()> {
    if let ["--without-guards", names @ ..] = flags {
        return without_guards(names);
    }
    command(".", BUILD).run()?;
    program_in(".", binary(), "").args(flags).run()
}

/// Takes each guard out of a copy of the source, and runs seeds until one fails.
fn without_guards(names: &[&str]) -> Result<()> {
    let copy = paths::emptied(paths::target().join("without-guards"))?;
    command(".", "cp -R Cargo.toml Cargo.lock host sim xtask")
        .arg(&copy)
        .run()?;
    std::os::unix::fs::symlink(paths::root().join("bench"), copy.join("bench"))?;
    let mut missed = Vec::new();
    for guard in GUARDS {
        if !names.is_empty() && !names.contains(&guard.name) {
            continue;
        }
        let source = remove(guard, &copy)?;
        // Most are caught within seconds, so it is the builds that take the time.
        command(&copy, BUILD)
            .args(["--config", "profile.dev.package.ichido-sim.opt-level=0"])
            .env("CARGO_TARGET_DIR", paths::target())
            .run()?;
        fs::write(copy.join(guard.file), source)?;
        let output = program_in(".", binary(), "--skip-contract --seeds")
            .arg(SEEDS_TO_CATCH_ONE)
            .output()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        match printed.lines().next().filter(|_| !output.status.success()) {
            Some(finding) => println!("{:<22}{finding:.150}", guard.name),
            None => missed.push(guard.name),
        }
    }
    ensure!(missed.is_empty(), "no seed noticed the lack of {missed:?}");
    Ok(())
}

/// Returns the file as it was.
fn remove(guard: &Guard, root: &Path) -> Result<String> {
    let source = guard.source(root)?;
    let weakened = source.replace(guard.code, guard.without);
    fs::write(
        root.join(guard.file),
        format!("#![allow(warnings)]\n{weakened}"),
    )?;
    Ok(source)
}

/// CI's share: a minute of seeds, and a check that the list of guards still fits the source.
pub fn check() -> Result<()> {
    for guard in GUARDS {
        guard.source(paths::root())?;
    }
    run(&["--seconds", "60"])
}
