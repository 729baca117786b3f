//! Who this host is. A restarted host keeps its id, and so takes its predecessor's place in each
//! group, and ends its open transactions, at once.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{clock, dirs, text};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    #[serde(default)]
    host: String,
}

pub struct Identity {
    pub host: String,
    /// New for each process, to tell two apart that were started on copies of one directory.
    pub boot: String,
    pub started_at: i64,
    _lock: File,
}

impl Identity {
    pub fn claim(data_dir: &Path) -> Result<Self> {
        let lock = dirs::lock(data_dir)?;
        let path = data_dir.join("identity.json");
        let stored = std::fs::read(&path).ok().and_then(|json| serde_json::from_slice::<Stored>(&json).ok());
        if let Some(Stored { format, .. }) = stored {
            ensure!(format <= FORMAT, "{} has format {format}, from a newer release of Ichido", path.display());
        }
        let host = match stored.filter(|stored| crate::names::check_name(&stored.host).is_ok()) {
            Some(stored) => stored.host,
            // Losing an identity loses nothing: to the others, this is a new host.
            None => {
                let stored = Stored { format: FORMAT, host: text::new_id() };
                dirs::write_atomically(&path, &[&serde_json::to_vec(&stored)?])
                    .with_context(|| format!("cannot write {}", path.display()))?;
                stored.host
            }
        };
        Ok(Self { host, boot: text::new_id(), started_at: clock::now_ms(), _lock: lock })
    }
}
