//! Finds the programs that the chores need, and installs those that are missing.

use crate::paths;
use crate::shell::{self, Run, command, program_in};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Tool {
    /// Says what is needed, for people who must install it themselves.
    name: &'static str,
    /// A shell command that succeeds if the tool is there.
    probe: &'static str,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    Debian(&'static str),
    /// For tools whose Debian package is too old: a folder in the cache, and its package.
    CondaForge(&'static str, &'static str),
}

pub const C_TOOLCHAIN: Tool = Tool {
    name: "a C toolchain with make, pkg-config, and the headers of OpenSSL and zlib",
    probe: "c++ --version && make --version && pkg-config --exists openssl zlib",
    source: Source::Debian("build-essential pkg-config libssl-dev zlib1g-dev"),
};
pub const JAVA: Tool = Tool {
    name: "a JDK, version 17 or later, and Maven",
    probe: "javac --version | grep -E '^javac (1[7-9]|[2-9][0-9])' && command -v mvn",
    source: Source::Debian("default-jdk-headless maven"),
};
pub const JAVA_21: Tool = Tool {
    name: "Java 21 or later, for the schema registry",
    probe: r#"for java in java /usr/lib/jvm/*/bin/java; do $java -version 2>&1; done | grep -E 'version "(2[1-9]|[3-9][0-9])'"#,
    source: Source::CondaForge("java", "openjdk=21"),
};
pub const PROMETHEUS: Tool = Tool {
    name: "Prometheus",
    probe: "command -v prometheus",
    source: Source::Debian("prometheus"),
};
pub const POSTGRES: Tool = Tool {
    name: "PostgreSQL, with its server",
    probe: "command -v psql && { command -v initdb || ls /usr/lib/postgresql/*/bin/initdb; }",
    source: Source::Debian("postgresql"),
};
pub const SQLITE: Tool = Tool {
    name: "SQLite's shell, version 3.38 or later",
    probe: r#"sqlite3 :memory: "SELECT '{}' ->> 'a'""#,
    source: Source::Debian("sqlite3"),
};
pub const GO: Tool = Tool {
    name: "Go 1.26 or later",
    probe: r"go version | grep -E 'go1\.(2[6-9]|[3-9][0-9])'",
    source: Source::CondaForge("go", "go-nocgo=1.26"),
};
pub const NODE: Tool = Tool {
    name: "Node.js 20.19 or later, with npm",
    probe: r"node --version | grep -E '^v(20\.(19|[2-9][0-9])|2[2-9]|[3-9][0-9])' && command -v npm",
    source: Source::CondaForge("node", "nodejs=22"),
};
pub const PYTHON: Tool = Tool {
    name: "Python 3.10 or later, with its venv module",
    probe: "python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'",
    source: Source::Debian("python3 python3-venv"),
};
pub const CHROMIUM: Tool = Tool {
    name: "Chromium",
    probe: "command -v chromium || command -v chromium-browser || command -v google-chrome",
    source: Source::Debian("chromium"),
};
pub const UTILITIES: Tool = Tool {
    name: "curl, git and openssl",
    probe: "command -v curl && command -v git && command -v openssl",
    source: Source::Debian("ca-certificates curl git openssl"),
};
pub const WASI_LIBC: Tool = Tool {
    name: "wasi-libc in /usr/lib/wasm32-wasi",
    probe: "test -f /usr/lib/wasm32-wasi/crt1-command.o",
    source: Source::Debian("wasi-libc"),
};

pub fn ensure(tools: &[Tool]) -> Result<()> {
    for tool in tools.iter().filter(|tool| !tool.is_present()) {
        let failure = || format!("this needs {}; install that, and try again", tool.name);
        tool.install().with_context(failure)?;
        ensure!(tool.is_present(), failure());
    }
    Ok(())
}

impl Tool {
    fn is_present(&self) -> bool {
        succeeds(self.probe)
    }

    fn install(&self) -> Result<()> {
        match self.source {
            Source::Debian(packages) => install_from_debian(packages),
            Source::CondaForge(folder, package) => {
                let prefix = conda_prefix(folder)?;
                shell::export("PATH", path_with(&prefix.join("bin"))?);
                if self.is_present() {
                    return Ok(());
                }
                install_from_conda_forge(&prefix, package)
            }
        }
    }
}

fn succeeds(script: &str) -> bool {
    command(".", "sh -c").arg(script).read().is_ok()
}

fn install_from_debian(packages: &str) -> Result<()> {
    ensure!(
        succeeds("command -v apt-get"),
        "there is no apt-get to install it with"
    );
    eprintln!("Installing the system packages {packages}");
    let as_root = if succeeds("test $(id -u) = 0") {
        "env"
    } else {
        "sudo"
    };
    let apt = format!("{as_root} DEBIAN_FRONTEND=noninteractive apt-get -qq");
    command(".", &format!("{apt} update")).run()?;
    command(
        ".",
        &format!("{apt} install --no-install-recommends {packages}"),
    )
    .run()
}

pub fn has_micromamba() -> bool {
    succeeds("command -v micromamba")
}

pub fn conda_prefix(folder: &str) -> Result<PathBuf> {
    Ok(paths::cache()?.join("tools").join(folder))
}

pub fn install_from_conda_forge(prefix: &Path, packages: &str) -> Result<()> {
    ensure!(
        has_micromamba(),
        "there is no micromamba to install it with"
    );
    eprintln!("Installing {packages} into {}", prefix.display());
    // An interrupted attempt leaves a folder that micromamba would refuse.
    std::fs::remove_dir(paths::emptied(prefix.into())?)?;
    let args = format!("create --yes --quiet --override-channels --channel conda-forge {packages}");
    let mut create = program_in(".", "micromamba", &args);
    create
        .arg("--prefix")
        .arg(prefix)
        .run_within(Duration::from_secs(20 * 60))
}

/// The PATH, with `folder` first.
pub fn path_with(folder: &Path) -> Result<std::ffi::OsString> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::iter::once(folder.into()).chain(std::env::split_paths(&path));
    Ok(std::env::join_paths(folders)?)
}
