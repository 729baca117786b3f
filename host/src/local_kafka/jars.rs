//! Resolves Apache Kafka through Maven, once.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use crate::dirs;

const COPY_GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

/// Returns the folder that holds the broker's jars.
pub fn fetch(version: &str) -> Result<PathBuf> {
    ensure!(
        version.starts_with(|c: char| c.is_ascii_digit()) && version.chars().all(|c| c.is_ascii_digit() || c == '.'),
        "{version:?} is not a Kafka version such as 4.2.2"
    );
    let dir = std::path::absolute(dirs::cache()?.join("kafka").join(version))?;
    let libs = dir.join("libs");
    if libs.is_dir() {
        return Ok(libs);
    }
    dirs::create(&dir)?;
    let lock = File::create(dir.join("lock"))?;
    lock.lock()?;
    if !libs.is_dir() {
        // The folder gets its name only when whole, so an interrupted download is done again.
        let draft = dir.join("draft");
        fs::write(dir.join("pom.xml"), pom(version))?;
        run_maven(&dir, &draft, version)?;
        fs::rename(&draft, &libs)?;
    }
    Ok(libs)
}

fn pom(version: &str) -> String {
    let dependency = |group: &str, artifact: &str, version: &str| {
        format!(
            "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
             <version>{version}</version></dependency>"
        )
    };
    // Kafka's own POM names no logging back end.
    format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>ichido</groupId>\
         <artifactId>local-kafka</artifactId><version>1</version>\
         <dependencies>{}{}{}</dependencies></project>",
        dependency("org.apache.kafka", "kafka_2.13", version),
        dependency("org.slf4j", "slf4j-api", "2.0.17"),
        dependency("org.slf4j", "slf4j-simple", "2.0.17"),
    )
}

fn run_maven(dir: &Path, output: &Path, version: &str) -> Result<()> {
    let spawned = crate::child::command("mvn")
        .args(["--batch-mode", COPY_GOAL, "-DincludeScope=runtime"])
        .arg(format!("-DoutputDirectory={}", output.display()))
        .current_dir(dir)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn();
    let mut maven = match spawned {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "Maven is needed once, to download Apache Kafka, but `mvn` is not on the PATH. \
             Install it (`apt install maven`, `brew install maven`), or use a Kafka of your own \
             with `ichido serve --brokers`"
        ),
        other => other.context("cannot run mvn")?,
    };
    eprintln!("Downloading Apache Kafka {version} into {}", dir.display());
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
        "Maven could not download Apache Kafka {version}; check the network and Maven's proxy \
         settings. {}",
        first_error.unwrap_or_default()
    );
    Ok(())
}
