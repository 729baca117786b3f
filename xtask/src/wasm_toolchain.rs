//! A Rust toolchain that can build for WebAssembly.

use crate::paths;
use crate::shell::{Run, command, program_in};
use crate::tools;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub const BARE: &str = "wasm32-unknown-unknown";
pub const WASI: &str = "wasm32-wasip1";

const CONDA_PACKAGES: &str = "rust=1.96.0 rust-src=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0";
/// Where its server is out of reach, rustup waits for ever.
const RUSTUP_LIMIT: Duration = Duration::from_secs(180);

pub struct Toolchain {
    target: &'static str,
    /// The programs of the toolchain in the cache; `None` is the user's own toolchain.
    bin: Option<PathBuf>,
}

impl Toolchain {
    pub fn find_or_install(target: &'static str) -> Result<Self> {
        if has_target(Path::new("rustc"), target) {
            return Ok(Self { target, bin: None });
        }
        let prefix = tools::conda_prefix("rust-wasm")?;
        let is_cached = has_target(&prefix.join("bin/rustc"), BARE)
            && prefix.join("lib/rustlib/src/rust/library").is_dir();
        if !is_cached && !tools::has_micromamba() {
            let add = command(".", "rustup target add")
                .arg(target)
                .run_within(RUSTUP_LIMIT);
            add.with_context(|| format!("Rust's {target} target, or micromamba, is needed"))?;
            return Ok(Self { target, bin: None });
        }
        if !is_cached {
            tools::install_from_conda_forge(&prefix, CONDA_PACKAGES)?;
        }
        let bin = Some(prefix.join("bin"));
        Ok(Self { target, bin })
    }

    /// What to set RUSTC to, for `ichido build`.
    pub fn rustc(&self) -> PathBuf {
        self.program("rustc")
    }

    fn program(&self, name: &str) -> PathBuf {
        self.bin.as_ref().map_or(name.into(), |bin| bin.join(name))
    }

    /// A cargo subcommand for this target, in the release profile. Arguments after `--` may follow.
    pub fn cargo(&self, folder: impl AsRef<Path>, subcommand: &str) -> Result<Command> {
        // Cargo would look for clippy among rustup's programs first.
        let program = if subcommand == "clippy" {
            "cargo-clippy"
        } else {
            "cargo"
        };
        let args = format!("{subcommand} --quiet --release --target {}", self.target);
        let mut cargo = program_in(folder, self.program(program), &args);
        cargo.env("CARGO_TARGET_DIR", self.target_dir());
        let Some(bin) = &self.bin else {
            return Ok(cargo);
        };
        cargo.env("PATH", tools::path_with(bin)?);
        cargo
            .env("CARGO", self.program("cargo"))
            .env("RUSTC", self.rustc());
        if self.target == WASI {
            // conda-forge has no standard library for WASI, so it is compiled against Debian's libc.
            tools::ensure(&[tools::WASI_LIBC])?;
            let libc = "/usr/lib/wasm32-wasi";
            let flags =
                format!("-Clink-self-contained=no -L{libc} -Clink-arg={libc}/crt1-command.o");
            cargo.arg("-Zbuild-std=std,panic_abort");
            cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", flags);
        }
        Ok(cargo)
    }

    fn target_dir(&self) -> PathBuf {
        paths::target().join(format!("guests-{}", self.target))
    }

    /// Where cargo leaves the module with this stem.
    pub fn artifact(&self, stem: &str) -> PathBuf {
        self.target_dir()
            .join(format!("{}/release/{stem}.wasm", self.target))
    }
}

fn has_target(rustc: &Path, target: &str) -> bool {
    let libraries = program_in(".", rustc, "--print target-libdir --target")
        .arg(target)
        .read();
    libraries.is_ok_and(|folder| Path::new(&folder).is_dir())
}
