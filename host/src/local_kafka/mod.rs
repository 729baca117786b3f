//! A real Apache Kafka broker on loopback, for `ichido dev` and for the tests.

mod jars;

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

pub use jars::fetch;

use crate::dirs;

/// Not the newest: 4.3.0 to 4.4.0 drop transaction markers, and so double or lose records (KAFKA-20734).
pub const DEFAULT_VERSION: &str = "4.2.2";
pub const DEFAULT_PORT: u16 = 19092;
const LEAST_JAVA: u32 = 17;
/// Fixed, so that nodes formatted one by one form a cluster.
const CLUSTER_ID: &str = "aWNoaWRvLWxvY2FsLWthZg";

pub struct Node {
    pub dir: PathBuf,
    pub version: String,
    pub id: u32,
    pub port: u16,
    /// Without it, the port after `port`, or any free one.
    pub controller_port: Option<u16>,
    pub voters: Option<String>,
    pub heap: String,
    pub overrides: Vec<(String, String)>,
}

impl Node {
    /// Downloads and formats what is missing, and returns the command that runs the broker.
    pub fn prepare(&self) -> Result<Command> {
        check_java()?;
        if !self.overrides.iter().any(|(name, _)| name == "listeners") {
            check_port(self.port)?;
        }
        let libs = fetch(&self.version)?;
        dirs::create(&self.dir)?;
        let dir = std::path::absolute(&self.dir)?;
        let config = dir.join("server.properties");
        fs::write(&config, self.properties(&dir)?)?;
        if !dir.join("logs/meta.properties").exists() {
            format_storage(&libs, &config)?;
        }
        let mut broker = java(&libs);
        broker.arg(format!("-Xmx{}", self.heap)).args(["-XX:+ExitOnOutOfMemoryError", "kafka.Kafka"]).arg(config);
        Ok(broker)
    }

    fn properties(&self, dir: &Path) -> Result<String> {
        let controller_port = match self.controller_port {
            Some(port) => port,
            None => TcpListener::bind((Ipv4Addr::LOCALHOST, self.port.wrapping_add(1)))
                .or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?
                .local_addr()?
                .port(),
        };
        let id = self.id.to_string();
        let logs = dir.join("logs").display().to_string();
        let client = format!("PLAINTEXT://127.0.0.1:{}", self.port);
        let listeners = format!("{client},CONTROLLER://127.0.0.1:{controller_port}");
        let only_voter = format!("{id}@127.0.0.1:{controller_port}");
        let mut properties = BTreeMap::from([
            ("node.id", id.as_str()),
            ("process.roles", "broker,controller"),
            ("log.dirs", &logs),
            ("listeners", &listeners),
            ("advertised.listeners", &client),
            ("controller.listener.names", "CONTROLLER"),
            ("controller.quorum.voters", self.voters.as_ref().unwrap_or(&only_voter)),
            ("offsets.topic.replication.factor", "1"),
            ("offsets.topic.num.partitions", "1"),
            ("transaction.state.log.replication.factor", "1"),
            ("transaction.state.log.min.isr", "1"),
            ("transaction.state.log.num.partitions", "1"),
            ("transaction.abort.timed.out.transaction.cleanup.interval.ms", "1000"),
            ("group.initial.rebalance.delay.ms", "0"),
            ("auto.create.topics.enable", "false"),
            ("log.cleaner.dedupe.buffer.size", "33554432"),
        ]);
        properties.extend(self.overrides.iter().map(|(name, value)| (&**name, &**value)));
        Ok(properties.iter().map(|(name, value)| format!("{name}={}\n", escape_property(value))).collect())
    }
}

/// Java reads a properties file as Latin-1, with backslash escapes.
fn escape_property(value: &str) -> String {
    value
        .encode_utf16()
        .map(|unit| match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') if byte != b'\\' => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        })
        .collect()
}

fn java(libs: &Path) -> Command {
    let mut command = crate::child::command("java");
    command
        .arg("-cp")
        .arg(libs.join("*"))
        .arg("-Dorg.slf4j.simpleLogger.showDateTime=true")
        .arg("-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS")
        .stdin(Stdio::null());
    command
}

fn format_storage(libs: &Path, config: &Path) -> Result<()> {
    let output = java(libs)
        .args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])
        .args(["kafka.tools.StorageTool", "format", "--cluster-id", CLUSTER_ID])
        .arg("--config")
        .arg(config)
        .output()?;
    ensure!(
        output.status.success(),
        "Kafka could not format its directory: {}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}

fn check_port(port: u16) -> Result<()> {
    match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            bail!("port {port} is in use. Stop what listens there, or choose another with --kafka-port")
        }
        other => other.map(drop).with_context(|| format!("cannot listen on port {port}")),
    }
}

fn check_java() -> Result<()> {
    let remedy = "Install it (`apt install default-jre-headless`, `brew install openjdk`)";
    let Ok(output) = crate::child::command("java").arg("-version").output() else {
        bail!("Kafka needs Java {LEAST_JAVA} or later, but `java` is not on the PATH. {remedy}");
    };
    match java_major(&String::from_utf8_lossy(&output.stderr)) {
        Some(major) if major < LEAST_JAVA => {
            bail!("Kafka needs Java {LEAST_JAVA} or later, but `java` is {major}. {remedy}")
        }
        _ => Ok(()),
    }
}

fn java_major(banner: &str) -> Option<u32> {
    let version = banner.split_once("version \"")?.1;
    let version = version.strip_prefix("1.").unwrap_or(version);
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_old_and_new_java_banners() {
        assert_eq!(java_major("java version \"1.8.0_292\""), Some(8));
        assert_eq!(java_major("Picked up X\nopenjdk version \"21\" 2023"), Some(21));
        assert_eq!(java_major("nonsense"), None);
    }

    #[test]
    fn escapes_paths_for_java() {
        assert_eq!(escape_property("/é\\\n"), "/\\u00e9\\u005c\\u000a");
    }
}
