//! Holds each record until event time has passed it.

use super::call::{Item, Result};
use super::held::{Held, Stored};
use super::helper::Helper;
use super::keys::{self, sortable, split_sortable};

impl Helper<'_> {
    pub fn hold_in_order(&mut self, record: &[u8]) -> Result {
        let held = Held::from_guest(record)?;
        let time = held.time()?;
        let passed = time.saturating_add(1);
        self.check_before(passed)?;
        let key = held.key(&keys::under(&self.shape.name, &[&sortable(time)]));
        self.put(&key, &Stored::encode(false, record))?;
        self.wake_at(&key, passed)
    }

    /// `rest` is what follows the name in the timer's key.
    pub fn release(&mut self, timer_key: &[u8], rest: &[u8]) -> Result<Option<Item>> {
        let (Some((time, _)), Some(stored)) = (split_sortable(rest), self.take(timer_key)?) else {
            return Ok(None);
        };
        self.resume();
        Ok(Some(Item { timestamp: Some(time), first: Some(Stored::decode(&stored, time)?.record), ..Item::default() }))
    }
}
