//! A topic's settings.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct TopicConfig(pub BTreeMap<String, String>);

impl TopicConfig {
    pub fn number(&self, name: &str) -> Option<i64> {
        self.0.get(name)?.parse().ok()
    }

    fn has(&self, name: &str, word: &str) -> bool {
        self.0.get(name).is_some_and(|list| list.split(',').any(|item| item.trim() == word))
    }

    pub fn compacted(&self) -> bool {
        self.has("cleanup.policy", "compact")
    }

    /// Whether Kafka will delete records for their age or the log's size.
    pub fn expires(&self) -> bool {
        let limited = |name| self.number(name).is_some_and(|limit| limit >= 0);
        self.has("cleanup.policy", "delete") && (limited("retention.ms") || limited("retention.bytes"))
    }

    /// How long after its timestamp a record may be deleted. `None` is never.
    pub fn retention_ms(&self) -> Option<i64> {
        self.number("retention.ms").filter(|&ms| ms >= 0 && self.has("cleanup.policy", "delete"))
    }

    pub fn allows_unclean_leaders(&self) -> bool {
        self.has("unclean.leader.election.enable", "true")
    }

    pub fn stamps_on_append(&self) -> bool {
        self.has("message.timestamp.type", "LogAppendTime")
    }

    pub fn max_message_bytes(&self) -> usize {
        self.number("max.message.bytes").map_or(1_048_588, |bytes| bytes as usize)
    }

    pub fn tombstone_retention_ms(&self) -> i64 {
        self.number("delete.retention.ms").unwrap_or(86_400_000)
    }
}
