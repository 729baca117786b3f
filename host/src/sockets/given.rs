//! Reads the settings that librdkafka is given too.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};

/// The user's settings, by librdkafka's names. No message repeats a value, which may be a password.
pub struct Given<'a>(pub &'a [(String, String)]);

impl<'a> Given<'a> {
    /// The last value under a name or any of its aliases. An empty one is none.
    pub fn any_of(&self, names: &[&str]) -> Option<&'a str> {
        let found = self.0.iter().rfind(|(name, _)| names.contains(&name.strip_prefix("topic.").unwrap_or(name)));
        found.map(|(_, value)| &**value).filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.any_of(&[name])
    }

    pub fn word(&self, names: &[&str]) -> Option<String> {
        self.any_of(names).map(str::to_lowercase)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse =
            |text: &str| text.parse().ok().with_context(|| format!("the Kafka setting {name} must be a number"));
        self.text(name).map(parse).transpose()
    }

    pub fn millis(&self, name: &str) -> Result<Option<Duration>> {
        Ok(self.number(name)?.map(Duration::from_millis))
    }
}
