//! Where things are. Every path is absolute.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask is in the repository")
}

pub fn from_variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}

pub fn target() -> PathBuf {
    from_variable("CARGO_TARGET_DIR").unwrap_or_else(|| root().join("target"))
}

/// The same folder that the host keeps Kafka in.
pub fn cache() -> Result<PathBuf> {
    from_variable("ICHIDO_CACHE_DIR")
        .or_else(|| Some(from_variable("XDG_CACHE_HOME")?.join("ichido")))
        .or_else(|| Some(from_variable("HOME")?.join(".cache/ichido")))
        .context("set HOME or ICHIDO_CACHE_DIR")
}

/// Makes `folder` exist and be empty.
pub fn emptied(folder: PathBuf) -> Result<PathBuf> {
    let failure = || format!("cannot empty {}", folder.display());
    if folder.exists() {
        std::fs::remove_dir_all(&folder).with_context(failure)?;
    }
    std::fs::create_dir_all(&folder).with_context(failure)?;
    Ok(folder)
}
