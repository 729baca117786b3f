//! One node of Apache Kafka.

use std::collections::BTreeMap;
use std::fs;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use super::{java, maven};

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

/// Returns the folder that holds the broker's jars.
pub fn fetch(version: &str) -> Result<PathBuf> {
    ensure!(
        version.starts_with(|c: char| c.is_ascii_digit()) && version.chars().all(|c| c.is_ascii_digit() || c == '.'),
        "{version:?} is not a Kafka version such as 4.2.2"
    );
    maven::once(&format!("kafka/{version}"), "libs", |dir, draft| {
        fs::write(dir.join("pom.xml"), pom(version))?;
        maven::run(&format!("Apache Kafka {version}"), dir, ("copy-dependencies", "-DincludeScope=runtime"), draft)
    })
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

impl Node {
    /// Downloads and formats what is missing, and returns the command that runs the broker.
    pub fn prepare(&self) -> Result<Command> {
        let java = java::find("Kafka", LEAST_JAVA, [])?;
        if !self.overrides.iter().any(|(name, _)| name == "listeners") {
            java::check_port(self.port, "--kafka-port")?;
        }
        let libs = fetch(&self.version)?;
        dirs::create(&self.dir)?;
        let dir = std::path::absolute(&self.dir)?;
        let config = dir.join("server.properties");
        fs::write(&config, self.properties(&dir)?)?;
        if !dir.join("logs/meta.properties").exists() {
            format_storage(with_jars(&java, &libs), &config)?;
        }
        let mut broker = with_jars(&java, &libs);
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

fn with_jars(java: &Path, libs: &Path) -> Command {
    let mut command = crate::child::command(java);
    command
        .arg("-cp")
        .arg(libs.join("*"))
        .arg("-Dorg.slf4j.simpleLogger.showDateTime=true")
        .arg("-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS")
        .stdin(Stdio::null());
    command
}

fn format_storage(mut java: Command, config: &Path) -> Result<()> {
    let output = java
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_paths_for_java() {
        assert_eq!(escape_property("/é\\\n"), "/\\u00e9\\u005c\\u000a");
    }
}
