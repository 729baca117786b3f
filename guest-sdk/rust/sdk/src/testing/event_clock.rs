//! Works out event time for unit tests, by a simpler rule than the host's.

use std::collections::{BTreeMap, BTreeSet};

/// What the deployment's spec says about time.
#[derive(Default)]
pub struct Inputs {
    pub topics: BTreeSet<String>,
    /// The topics that another transform writes.
    pub upstream: BTreeSet<String>,
    pub out_of_order_ms: i64,
}

/// How far each input of one partition number has come.
#[derive(Clone, Default)]
pub struct EventClock {
    pub reached: BTreeMap<String, i64>,
    pub idle: BTreeSet<String>,
    /// Timestamps that do not count yet, with their topics.
    waiting: Vec<(String, i64)>,
}

impl EventClock {
    /// Notes a record that succeeded.
    pub fn see(&mut self, inputs: &Inputs, topic: &str, timestamp: Option<i64>) {
        self.idle.remove(topic);
        if let Some(timestamp) = timestamp.filter(|_| !inputs.upstream.contains(topic)) {
            self.waiting.push((topic.into(), timestamp));
        }
    }

    pub fn raise(&mut self, topic: &str, to: i64) {
        let reached = self.reached.entry(topic.into()).or_insert(to);
        *reached = to.max(*reached);
    }

    /// The least time of the inputs that are not idle, or the greatest if all are.
    pub fn read(&mut self, inputs: &Inputs, wall_time: i64) -> Option<i64> {
        for (topic, timestamp) in std::mem::take(&mut self.waiting) {
            match timestamp <= wall_time {
                true => self.raise(&topic, timestamp.saturating_sub(inputs.out_of_order_ms)),
                false => self.waiting.push((topic, timestamp)),
            }
        }
        let active = inputs.topics.difference(&self.idle);
        let least = active.map(|topic| self.reached.get(topic)).min();
        least
            .unwrap_or_else(|| self.reached.values().max())
            .copied()
    }
}
