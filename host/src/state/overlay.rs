//! Writes that are not on disk yet. `None` is a deletion.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;

use super::store::{Result, Slice, Visitor};

/// Roughly what an entry costs in memory, besides its bytes.
const ENTRY_OVERHEAD: usize = 128;

pub fn cost(key: &[u8], value: &Option<Slice>) -> usize {
    key.len() + value.as_ref().map_or(0, |value| value.len()) + ENTRY_OVERHEAD
}

/// Reading or rewriting a key, which most records do, costs a hash and no search.
#[derive(Clone, Default)]
pub struct Overlay {
    values: HashMap<Slice, Option<Slice>, foldhash::fast::RandomState>,
    order: BTreeSet<Slice>,
    bytes: usize,
}

impl Overlay {
    pub fn get(&self, key: &[u8]) -> Option<&Option<Slice>> {
        self.values.get(key)
    }

    pub fn insert(&mut self, key: Slice, value: Option<Slice>) -> Option<Option<Slice>> {
        self.bytes += cost(&key, &value);
        match self.values.entry(key) {
            Entry::Occupied(mut entry) => {
                self.bytes -= cost(entry.key(), entry.get());
                Some(entry.insert(value))
            }
            Entry::Vacant(entry) => {
                self.order.insert(entry.key().clone());
                entry.insert(value);
                None
            }
        }
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<Option<Slice>> {
        let before = self.values.remove(key)?;
        self.order.remove(key);
        self.bytes -= cost(key, &before);
        Some(before)
    }

    /// In order. `start` must not be past `end`, which is left out.
    pub fn range<'a>(
        &'a self,
        start: &[u8],
        end: &[u8],
    ) -> impl Iterator<Item = (&'a Slice, &'a Option<Slice>)> + use<'a> {
        let keys = self.order.range::<[u8], _>((Bound::Included(start), Bound::Excluded(end)));
        keys.map(|key| (key, &self.values[key]))
    }

    /// As `Store::visit`, for these writes over the entries that `beneath` shows in the same range.
    pub fn visit_over(
        &self,
        start: &[u8],
        end: &[u8],
        visit: Visitor,
        beneath: impl FnOnce(Visitor) -> Result<bool>,
    ) -> Result<bool> {
        let mut written = self.range(start, end).peekable();
        let goes_on = beneath(&mut |key, value| {
            let mut shadowed = false;
            while let Some((written_key, written_value)) = written.next_if(|(written_key, _)| *written_key <= key) {
                shadowed = written_key == key;
                if written_value.as_ref().is_some_and(|value| !visit(written_key, value)) {
                    return false;
                }
            }
            shadowed || visit(key, value)
        })?;
        Ok(goes_on && written.all(|(key, value)| value.as_ref().is_none_or(|value| visit(key, value))))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Slice> {
        self.order.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn key_and_value_bytes(&self) -> usize {
        self.bytes - ENTRY_OVERHEAD * self.values.len()
    }

    /// In order, which the store takes in faster.
    pub fn into_entries(self) -> impl Iterator<Item = (Slice, Option<Slice>)> {
        let Self { mut values, order, .. } = self;
        order.into_iter().filter_map(move |key| values.remove_entry(&key))
    }
}
