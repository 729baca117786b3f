//! The embedded store: one LSM tree for each state partition or table, sharing a journal and a cache.
//! It is only ever a copy of a topic, so whatever is in doubt is deleted.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fjall::{Database, Keyspace, KeyspaceCreateOptions};
use parking_lot::Mutex;

use crate::state::{Entries, Error, Result, Slice, Store, Stores};

const MIB: u64 = 1 << 20;
/// The least that a write must be able to take before a host that has failed works with state again.
const LEAST_ROOM: u64 = 16 * MIB;
const BROKEN: &str = "the store failed, and is rebuilt once its users have stopped";

pub struct Disk {
    dir: PathBuf,
    inner: Mutex<Inner>,
    /// Set by a failure: how much the stores must be able to hold before they are tried again.
    room_needed: Mutex<Option<u64>>,
}

fn size_of_tree(dir: &Path) -> u64 {
    let size = |entry: std::fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => size_of_tree(&entry.path()),
        found => found.map_or(0, |found| found.blocks() * 512),
    };
    dir.read_dir().into_iter().flatten().flatten().map(size).sum()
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
        Arc::new(Self { dir: dir.join("v1"), inner: Mutex::default(), room_needed: Mutex::default() })
    }

    /// It was not enough to hold what it holds now, so a retry with no more would only fail again,
    /// after taking partitions from hosts that work.
    fn note_failure(&self) {
        let needed = size_of_tree(&self.dir) * 3 / 2 + LEAST_ROOM;
        let mut room_needed = self.room_needed.lock();
        *room_needed = Some(needed).max(*room_needed);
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
}

impl Stores for Disk {
    fn lease(self: Arc<Self>, name: &str) -> Result<Option<Arc<dyn Store>>> {
        let mut inner = self.inner.lock();
        if inner.leased.contains(name) {
            return Ok(None);
        }
        let database = self.database(&mut inner).inspect_err(|_| self.note_failure())?;
        let options = || KeyspaceCreateOptions::default().max_memtable_size(8 * MIB);
        let keyspace = database.keyspace(name, options).map_err(|error| {
            self.note_failure();
            inner.broken = true;
            Error(error.to_string())
        })?;
        inner.leased.insert(name.to_owned());
        Ok(Some(Arc::new(DiskStore { disk: self.clone(), database, keyspace, name: name.to_owned() })))
    }

    fn check(&self) -> Result<()> {
        // The lock is held long only while the store opens, and it is not broken then.
        match self.inner.try_lock() {
            Some(inner) if inner.broken && !inner.leased.is_empty() => Err(Error(BROKEN.into())),
            _ => Ok(()),
        }
    }

    fn check_room(&self) -> Result<()> {
        let mut room_needed = self.room_needed.lock();
        let Some(needed) = *room_needed else {
            return Ok(());
        };
        // Asking for it meets quotas and limits on files too, which the free space does not show.
        let more = needed.saturating_sub(size_of_tree(&self.dir)).max(LEAST_ROOM);
        let parent = self.dir.parent().unwrap_or(&self.dir);
        let probe = std::fs::create_dir_all(parent).and_then(|()| tempfile::tempfile_in(parent));
        let reserved =
            probe.and_then(|file| match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, more) {
                Err(rustix::io::Errno::OPNOTSUPP) => Ok(()),
                other => Ok(other?),
            });
        reserved.map_err(|error| {
            Error(format!(
                "{} needs room for {} MiB more ({error}), so this host leaves the partitions to the others",
                parent.display(),
                more / MIB
            ))
        })?;
        *room_needed = None;
        Ok(())
    }

    fn retain(&self, wanted: &dyn Fn(&str) -> bool) -> Result<()> {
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

struct DiskStore {
    keyspace: Keyspace,
    database: Database,
    name: String,
    disk: Arc<Disk>,
}

impl DiskStore {
    /// Deletes the store after a failure, so that its next holder rebuilds it.
    fn condemn(&self, error: fjall::Error) -> Error {
        self.disk.note_failure();
        if matches!(error, fjall::Error::Poisoned) || self.database.delete_keyspace(self.keyspace.clone()).is_err() {
            self.disk.inner.lock().broken = true;
        }
        Error(format!("the store {} failed, and will be rebuilt: {error}", self.name))
    }
}

impl Store for DiskStore {
    fn get(&self, key: &[u8]) -> Result<Option<Slice>> {
        self.keyspace.get(key).map_err(|error| self.condemn(error))
    }

    fn range(&self, start: &[u8], end: &[u8]) -> Entries<'_> {
        let entries = self.keyspace.range::<&[u8], _>((Bound::Included(start), Bound::Excluded(end)));
        Box::new(entries.map(|entry| entry.into_inner().map_err(|error| self.condemn(error))))
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (Slice, Option<Slice>)>) -> Result<()> {
        let mut batch = self.database.batch();
        for (key, value) in changes {
            match value {
                Some(value) => batch.insert(&self.keyspace, key, value),
                None => batch.remove(&self.keyspace, key),
            }
        }
        batch.commit().map_err(|error| self.condemn(error))
    }

    fn is_empty(&self) -> bool {
        self.keyspace.approximate_len() == 0
    }

    fn clear(&self) -> Result<()> {
        self.keyspace.clear().map_err(|error| self.condemn(error))
    }
}

impl Drop for DiskStore {
    fn drop(&mut self) {
        self.disk.inner.lock().leased.remove(&self.name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Mark;

    #[test]
    fn a_store_is_kept_only_while_it_can_be_trusted() {
        let dir = tempfile::tempdir().unwrap();
        let disk = Disk::new(dir.path().into());
        let store = disk.clone().lease("s").unwrap().unwrap();
        assert!(disk.clone().lease("s").unwrap().is_none());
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
        let (failing, idle) =
            (disk.clone().lease("failing").unwrap().unwrap(), disk.clone().lease("idle").unwrap().unwrap());
        idle.apply([], Mark { next_offset: 10, caught_up_ms: 1000 }).unwrap();
        assert!(disk.check().is_ok());

        disk.inner.lock().broken = true;
        drop(failing);
        assert!(disk.check().is_err());
        assert!(disk.clone().lease("failing").is_err());

        drop(idle);
        assert!(disk.check().is_ok());
        assert_eq!(disk.clone().lease("idle").unwrap().unwrap().mark().unwrap(), None);
    }
}
