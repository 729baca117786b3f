//! The host's id, which its data directory keeps.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::cluster::Identity;
use crate::dirs;
use crate::model::names;
use crate::runtime::new_id;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    #[serde(default)]
    host: String,
}

/// The directory is this process's until the file is dropped.
pub fn claim(data_dir: &Path) -> Result<(Identity, File)> {
    let lock = dirs::lock(data_dir)?;
    let path = data_dir.join("identity.json");
    let stored = std::fs::read(&path).ok().and_then(|json| serde_json::from_slice::<Stored>(&json).ok());
    if let Some(Stored { format, .. }) = stored {
        ensure!(format <= FORMAT, "{} has format {format}, from a newer release of Ichido", path.display());
    }
    let host = match stored.filter(|stored| names::check_name(&stored.host).is_ok()) {
        Some(stored) => stored.host,
        // Losing an identity loses nothing: to the others, this is a new host.
        None => {
            let stored = Stored { format: FORMAT, host: new_id() };
            dirs::write_atomically(&path, &[&serde_json::to_vec(&stored)?])
                .with_context(|| format!("cannot write {}", path.display()))?;
            stored.host
        }
    };
    Ok((Identity::starting_now(host), lock))
}
