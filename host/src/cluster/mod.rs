//! What hosts share, all of it through Kafka: the catalog, module bytes, status reports, guest
//! logs, state queries, and the record of which revision handled what. It runs no guest.

mod blobs;
mod catalog_log;
mod examples;
mod feeder;
mod identity;
mod journal;
mod logs;
mod queries;
mod report;
mod roster;
mod spans;
mod topics;
pub mod written_topics;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use catalog_log::{CatalogLog, Request, WriteError};
pub use identity::Identity;
pub use logs::{LogLine, Logs};
pub use queries::{Queries, Question, StateEntry};
pub use report::*;
pub use roster::Roster;
pub use spans::{Replays, Span, Spans};
pub use topics::TopicPlan;

use crate::kafka::{self, Admin, Cause, Settings};
use crate::names::Namespace;

/// This host's connection to Kafka.
pub struct Link {
    pub settings: Settings,
    pub admin: Admin,
    pub namespace: Namespace,
    /// For the topics that Ichido creates. `None` is up to 3, as the brokers allow.
    pub replication_factor: Option<i32>,
    health: Mutex<kafka::Result<()>>,
}

impl Link {
    /// As of the last probe. Requests use it to fail at once rather than wait for a time-out.
    pub fn health(&self) -> kafka::Result<()> {
        self.health.lock().clone()
    }

    pub fn set_health(&self, health: kafka::Result<()>) {
        let before = std::mem::replace(&mut *self.health.lock(), health.clone());
        match (before, health) {
            (Err(_), Ok(())) => tracing::info!(brokers = self.settings.brokers(), "Kafka answers"),
            (before, Err(error)) if before.as_ref().err().is_none_or(|before| before.cause != error.cause) => {
                tracing::warn!(brokers = self.settings.brokers(), "{error}");
            }
            _ => {}
        }
    }
}

pub struct Cluster {
    pub name: String,
    pub link: Arc<Link>,
    pub identity: Identity,
    pub catalog: Arc<CatalogLog>,
    pub blobs: blobs::Blobs,
    pub roster: Arc<Roster>,
    pub logs: Arc<Logs>,
    pub queries: Arc<Queries>,
    pub spans: Spans,
    pub examples: examples::Examples,
    pub feeder: feeder::Feeder,
}

impl Cluster {
    /// Does not wait for Kafka.
    pub fn new(
        name: &str,
        settings: Settings,
        replication_factor: Option<i32>,
        identity: Identity,
    ) -> kafka::Result<Self> {
        let health = Mutex::new(Err(kafka::Error::unavailable(format!("waiting for Kafka at {}", settings.brokers()))));
        let link = Arc::new(Link {
            admin: Admin::new(&settings)?,
            settings,
            namespace: Namespace::new(name),
            replication_factor,
            health,
        });
        let roster = Arc::new(Roster::new(&link, &identity));
        Ok(Self {
            name: name.to_owned(),
            catalog: Arc::new(CatalogLog::new(&link, &roster)),
            blobs: blobs::Blobs::new(&link),
            roster,
            examples: examples::Examples::new(&link),
            logs: Arc::new(Logs::new(&link, &identity.host)),
            queries: Arc::new(Queries::new(&link)),
            spans: Spans::new(&link),
            feeder: feeder::Feeder::new(&link, &identity.host),
            identity,
            link,
        })
    }

    /// Waits for Kafka, for as long as it takes, then follows the internal topics. An error is
    /// one that waiting will not cure.
    pub fn connect(&self) -> anyhow::Result<()> {
        let mut told = None;
        while let Err(error) = topics::ensure(&self.link).and_then(|()| self.catalog.load()) {
            if matches!(error.cause, Cause::Refused | Cause::Unsafe) {
                return Err(error.into());
            }
            if told.replace(error.cause) != Some(error.cause) {
                tracing::warn!(brokers = self.link.settings.brokers(), "waiting for Kafka: {error}");
            }
            *self.link.health.lock() = Err(error);
            std::thread::sleep(Duration::from_millis(250));
        }
        self.roster.follow()?;
        self.logs.follow()?;
        self.queries.follow()?;
        self.link.set_health(Ok(()));
        Ok(())
    }
}
