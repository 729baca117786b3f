//! `cargo xtask upgrade`: runs tests/upgrade, which needs earlier releases beside this host.

use crate::guests::TEST_GUESTS;
use crate::shell::{Run, command, program_in};
use crate::wasm_toolchain::{BARE, Toolchain};
use crate::{binaries, paths, tools};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

struct Release {
    commit: &'static str,
    /// With `_BIN`, `_GUESTS` and `_SOURCE`, the variables that tell the tests where those are.
    variable: &'static str,
    samples: &'static [&'static str],
}

/// What each stored must open whole. Only the last one's hosts may run beside this one.
const RELEASES: [Release; 2] = [
    Release {
        commit: "9540110",
        variable: "ICHIDO_FIRST_RELEASE",
        samples: &["window-totals"],
    },
    Release {
        commit: "4fadb34",
        variable: "ICHIDO_RELEASED",
        samples: &["counter", "identity", "join", "roll-up", "window-totals"],
    },
];

pub fn run() -> Result<()> {
    tools::ensure(&[tools::C_TOOLCHAIN, tools::UTILITIES, tools::JAVA])?;
    tools::ensure(&[tools::GO, tools::NODE, tools::PYTHON])?;
    let mut test = command("tests", "go test -count=1 -timeout=30m -v ./upgrade");
    for release in &RELEASES {
        let source = release.extract()?;
        let binary_variable = format!("{}_BIN", release.variable);
        let binary = paths::from_variable(&binary_variable)
            .map_or_else(|| release.build_host(&source), Ok)?;
        test.env(binary_variable, binary);
        let guests = release.build_guests(&source)?;
        test.env(format!("{}_GUESTS", release.variable), guests);
        test.env(format!("{}_SOURCE", release.variable), source);
    }
    let host = binaries::host("--package ichido")?;
    program_in(".", &host, "kafka --fetch").run()?;
    test.env("ICHIDO_BIN", host)
        .env("RUSTC", Toolchain::find_or_install(BARE)?.rustc())
        // The first release does not know the flag that later brokers need.
        .env_remove("ICHIDO_TEST_KAFKA_VERSION")
        .run()
}

impl Release {
    fn folder(&self) -> PathBuf {
        paths::target().join(format!("released-{}", self.commit))
    }

    /// A target folder of its own, so that nothing takes the place of a current build.
    fn target(&self) -> PathBuf {
        self.folder().join("target")
    }

    /// The files bear the commit's time, so cargo builds nothing twice.
    fn extract(&self) -> Result<PathBuf> {
        let source = paths::emptied(self.folder().join("source"))?;
        let archive = self.folder().join("source.tar");
        command(".", &format!("git archive {} --output", self.commit))
            .arg(&archive)
            .run()
            .context("this needs a clone with its history")?;
        command(&source, "tar -xf").arg(&archive).run()?;
        Ok(source)
    }

    fn build_host(&self, source: &Path) -> Result<PathBuf> {
        let commit = self.commit;
        eprintln!("Building the release {commit}; the first time, this takes some minutes");
        command(source, "cargo build --locked --package ichido")
            .env("CARGO_TARGET_DIR", self.target())
            .run()?;
        Ok(self.target().join("debug/ichido"))
    }

    /// Returns their folder. Today's guests may import what the release does not provide, and store
    /// their windows in another way.
    fn build_guests(&self, source: &Path) -> Result<PathBuf> {
        let toolchain = Toolchain::find_or_install(BARE)?;
        let guests = paths::emptied(self.folder().join("guests"))?;
        for (workspace, names) in [(TEST_GUESTS, &["puppet"][..]), ("samples", self.samples)] {
            toolchain
                .cargo(source.join(workspace), "build")?
                .arg("--locked")
                .args(names.iter().flat_map(|name| ["--package", name]))
                .env("CARGO_TARGET_DIR", self.target())
                .run()?;
            for name in names {
                let built = format!("{BARE}/release/{}.wasm", name.replace('-', "_"));
                let published = guests.join(format!("{name}.wasm"));
                fs::copy(self.target().join(&built), published)
                    .with_context(|| format!("cannot copy {built}"))?;
            }
        }
        Ok(guests)
    }
}
