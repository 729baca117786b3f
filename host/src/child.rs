//! Other programs that Ichido runs.

use std::ffi::OsStr;
use std::process::Command;

/// It gets this process's environment, without Ichido's tokens, secrets and Kafka passwords.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ICHIDO_")) {
        command.env_remove(name);
    }
    command
}
