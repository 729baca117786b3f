//! Lines for `ichido logs`. Logging is not transactional: a record that is retried logs again.
//!
//! ```no_run
//! # let offset = 7;
//! ichido_sdk::log::warn(format_args!("no customer at offset {offset}"));
//! ```

use std::fmt::Display;

/// How much a line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Detail for the author.
    Debug,
    /// The ordinary course of things.
    Info,
    /// Something odd that was dealt with.
    Warn,
    /// Something wrong. The last such line is added to the message of a trap.
    Error,
}

/// Logs a line at this level.
pub fn write(level: Level, message: impl Display) {
    crate::host::log(level, &message.to_string());
}

/// Logs at [`Level::Debug`].
pub fn debug(message: impl Display) {
    write(Level::Debug, message);
}

/// Logs at [`Level::Info`].
pub fn info(message: impl Display) {
    write(Level::Info, message);
}

/// Logs at [`Level::Warn`].
pub fn warn(message: impl Display) {
    write(Level::Warn, message);
}

/// Logs at [`Level::Error`].
pub fn error(message: impl Display) {
    write(Level::Error, message);
}
