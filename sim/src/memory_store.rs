//! A host's disk.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::state::{Entries, Error, Result, Slice, Store, Stores};
use crate::{faults, runtime};

type Tree = BTreeMap<Slice, Slice>;

#[derive(Default)]
struct Stored {
    tree: Tree,
    /// What a crash of the machine goes back to.
    synced: Tree,
    is_leased: bool,
}

#[derive(Default)]
pub struct MemoryDisk(Mutex<BTreeMap<String, Stored>>);

impl MemoryDisk {
    pub fn lose_unsynced_writes(&self) {
        self.0.lock().values_mut().for_each(|stored| stored.tree = stored.synced.clone());
    }
}

fn check_room() -> Result<()> {
    let is_full = runtime::elapsed() < faults::connection(runtime::current_host()).disk_full_until;
    if is_full { Err(Error("the disk is full".into())) } else { Ok(()) }
}

impl Stores for MemoryDisk {
    fn lease(self: Arc<Self>, name: &str) -> Result<Option<Arc<dyn Store>>> {
        let was_leased = std::mem::replace(&mut self.0.lock().entry(name.to_owned()).or_default().is_leased, true);
        Ok((!was_leased).then(|| Arc::new(Lease { disk: self, name: name.to_owned() }) as _))
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn check_room(&self) -> Result<()> {
        check_room()
    }

    fn retain(&self, wanted: &dyn Fn(&str) -> bool) -> Result<()> {
        self.0.lock().retain(|name, stored| stored.is_leased || wanted(name));
        Ok(())
    }
}

struct Lease {
    disk: Arc<MemoryDisk>,
    name: String,
}

impl Lease {
    fn with<T>(&self, work: impl FnOnce(&mut Stored) -> T) -> T {
        work(self.disk.0.lock().get_mut(&self.name).expect("a leased store is kept"))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.with(|stored| stored.is_leased = false);
    }
}

impl Store for Lease {
    fn get(&self, key: &[u8]) -> Result<Option<Slice>> {
        Ok(self.with(|stored| stored.tree.get(key).cloned()))
    }

    fn range(&self, start: &[u8], end: &[u8]) -> Entries<'_> {
        let (mut from, end) = (std::ops::Bound::Included(Slice::from(start)), Slice::from(end));
        Box::new(std::iter::from_fn(move || {
            let (key, value) = self.with(|stored| {
                let next = stored.tree.range((from.clone(), std::ops::Bound::Unbounded)).next();
                next.filter(|(key, _)| **key < end).map(|(key, value)| (key.clone(), value.clone()))
            })?;
            from = std::ops::Bound::Excluded(key.clone());
            Some(Ok((key, value)))
        }))
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (Slice, Option<Slice>)>) -> Result<()> {
        check_room()?;
        self.with(|stored| {
            for (key, value) in changes {
                match value {
                    Some(value) => stored.tree.insert(key, value),
                    None => stored.tree.remove(&key),
                };
            }
            if fastrand::u8(..30) == 0 {
                stored.synced = stored.tree.clone();
            }
        });
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.with(|stored| stored.tree.is_empty())
    }

    fn clear(&self) -> Result<()> {
        self.with(|stored| stored.tree.clear());
        Ok(())
    }
}
