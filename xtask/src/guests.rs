//! Builds Rust guests into one folder of `NAME.wasm`.

use crate::paths;
use crate::shell::Run;
use crate::wasm_toolchain::{BARE, Toolchain, WASI};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

pub const TEST_GUESTS: &str = "tests/guests";
pub const REDPANDA_GUESTS: &str = "tests/guests/redpanda";
pub const NEXMARK_GUESTS: &str = "bench/nexmark/guests";

pub fn folder() -> PathBuf {
    paths::target().join("guests")
}

pub fn samples() -> Result<PathBuf> {
    build_workspace("samples")
}

pub fn samples_and_test_guests() -> Result<PathBuf> {
    samples()?;
    build_workspace(TEST_GUESTS)
}

pub fn nexmark() -> Result<PathBuf> {
    build_workspace(NEXMARK_GUESTS)
}

pub fn all() -> Result<PathBuf> {
    samples_and_test_guests()?;
    build_components()?;
    build_redpanda()?;
    Ok(folder())
}

fn build_workspace(workspace: &str) -> Result<PathBuf> {
    eprintln!("Building the guests in {workspace}/");
    let toolchain = Toolchain::find_or_install(BARE)?;
    toolchain.cargo(workspace, "build")?.arg("--locked").run()?;
    for member in fs::read_dir(paths::root().join(workspace))? {
        let member = member?;
        let manifest = fs::read_to_string(member.path().join("Cargo.toml"));
        if manifest.is_ok_and(|manifest| manifest.contains("cdylib")) {
            let name = member.file_name().to_string_lossy().into_owned();
            publish(&toolchain.artifact(&name.replace('-', "_")), &name)?;
        }
    }
    Ok(folder())
}

/// Links the puppets again, with the linker that Rust ships for making components.
fn build_components() -> Result<()> {
    let toolchain = Toolchain::find_or_install(BARE)?;
    // Generated bindings embed their WIT; the SDK's hand-made ones do not.
    for (package, wit) in [("puppet", Some("puppet/wit")), ("puppet-record", None)] {
        let mut cargo = toolchain.cargo(TEST_GUESTS, "rustc")?;
        cargo.args([
            "--locked",
            "--package",
            package,
            "--",
            "-Clinker=wasm-component-ld",
        ]);
        cargo.args(wit.map(|wit| format!("-Clink-arg=--component-type={wit}")));
        cargo.run()?;
        let built = toolchain.artifact(&package.replace('-', "_"));
        publish(&built, &format!("{package}-component"))?;
    }
    Ok(())
}

fn build_redpanda() -> Result<()> {
    eprintln!("Building the guests in {REDPANDA_GUESTS}/");
    let toolchain = Toolchain::find_or_install(WASI)?;
    toolchain
        .cargo(REDPANDA_GUESTS, "build")?
        .arg("--locked")
        .run()?;
    let names = ["redpanda-puppet", "redpanda-registry"];
    names
        .iter()
        .try_for_each(|name| publish(&toolchain.artifact(name), name))
}

fn publish(built: &Path, name: &str) -> Result<()> {
    fs::create_dir_all(folder())?;
    let copied = fs::copy(built, folder().join(format!("{name}.wasm")));
    copied
        .map(drop)
        .with_context(|| format!("cannot copy {}", built.display()))
}
