//! All the internal topics, and the wait for Kafka as a host starts.

use std::sync::Arc;
use std::time::Duration;

use super::blobs::Blobs;
use super::catalog_log::CatalogLog;
use super::commits::Commits;
use super::examples::Examples;
use super::link::Link;
use super::logs::Logs;
use super::queries::Queries;
use super::roster::{Identity, Roster};
use super::spans::Spans;
use super::topics;
use super::user_records::UserRecords;
use super::watermarks::Watermarks;
use crate::kafka::{self, Cause, Kafka};
use crate::runtime;

pub struct Cluster {
    pub name: String,
    pub link: Arc<Link>,
    pub identity: Identity,
    pub catalog: Arc<CatalogLog>,
    pub blobs: Blobs,
    pub roster: Arc<Roster>,
    pub logs: Arc<Logs>,
    pub queries: Arc<Queries>,
    pub watermarks: Arc<Watermarks>,
    pub commits: Arc<Commits>,
    pub spans: Spans,
    pub examples: Examples,
    pub user_records: UserRecords,
}

impl Cluster {
    /// Does not wait for Kafka.
    pub fn new(
        name: &str,
        kafka: Arc<dyn Kafka>,
        replication_factor: Option<i32>,
        identity: Identity,
    ) -> kafka::Result<Self> {
        let link = Arc::new(Link::new(kafka, name, replication_factor)?);
        let roster = Arc::new(Roster::new(&link, &identity));
        let catalog = Arc::new(CatalogLog::new(&link, &roster));
        Ok(Self {
            name: name.to_owned(),
            blobs: Blobs::new(&link),
            examples: Examples::new(&link),
            logs: Arc::new(Logs::new(&link, &identity.host)),
            queries: Arc::new(Queries::new(&link)),
            watermarks: Arc::new(Watermarks::new(&link, &catalog)),
            commits: Arc::new(Commits::new(&link, &catalog)),
            spans: Spans::new(&link),
            user_records: UserRecords::new(&link, &identity.host),
            catalog,
            roster,
            identity,
            link,
        })
    }

    /// Waits for Kafka, for as long as it takes, then follows the internal topics. An error is
    /// one that waiting will not cure.
    pub fn connect(&self) -> anyhow::Result<()> {
        let mut told = None;
        let watermarks_end = loop {
            let loaded = self.link.kafka.check_release().and_then(|()| topics::ensure(&self.link));
            let loaded = loaded.and_then(|()| self.commits.catch_up());
            let loaded = loaded.and_then(|()| self.watermarks.load());
            match loaded.and_then(|end| self.catalog.load().map(|()| end)) {
                Ok(end) => break end,
                Err(error) if matches!(error.cause, Cause::Refused | Cause::Unsafe) => return Err(error.into()),
                Err(error) => {
                    if told.replace(error.cause) != Some(error.cause) {
                        tracing::warn!(brokers = self.link.kafka.bootstrap(), "waiting for Kafka: {error}");
                    }
                    self.link.set_health(Err(error));
                    runtime::sleep(Duration::from_millis(250));
                }
            }
        };
        self.watermarks.follow(watermarks_end)?;
        self.commits.follow()?;
        self.roster.follow()?;
        self.logs.follow()?;
        self.queries.follow()?;
        self.link.set_health(Ok(()));
        Ok(())
    }
}
