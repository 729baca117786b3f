//! The embedded store: one LSM tree for each state partition or table, sharing a journal and a cache.
//! It is only ever a copy of a topic, so whatever is in doubt is deleted.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use fjall::{Database, Keyspace, KeyspaceCreateOptions, Slice};
use parking_lot::Mutex;

use super::keys::MARK;
use super::{Error, Result};

const MIB: u64 = 1 << 20;
const BROKEN: &str = "the store failed, and is rebuilt once its users have stopped";

/// How far into its topic a store has read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub next_offset: i64,
    /// The store has seen every tombstone written before this time.
    pub caught_up_ms: i64,
}

pub struct Disk {
    dir: PathBuf,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    /// Opened on first use, so that a stateless host pays nothing.
    database: Option<Database>,
    broken: bool,
    leased: BTreeSet<String>,
}

impl Disk {
    pub fn new(dir: PathBuf) -> Arc<Self> {
        Arc::new(Self { dir: dir.join("v1"), inner: Mutex::default() })
    }

    /// `None` while another holder has it: a worker that has lost a partition may still be writing.
    pub fn lease(self: &Arc<Self>, name: &str) -> Result<Option<Store>> {
        let mut inner = self.inner.lock();
        if inner.leased.contains(name) {
            return Ok(None);
        }
        let database = self.database(&mut inner)?;
        let options = || KeyspaceCreateOptions::default().max_memtable_size(8 * MIB);
        let keyspace = database.keyspace(name, options).map_err(|error| {
            inner.broken = true;
            Error(error.to_string())
        })?;
        inner.leased.insert(name.to_owned());
        Ok(Some(Store { disk: self.clone(), database, keyspace, name: name.to_owned() }))
    }

    /// Fails while the store waits to be rebuilt. Every holder must then let go, even an idle one.
    pub fn check(&self) -> Result<()> {
        // The lock is held long only while the store opens, and it is not broken then.
        match self.inner.try_lock() {
            Some(inner) if inner.broken && !inner.leased.is_empty() => Err(Error(BROKEN.into())),
            _ => Ok(()),
        }
    }

    fn database(&self, inner: &mut Inner) -> Result<Database> {
        if inner.broken {
            if !inner.leased.is_empty() {
                return Err(Error(BROKEN.into()));
            }
            *inner = Inner::default();
            self.wipe()?;
        }
        if let Some(database) = &inner.database {
            return Ok(database.clone());
        }
        let database = self.open().or_else(|error| {
            tracing::warn!("{error}; rebuilding it from Kafka");
            self.wipe()?;
            self.open()
        })?;
        Ok(inner.database.insert(database).clone())
    }

    fn open(&self) -> Result<Database> {
        let builder = Database::builder(&self.dir).cache_size(64 * MIB).max_journaling_size(64 * MIB);
        match catch_unwind(AssertUnwindSafe(|| builder.open())) {
            Ok(opened) => opened.map_err(|error| Error(format!("cannot open {}: {error}", self.dir.display()))),
            Err(_) => Err(Error(format!("{} is corrupt", self.dir.display()))),
        }
    }

    fn wipe(&self) -> Result<()> {
        match std::fs::remove_dir_all(&self.dir) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error(format!("cannot remove {}: {error}", self.dir.display())))
            }
            _ => Ok(()),
        }
    }

    /// Deletes the stores that are neither wanted nor leased.
    pub fn retain(&self, wanted: impl Fn(&str) -> bool) -> Result<()> {
        let mut inner = self.inner.lock();
        if !self.dir.exists() {
            return Ok(());
        }
        let database = self.database(&mut inner)?;
        for name in database.list_keyspace_names() {
            if !wanted(&name) && !inner.leased.contains(&*name) {
                let keyspace = database.keyspace(&name, KeyspaceCreateOptions::default);
                keyspace
                    .and_then(|keyspace| database.delete_keyspace(keyspace))
                    .map_err(|error| Error(error.to_string()))?;
            }
        }
        Ok(())
    }
}

pub struct Store {
    keyspace: Keyspace,
    database: Database,
    name: String,
    disk: Arc<Disk>,
}

