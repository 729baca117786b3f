//! TRUNCATE: a tombstone for each row that the table had.
//!
//! Debezium sends it once, with no key, so it is in no order with the changes in other partitions.
//! But it locks the whole table, so the LSN says which changes came before it.

use crate::change::{Change, Operation};
use crate::store::{self, Entry, Truncation};
use ichido_sdk::timers::{self, Clock, Timer};
use ichido_sdk::{Emitter, Output, Result};

/// The rows for one call. A timer takes the rest, since a call's outputs are limited.
pub const PAGE: u32 = 500;
/// The key of the timer that checks the task. Any other timer's is a table's name.
const CHECK: &[u8] = b"tasks";

/// Fails in every task but the first, whose rows a TRUNCATE would miss. Only a timer is told its task.
pub fn require_one_task() {
    if store::is_first_check_of_tasks() {
        call_back(CHECK);
    }
}

fn call_back(key: &[u8]) {
    timers::set(
        Clock::WallTime,
        key,
        timers::now(Clock::WallTime).unwrap_or(0),
    );
}

pub fn on_timer(timer: &Timer, out: &mut Emitter) -> Result {
    if timer.partition != 0 {
        return Err("ON_TRUNCATE=delete needs tasks = 1".into());
    }
    let truncation = store::truncation(timer.key)?;
    truncation.map_or(Ok(()), |truncation| delete_page(timer.key, truncation, out))
}

pub fn begin(change: &Change, out: &mut Emitter) -> Result {
    let (table, lsn) = (change.table.as_bytes(), change.position.lsn);
    if store::truncation(table)?.is_some_and(|last| last.lsn >= lsn) {
        return Ok(());
    }
    let truncation = Truncation {
        lsn,
        timestamp: change.timestamp,
        next_key: Vec::new(),
    };
    delete_page(table, truncation, out)
}

fn delete_page(table: &[u8], mut truncation: Truncation, out: &mut Emitter) -> Result {
    let page = store::entries(&truncation.next_key, PAGE)?;
    for (key, entry) in &page {
        let Entry::Whole {
            position,
            exists,
            table: its_table,
            ..
        } = entry
        else {
            return Err("the state does not list every row, so TRUNCATE needs --reprocess".into());
        };
        if its_table == table && position.lsn < truncation.lsn {
            store::forget(key);
            if *exists {
                let tombstone = Output::default().with_key(key);
                out.emit(tombstone.with_timestamp(truncation.timestamp));
            }
        }
    }
    if let Some((last_key, _)) = page.get(PAGE as usize - 1) {
        truncation.next_key = [&last_key[..], &[0]].concat();
        call_back(table);
    }
    store::put_truncation(table, &truncation);
    Ok(())
}

/// Whether a row's change came after its table's last TRUNCATE.
pub fn survives(change: &mut Change) -> Result<bool> {
    let table = change.table.as_bytes();
    let last = store::truncation(table)?;
    let Some(last) = last.filter(|last| change.position.lsn < last.lsn) else {
        return Ok(true);
    };
    if change.operation != Operation::Read || change.timestamp <= last.timestamp {
        return Ok(false);
    }
    match change.position.lsn {
        0 => change.position.lsn = last.lsn,
        // A later snapshot with a lower LSN is of another server, where positions start again.
        _ => store::forget_truncation(table),
    }
    Ok(true)
}
