//! Where files go by default, and how they are written.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

fn under_home(xdg_variable: &str, fallback: &str) -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let base = variable(xdg_variable)
        .map(PathBuf::from)
        .or_else(|| variable("HOME").map(|home| Path::new(&home).join(fallback)))
        .with_context(|| format!("neither HOME nor {xdg_variable} is set"))?;
    Ok(base.join("ichido"))
}

pub fn cache() -> Result<PathBuf> {
    match std::env::var_os("ICHIDO_CACHE_DIR") {
        Some(dir) => Ok(dir.into()),
        None => under_home("XDG_CACHE_HOME", ".cache"),
    }
}

pub fn data() -> Result<PathBuf> {
    under_home("XDG_DATA_HOME", ".local/share")
}

pub fn create(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))
}

/// Creates `dir` and holds it against other processes until the file is dropped.
pub fn lock(dir: &Path) -> Result<File> {
    create(dir)?;
    let file = File::create(dir.join("lock")).with_context(|| format!("cannot write in {}", dir.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!("the data directory {} is in use by another host; give each its own --data-dir", dir.display())
        }
        Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", dir.display())),
    }
}

/// A reader sees the old file or the whole new one.
pub fn write_atomically(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    parts.iter().try_for_each(|part| draft.write_all(part))?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(path).map(drop)?)
}