impl Store {
    /// Deletes the store after a failure, so that its next holder rebuilds it.
    fn condemn(&self, error: fjall::Error) -> Error {
        if matches!(error, fjall::Error::Poisoned) || self.database.delete_keyspace(self.keyspace.clone()).is_err() {
            self.disk.inner.lock().broken = true;
        }
        Error(format!("the store {} failed, and will be rebuilt: {error}", self.name))
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Slice>> {
        self.keyspace.get(key).map_err(|error| self.condemn(error))
    }

    /// `start` must not be past `end`, which is left out.
    pub fn range(&self, start: &[u8], end: &[u8]) -> impl Iterator<Item = Result<(Slice, Slice)>> + use<'_> {
        let entries = self.keyspace.range::<&[u8], _>((Bound::Included(start), Bound::Excluded(end)));
        entries.map(|entry| entry.into_inner().map_err(|error| self.condemn(error)))
    }

    pub fn mark(&self) -> Result<Option<Mark>> {
        let stored = self.get(&[MARK])?;
        Ok(stored.and_then(|stored| match stored.as_chunks() {
            (&[offset, time], []) => {
                Some(Mark { next_offset: i64::from_be_bytes(offset), caught_up_ms: i64::from_be_bytes(time) })
            }
            _ => None,
        }))
    }

    /// Writes the changes and the mark as one, so that a crash never parts them. A key may appear once.
    pub fn apply(&self, changes: impl IntoIterator<Item = (Slice, Option<Slice>)>, mark: Mark) -> Result<()> {
        let mut batch = self.database.batch();
        for (key, value) in changes {
            match value {
                Some(value) => batch.insert(&self.keyspace, key, value),
                None => batch.remove(&self.keyspace, key),
            }
        }
        let mark = [mark.next_offset.to_be_bytes(), mark.caught_up_ms.to_be_bytes()].concat();
        batch.insert(&self.keyspace, [MARK], mark);
        batch.commit().map_err(|error| self.condemn(error))
    }

    /// Returns the mark to read on from. It first empties the store if that is outside the topic's
    /// `offsets`, or so old that Kafka may have dropped tombstones that the store has not seen.
    pub fn resume(
        &self,
        offsets: std::ops::RangeInclusive<i64>,
        tombstone_retention_ms: i64,
        now_ms: i64,
    ) -> Result<Mark> {
        match self.mark()? {
            Some(mark) if mark.next_offset == *offsets.end() => return Ok(mark),
            Some(mark)
                if offsets.contains(&mark.next_offset) && now_ms - mark.caught_up_ms < tombstone_retention_ms =>
            {
                return Ok(mark);
            }
            None if self.keyspace.approximate_len() == 0 => {}
            _ => self.clear()?,
        }
        Ok(Mark { next_offset: *offsets.start(), caught_up_ms: now_ms })
    }

    pub fn clear(&self) -> Result<()> {
        self.keyspace.clear().map_err(|error| self.condemn(error))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.disk.inner.lock().leased.remove(&self.name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_is_kept_only_while_it_can_be_trusted() {
        let dir = tempfile::tempdir().unwrap();
        let disk = Disk::new(dir.path().into());
        let store = disk.lease("s").unwrap().unwrap();
        assert!(disk.lease("s").unwrap().is_none());
        for (why, offsets, now, kept) in [
            ("recent", 0..=20, 1500, true),
            ("old, but nothing was written since", 0..=10, 9000, true),
            ("older than the tombstones", 0..=20, 2000, false),
            ("ahead of the topic", 0..=5, 1500, false),
            ("behind the topic's start", 15..=20, 1500, false),
        ] {
            let mark = Mark { next_offset: 10, caught_up_ms: 1000 };
            store.apply([(b"k".into(), Some(b"v".into()))], mark).unwrap();
            assert_eq!(store.resume(offsets, 1000, now).unwrap() == mark, kept, "{why}");
            assert_eq!(store.get(b"k").unwrap().is_some(), kept, "{why}");
        }
    }

    #[test]
    fn a_poisoned_database_is_emptied_once_every_holder_has_let_go() {
        let dir = tempfile::tempdir().unwrap();
        let disk = Disk::new(dir.path().into());
        let (failing, idle) = (disk.lease("failing").unwrap().unwrap(), disk.lease("idle").unwrap().unwrap());
        idle.apply([], Mark { next_offset: 10, caught_up_ms: 1000 }).unwrap();
        assert!(disk.check().is_ok());

        failing.condemn(fjall::Error::Poisoned);
        drop(failing);
        assert!(disk.check().is_err());
        assert!(disk.lease("failing").is_err());

        drop(idle);
        assert!(disk.check().is_ok());
        assert_eq!(disk.lease("idle").unwrap().unwrap().mark().unwrap(), None);
    }
}
