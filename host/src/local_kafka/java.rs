//! Finds a Java that is new enough, and a port that is free.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// Where systems put them.
const INSTALLATIONS: [(&str, &str); 2] =
    [("/usr/lib/jvm", "bin/java"), ("/Library/Java/JavaVirtualMachines", "Contents/Home/bin/java")];

fn major(banner: &str) -> Option<u32> {
    let version = banner.split_once("version \"")?.1;
    let version = version.strip_prefix("1.").unwrap_or(version);
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// JAVA_HOME's, and the others that are installed. Many systems default to one that is too old for the registry.
pub fn installed() -> impl Iterator<Item = PathBuf> {
    let found = INSTALLATIONS.into_iter().flat_map(|(folder, program)| {
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(move |entry| entry.path().join(program))
    });
    std::env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin/java")).into_iter().chain(found)
}

/// The one on the PATH, or if that is too old, one of the others.
pub fn find(what: &str, least: u32, others: impl IntoIterator<Item = PathBuf>) -> Result<PathBuf> {
    let version = |java: &Path| {
        let output = crate::child::command(java).arg("-version").output().ok()?;
        Some(major(&String::from_utf8_lossy(&output.stderr)).unwrap_or(least))
    };
    let remedy = format!(
        "Install it (`apt install openjdk-{least}-jre-headless`, `brew install openjdk`), and put it on the PATH"
    );
    let Some(found) = version("java".as_ref()) else {
        bail!("{what} needs Java {least} or later, but `java` is not on the PATH. {remedy}");
    };
    if found >= least {
        return Ok("java".into());
    }
    others
        .into_iter()
        .find(|java| version(java) >= Some(least))
        .with_context(|| format!("{what} needs Java {least} or later, but `java` is {found}. {remedy}"))
}

pub fn check_port(port: u16, flag: &str) -> Result<()> {
    match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            bail!("port {port} is in use. Stop what listens there, or choose another with {flag}")
        }
        other => other.map(drop).with_context(|| format!("cannot listen on port {port}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_old_and_new_java_banners() {
        assert_eq!(major("java version \"1.8.0_292\""), Some(8));
        assert_eq!(major("Picked up X\nopenjdk version \"21\" 2023"), Some(21));
        assert_eq!(major("nonsense"), None);
    }

    #[test]
    fn a_java_that_is_too_old_is_named() {
        let message = find("The registry", 999, installed()).unwrap_err().to_string();
        assert!(
            message.starts_with("The registry needs Java 999 or later") && message.contains("apt install"),
            "{message}"
        );
    }
}
