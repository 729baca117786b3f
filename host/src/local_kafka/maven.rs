//! Downloads through Maven, once.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use crate::dirs;

const PLUGIN: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1";

/// Returns the folder `name`, in the cache's folder `home`. If it is missing, `fill` gets that home and a draft of it.
pub fn once(home: &str, name: &str, fill: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<PathBuf> {
    let dir = std::path::absolute(dirs::cache()?.join(home))?;
    let whole = dir.join(name);
    if whole.is_dir() {
        return Ok(whole);
    }
    dirs::create(&dir)?;
    let lock = File::create(dir.join("lock"))?;
    lock.lock()?;
    if !whole.is_dir() {
        // The folder gets its name only when whole, so an interrupted download is done again.
        let draft = dir.join("draft");
        fill(&dir, &draft)?;
        fs::rename(&draft, &whole)?;
    }
    Ok(whole)
}

pub fn run(what: &str, dir: &Path, (goal, option): (&str, &str), output: &Path) -> Result<()> {
    let spawned = crate::child::command("mvn")
        .args(["--batch-mode", &format!("{PLUGIN}:{goal}"), option])
        .arg(format!("-DoutputDirectory={}", output.display()))
        .current_dir(dir)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn();
    let mut maven = match spawned {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "Maven is needed once, to download {what}, but `mvn` is not on the PATH. \
             Install it (`apt install maven`, `brew install maven`), or use a Kafka of your own \
             with `ichido serve --brokers`"
        ),
        other => other.context("cannot run mvn")?,
    };
    eprintln!("Downloading {what} into {}", dir.display());
    let progress = ProgressBar::new_spinner();
    progress.enable_steady_tick(Duration::from_millis(100));
    let mut first_error = None;
    let lines = BufReader::new(maven.stdout.take().context("mvn has no output")?).lines();
    for line in lines.map_while(Result::ok) {
        if line.contains("Downloaded from") && line.contains(".jar") {
            let file = line.split(' ').find(|word| word.ends_with(".jar"));
            let file = file.and_then(|url| url.rsplit('/').next()).unwrap_or("");
            if progress.is_hidden() {
                eprintln!("  {file}");
            }
            progress.set_message(file.to_owned());
        } else if line.starts_with("[ERROR]") {
            first_error.get_or_insert(line);
        }
    }
    progress.finish_and_clear();
    ensure!(
        maven.wait()?.success(),
        "Maven could not download {what}; check the network and Maven's proxy \
         settings. {}",
        first_error.unwrap_or_default()
    );
    Ok(())
}
