//! This host's copies of the topics that transforms look keys up in.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use parking_lot::{Mutex, RwLock};
use sha2::{Digest, Sha256};

use crate::clock::now_ms;
use crate::cluster::{Link, Problem, ProblemCode};
use crate::kafka::{self, Admin, Cause, Event, Partition, Position, Reader, TopicConfig};
use crate::state::{self, Disk, Mark, Slice, Store, Table};
use crate::threads;

const CHECK_EVERY: Duration = Duration::from_secs(3);

pub fn store_name(topic_id: &str) -> String {
    format!("table.{topic_id}")
}

/// Kafka's keys may be longer than the store's.
fn entry_key(key: &[u8]) -> Slice {
    if key.len() <= state::MAX_KEY_BYTES {
        [&[0], key].concat().into()
    } else {
        [&[1], &Sha256::digest(key)[..]].concat().into()
    }
}

fn position_key(partition: i32) -> Slice {
    [&[2], &partition.to_be_bytes()[..]].concat().into()
}

fn stored_position(store: &Store, partition: &Partition) -> state::Result<Option<i64>> {
    let stored = store.get(&position_key(partition.number))?;
    Ok(stored.and_then(|stored| stored[..].try_into().ok()).map(i64::from_be_bytes))
}

/// A `Refused` error says why the topic cannot be a table.
pub fn read_settings(admin: &Admin, topic: &str) -> kafka::Result<TopicConfig> {
    let config = admin.config(topic)?;
    let fault = match (config.compacted(), config.expires()) {
        (true, false) => return Ok(config),
        (false, _) => "is not compacted, so its keys would expire",
        (true, true) => {
            "also deletes old rows, so old and new hosts would see different ones; set cleanup.policy=compact"
        }
    };
    Err(kafka::Error::new(Cause::Refused, format!("{topic} {fault}")))
}

enum Load {
    Loading,
    Ready(Arc<Store>),
    Failed(String),
}

pub struct TableCopy {
    topic: String,
    load: RwLock<Load>,
}

impl TableCopy {
    pub fn is_ready(&self) -> Result<bool, Problem> {
        match &*self.load.read() {
            Load::Failed(reason) => Err(Problem::new(
                ProblemCode::TableUnavailable,
                format!("the table {} cannot be read: {reason}", self.topic),
            )),
            load => Ok(matches!(load, Load::Ready(_))),
        }
    }
}

impl Table for TableCopy {
    fn get(&self, key: &[u8]) -> state::Result<Option<Slice>> {
        let found = match &*self.load.read() {
            Load::Ready(store) => store.get(&entry_key(key)),
            // A half-loaded table would say that keys do not exist.
            _ => {
                return Err(state::Error(format!("the table {} is being loaded again", self.topic)));
            }
        };
        found.inspect_err(|_| *self.load.write() = Load::Loading)
    }
}

pub struct Tables {
    link: Arc<Link>,
    disk: Arc<Disk>,
    open: Mutex<BTreeMap<String, Weak<TableCopy>>>,
}

impl Tables {
    pub fn new(link: &Arc<Link>, disk: &Arc<Disk>) -> Self {
        Self { link: link.clone(), disk: disk.clone(), open: Mutex::default() }
    }

    /// The topic is followed for as long as anyone holds the copy.
    pub fn open(&self, topic: &str) -> Result<Arc<TableCopy>, Problem> {
        let mut open = self.open.lock();
        open.retain(|_, copy| copy.strong_count() > 0);
        if let Some(copy) = open.get(topic).and_then(Weak::upgrade) {
            return Ok(copy);
        }
        let copy = Arc::new(TableCopy { topic: topic.to_owned(), load: RwLock::new(Load::Loading) });
        let follower = Follower {
            link: self.link.clone(),
            disk: self.disk.clone(),
            topic: topic.to_owned(),
            copy: Arc::downgrade(&copy),
        };
        threads::spawn("table", move || follower.run())
            .map_err(|error| Problem::new(ProblemCode::TableUnavailable, error))?;
        open.insert(topic.to_owned(), Arc::downgrade(&copy));
        Ok(copy)
    }
}

