//! A token, and when to replace it.

use std::time::Duration;

use anyhow::Result;

use crate::runtime::now_ms;

/// Has no `Debug`, because it is a secret.
#[derive(Clone, PartialEq)]
pub struct Token {
    pub value: String,
    pub expires_ms: i64,
}

/// Gives a token, and how long to wait before asking for the next.
pub type TokenSource = Box<dyn FnMut() -> Result<(Token, Duration)> + Send>;

/// The cause of a failed fetch whose server asks to be left alone, in seconds.
#[derive(Debug, thiserror::Error)]
#[error("it is asked again in {} s", self.pause().as_secs())]
pub struct RetryAfter(pub u64);

impl RetryAfter {
    pub fn pause(&self) -> Duration {
        Duration::from_secs(self.0.clamp(1, 900))
    }
}

/// A broker ends a connection when the token that opened it expires, so one in use should be young.
pub fn renewed_early(token: Token) -> (Token, Duration) {
    let life_ms = token.expires_ms - now_ms();
    (token, Duration::from_millis((life_ms / 3).clamp(500, 3_600_000) as u64))
}
