//! Client settings: the user's, and those that the guarantee rests on.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::client::Conf;
use super::ffi::c_string;
use super::signals::Signals;
use super::tokens::Tokens;
use crate::kafka::{self, SESSION_TIMEOUT};
use crate::sign_in::SignIn;

/// What the host sets itself, with librdkafka's aliases. Changing one could lose or double records.
const RESERVED: &[&str] = &[
    "acks",
    "allow.auto.create.topics",
    "api.version.fallback.ms",
    "api.version.request",
    "auto.commit.enable",
    "auto.offset.reset",
    "batch.size",
    "bootstrap.servers",
    "broker.version.fallback",
    "check.crcs",
    "delivery.report.only.error",
    "delivery.timeout.ms",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "fetch.error.backoff.ms",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "isolation.level",
    "log.queue",
    "message.max.bytes",
    "message.send.max.retries",
    "message.timeout.ms",
    "metadata.broker.list",
    "partition.assignment.strategy",
    "partitioner",
    "queuing.strategy",
    "request.required.acks",
    "retries",
    "transaction.timeout.ms",
    "transactional.id",
];

const COMMON: &[(&str, &str)] = &[
    ("client.id", "ichido"),
    ("socket.nagle.disable", "true"),
    ("socket.keepalive.enable", "true"),
    ("socket.timeout.ms", "5000"),
    ("socket.connection.setup.timeout.ms", "15000"),
    ("reconnect.backoff.ms", "50"),
    ("reconnect.backoff.max.ms", "1000"),
    ("retry.backoff.ms", "10"),
    ("retry.backoff.max.ms", "500"),
    ("topic.metadata.refresh.interval.ms", "30000"),
    ("enable.metrics.push", "false"),
];

/// Has no `Debug`, because it holds passwords.
#[derive(Clone)]
pub struct Settings {
    brokers: Arc<str>,
    user: Arc<[(String, String)]>,
    /// Raised once a coordinator has refused it as too short.
    pub(super) session_timeout: Arc<Mutex<Duration>>,
    tokens: Option<Arc<Tokens>>,
}

impl Settings {
    pub fn new(brokers: &str, user: Vec<(String, String)>, sign_in: Option<SignIn>) -> Result<Self> {
        for (name, _) in &user {
            // librdkafka also takes topic settings behind this prefix.
            // Those for its own tests put a mock in Kafka's place.
            if RESERVED.contains(&name.strip_prefix("topic.").unwrap_or(name)) || name.starts_with("test.") {
                bail!("the Kafka setting {name} cannot be changed: exactly-once depends on the host's own value");
            }
        }
        let session_timeout = Arc::new(Mutex::new(SESSION_TIMEOUT));
        let settings = Self { brokers: brokers.into(), user: user.into(), session_timeout, tokens: None };
        settings.conf(&[], &[])?;
        Ok(Self { tokens: sign_in.map(Tokens::start).transpose()?, ..settings })
    }

    /// As the coordinators have come to accept it.
    pub fn session_timeout(&self) -> Duration {
        let given = self.user.iter().rfind(|(name, _)| name == "session.timeout.ms");
        given.and_then(|(_, ms)| ms.parse().ok()).map_or(*self.session_timeout.lock(), Duration::from_millis)
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    /// The user's settings after the defaults, for the clients that are not librdkafka's.
    pub fn all(&self) -> Vec<(String, String)> {
        COMMON.iter().map(|&(name, value)| (name.into(), value.into())).chain(self.user.iter().cloned()).collect()
    }

    pub fn tokens(&self) -> Option<Arc<Tokens>> {
        self.tokens.clone()
    }

    pub(super) fn is_set_by_user(&self, name: &str) -> bool {
        self.user.iter().any(|(given, _)| given == name)
    }

    /// The user's settings override `tuning`, and nothing overrides `fixed`.
    pub(super) fn conf(&self, tuning: &[(&str, &str)], fixed: &[(&str, &str)]) -> kafka::Result<Conf> {
        let user = self.user.iter().map(|(name, value)| (&**name, &**value));
        let always = [("bootstrap.servers", &*self.brokers), ("allow.auto.create.topics", "false")];
        let mut conf = Conf::new(Signals::new(c_string(&self.brokers)?, self.tokens.clone()));
        let defaults = COMMON.iter().chain(tuning).copied();
        for (name, value) in defaults.chain(user).chain(always).chain(fixed.iter().copied()) {
            conf.set(name, value)?;
        }
        Ok(conf)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(name: &str, value: &str) -> String {
        let settings = Settings::new("localhost:1", vec![(name.into(), value.into())], None);
        settings.err().expect("refused").to_string()
    }

    #[test]
    fn refuses_reserved_and_unknown_settings_by_name() {
        for name in ["acks", "topic.request.required.acks", "isolation.level", "no.such.setting"] {
            assert!(refusal(name, "1").contains(name));
        }
    }

    #[test]
    fn a_refusal_never_repeats_the_value() {
        assert!(!refusal("security.protocol", "hunter2").contains("hunter2"));
    }
}
