//! A transform's state on its way out or in. A snapshot's file has a `Snapshot` on its first line,
//! and a `StateChange` on each of the others.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Bytes, OwnedHeader};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Snapshot {
    /// Of the file.
    pub format: u32,
    pub transform: String,
    /// Names this moment of the transform. Each page is asked for with it.
    pub token: String,
    /// How many tasks the state has.
    pub partitions: i32,
    /// Whether every entry and timer is under its record's key, so that they can move to another number of tasks.
    #[serde(default)]
    pub has_only_record_keys: bool,
    /// In the spec's order.
    pub inputs: Vec<SnapshotInput>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SnapshotInput {
    pub topic: String,
    pub topic_id: String,
    /// What the state is divided by. Left out, that is the partition number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_by: Option<String>,
    /// Where its records' event time was read. Left out, that is Kafka's timestamp.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_field: Option<String>,
    /// By partition, the next offset to process.
    pub offsets: Vec<i64>,
}

/// Of two for one key, the later stands.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StateChange {
    pub partition: i32,
    pub kind: StateChangeKind,
    pub key: Bytes,
    /// Left out, the entry is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Bytes>,
    /// Left out, the timer is cancelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<i64>,
    /// Of a routed record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<OwnedHeader>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StateChangeKind {
    Entry,
    EventTimeTimer,
    WallTimeTimer,
    /// The task's event time.
    EventTime,
    /// What the host has learned of the task's guest.
    Notes,
    /// A record that had been routed to the task, and not yet handled.
    RoutedRecord,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SnapshotPage {
    pub changes: Vec<StateChange>,
    /// Pass it as `from` for the next page. Null after the last.
    #[schema(required)]
    pub next: Option<i64>,
}

/// State that is being filled, and that a reset can then put in place.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Import {
    pub id: String,
    /// The transform as it stands.
    pub target: Snapshot,
    /// For the reset that puts it in place.
    pub offsets: Vec<Place>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Place {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}
