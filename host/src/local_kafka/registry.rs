//! Apicurio Registry, which serves Confluent's API.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::{java, maven};
use crate::dirs;

pub const VERSION: &str = "3.3.3";
pub const DEFAULT_PORT: u16 = 18081;
const LEAST_JAVA: u32 = 21;

pub fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}/apis/ccompat/v7")
}

/// Returns the folder that holds it.
pub fn fetch() -> Result<PathBuf> {
    maven::once(&format!("apicurio/{VERSION}"), "app", |dir, draft| {
        let artifact = format!("-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all");
        maven::run(&format!("Apicurio Registry {VERSION}"), dir, ("copy", &artifact), draft)?;
        let archive = format!("apicurio-registry-app-{VERSION}-all.tar.gz");
        let unpacked = crate::child::command("tar")
            .args(["xzf", &archive])
            .current_dir(draft)
            .status()
            .context("cannot run tar")?;
        ensure!(unpacked.success(), "tar could not unpack {archive}");
        Ok(std::fs::remove_file(draft.join(archive))?)
    })
}

/// Downloads what is missing, and returns the command that runs it.
pub fn prepare(dir: &Path, port: u16) -> Result<Command> {
    let mut command = crate::child::command(java::find("The schema registry", LEAST_JAVA, java::installed())?);
    java::check_port(port, "--registry-port")?;
    dirs::create(dir)?;
    let settings = [
        "quarkus.http.host=127.0.0.1",
        &format!("quarkus.http.port={port}"),
        "quarkus.management.host=127.0.0.1",
        "quarkus.management.port=0",
        // With no delay, so that a record never outlives its schema.
        "apicurio.datasource.url=jdbc:h2:file:./schemas;WRITE_DELAY=0",
        // As Confluent's registry has it.
        "apicurio.rules.global.compatibility=BACKWARD",
    ];
    command
        .args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])
        .args(settings.map(|setting| format!("-D{setting}")));
    command.arg("-jar").arg(fetch()?.join("quarkus-run.jar")).current_dir(dir).stdin(Stdio::null());
    Ok(command)
}