struct Follower {
    link: Arc<Link>,
    disk: Arc<Disk>,
    topic: String,
    copy: Weak<TableCopy>,
}

impl Follower {
    fn set(&self, load: Load) {
        if let Some(copy) = self.copy.upgrade() {
            *copy.load.write() = load;
        }
    }

    fn run(self) {
        while self.copy.strong_count() > 0 {
            self.set(self.follow().map_or_else(|error| Load::Failed(format!("{error:#}")), |()| Load::Loading));
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    /// Returns when the copy must be loaded again, or is no longer wanted.
    fn follow(&self) -> anyhow::Result<()> {
        let admin = &self.link.admin;
        let info = admin.describe_one(&self.topic)?;
        let retention_ms = read_settings(admin, &self.topic)?.tombstone_retention_ms();
        let partitions: Vec<_> = Partition::all(&self.topic, info.partitions).collect();
        let (earliest, ends) =
            (admin.offsets(&partitions, Position::Earliest)?, admin.offsets(&partitions, Position::TrueEnd)?);
        let Some(store) = self.disk.lease(&store_name(&info.id))?.map(Arc::new) else {
            return Ok(());
        };
        self.set(Load::Loading);
        for partition in &partitions {
            // An update or a tombstone among the deleted records would never be applied.
            if stored_position(&store, partition)?.is_some_and(|position| position < earliest[partition]) {
                store.clear()?;
            }
        }
        // The mark holds the sum of the partitions' positions.
        let mut caught_up_ms = store.resume(0..=ends.values().sum(), retention_ms, now_ms())?.caught_up_ms;

        let mut reader = Reader::new(&self.link.settings)?;
        let mut positions = Vec::new();
        for partition in &partitions {
            positions.push(stored_position(&store, partition)?.unwrap_or(earliest[partition]));
            reader.start(partition, positions.last().copied())?;
        }
        let (mut ready, mut checked, mut contact_ms) = (false, Instant::now(), now_ms());
        while let Some(copy) = self.copy.upgrade() {
            if !ready && positions.iter().zip(ends.values()).all(|(position, end)| position >= end) {
                ready = true;
                *copy.load.write() = Load::Ready(store.clone());
            } else if ready && !copy.is_ready()? {
                return Ok(());
            }
            drop(copy);
            self.disk.check()?;
            if checked.elapsed() > CHECK_EVERY {
                checked = Instant::now();
                match read_settings(admin, &self.topic).and_then(|_| admin.describe_one(&self.topic)) {
                    // After so long an outage, Kafka may have dropped tombstones unseen.
                    Ok(now) if now != info || now_ms() - contact_ms > retention_ms.max(60_000) => {
                        return Ok(());
                    }
                    Ok(_) => contact_ms = now_ms(),
                    Err(error) if error.cause == Cause::Unavailable => {}
                    Err(error) => bail!(error),
                }
            }
            let Some(fetched) = reader.next(Duration::from_millis(500), 1024) else {
                continue;
            };
            let (mut changes, next) = match fetched.event {
                Event::Records(records) => {
                    let keyed = records
                        .iter()
                        .filter_map(|record| Some((entry_key(record.key?), record.value.map(Slice::from))));
                    (keyed.collect(), records[records.len() - 1].offset + 1)
                }
                Event::End(offset) => (BTreeMap::new(), offset),
                Event::OutOfRange => return Ok(()),
                Event::Failed(error) => bail!(error),
            };
            *positions.get_mut(fetched.partition as usize).context("a record came from an unknown partition")? = next;
            changes.insert(position_key(fetched.partition), Some(next.to_be_bytes().into()));
            caught_up_ms = if ready { contact_ms } else { caught_up_ms };
            store.apply(changes, Mark { next_offset: positions.iter().sum(), caught_up_ms })?;
        }
        Ok(())
    }
}
