//! What the host has learned of a task's guests, and keeps with their state.

use serde::{Deserialize, Serialize};

use crate::model::Holds;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub holds: Holds,
    /// Whether any entry or timer may be under another key than that of the record it came of. If
    /// none is, the host knows which task each belongs to, and can move them to another number of tasks.
    pub has_foreign_keys: bool,
}

impl Notes {
    pub fn decode(stored: &[u8]) -> Option<Self> {
        serde_json::from_slice(stored).ok()
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("notes have only string keys")
    }
}
