//! The state. Under a row's key is its last change; every other key starts with a byte that UTF-8 lacks.

use crate::change::{Change, Operation};
use crate::position::Position;
use ichido_sdk::{Bytes, Result, state};

const ROW: u8 = 0xfd;
const TRUNCATION: u8 = 0xfe;
const HIDDEN: [u8; 2] = [0xff, 0];
const TASKS_CHECKED: [u8; 1] = [0xff];

/// The last change to a key.
pub enum Entry {
    /// What the last release stored: eight bytes, and nothing for a snapshot's row.
    LsnOnly(u64),
    Whole {
        position: Position,
        was_read: bool,
        exists: bool,
        table: Vec<u8>,
    },
}

/// A table's last TRUNCATE.
pub struct Truncation {
    pub lsn: u64,
    pub timestamp: i64,
    /// The rows before this key have been dealt with.
    pub next_key: Vec<u8>,
}

fn tagged(tag: u8, name: &[u8]) -> Vec<u8> {
    [&[tag], name].concat()
}

fn take<const N: usize>(stored: &mut &[u8]) -> Result<[u8; N]> {
    let (first, rest) = stored.split_first_chunk().ok_or("the state is damaged")?;
    *stored = rest;
    Ok(*first)
}

fn decode(mut stored: &[u8]) -> Result<Entry> {
    let lsn = u64::from_be_bytes(take(&mut stored)?);
    if stored.is_empty() {
        return Ok(Entry::LsnOnly(lsn));
    }
    let position = Position {
        lsn,
        last_commit: u64::from_be_bytes(take(&mut stored)?),
        transaction: u64::from_be_bytes(take(&mut stored)?),
    };
    let [was_read, exists] = take(&mut stored)?.map(|flag| flag != 0);
    Ok(Entry::Whole {
        position,
        was_read,
        exists,
        table: stored.into(),
    })
}

pub fn entry(key: &str) -> Result<Option<Entry>> {
    state::get(key).as_deref().map(decode).transpose()
}

/// Up to `limit` keys from `start` on, with their entries.
pub fn entries(start: &[u8], limit: u32) -> Result<Vec<(Vec<u8>, Entry)>> {
    let found = state::scan(start, Some(&[ROW]), limit).into_iter();
    found
        .map(|(key, stored)| Ok((key, decode(&stored)?)))
        .collect()
}

pub fn row(key: &str) -> Option<Bytes> {
    state::get(tagged(ROW, key.as_bytes()))
}

/// Records a change, and the row that it leaves.
pub fn put(key: &str, change: &Change, row: Option<&str>) {
    let position = change.position;
    let numbers = [position.lsn, position.last_commit, position.transaction].map(u64::to_be_bytes);
    let flags = [change.operation == Operation::Read, row.is_some()].map(u8::from);
    state::put(
        key,
        [numbers.as_flattened(), &flags, change.table.as_bytes()].concat(),
    );
    match row {
        Some(row) => state::put(tagged(ROW, key.as_bytes()), row),
        None => state::delete(tagged(ROW, key.as_bytes())),
    }
}

/// The other rows that have a key within a transaction.
pub fn hidden_rows(key: &str, transaction: u64) -> Result<Vec<String>> {
    let Some(stored) = state::get([&HIDDEN, key.as_bytes()].concat()) else {
        return Ok(Vec::new());
    };
    let (theirs, rows): (u64, _) = serde_json::from_slice(&stored)?;
    Ok(if theirs == transaction {
        rows
    } else {
        Vec::new()
    })
}

pub fn put_hidden_rows(key: &str, transaction: u64, rows: &[String]) -> Result {
    let place = [&HIDDEN, key.as_bytes()].concat();
    match rows {
        [] => state::delete(place),
        _ => state::put(place, serde_json::to_vec(&(transaction, rows))?),
    }
    Ok(())
}

pub fn forget(key: &[u8]) {
    state::delete(key);
    state::delete(tagged(ROW, key));
}

pub fn truncation(table: &[u8]) -> Result<Option<Truncation>> {
    let Some(stored) = state::get(tagged(TRUNCATION, table)) else {
        return Ok(None);
    };
    let mut stored = &*stored;
    Ok(Some(Truncation {
        lsn: u64::from_be_bytes(take(&mut stored)?),
        timestamp: i64::from_be_bytes(take(&mut stored)?),
        next_key: stored.into(),
    }))
}

pub fn put_truncation(table: &[u8], truncation: &Truncation) {
    let numbers = [
        truncation.lsn.to_be_bytes(),
        truncation.timestamp.to_be_bytes(),
    ];
    let stored = [numbers.as_flattened(), &truncation.next_key].concat();
    state::put(tagged(TRUNCATION, table), stored);
}

pub fn forget_truncation(table: &[u8]) {
    state::delete(tagged(TRUNCATION, table));
}

/// True the first time that a task calls it.
pub fn is_first_check_of_tasks() -> bool {
    let is_first = state::get(TASKS_CHECKED).is_none();
    if is_first {
        state::put(TASKS_CHECKED, [1]);
    }
    is_first
}
