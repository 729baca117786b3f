//! Turns Debezium's changes from PostgreSQL into whole rows and tombstones, and drops the changes that
//! Debezium sends again after a crash.
//!
//! `KEY` names the columns of the primary key (`id`). `ON_TRUNCATE` is `fail`, `delete` or `ignore`.

mod change;
mod deferred;
mod position;
mod store;
#[cfg(test)]
mod tests;
mod truncate;
mod unchanged;

use change::{Change, Operation};
use ichido_sdk::{Emitter, Output, Record, Result, config};
use store::Entry;

ichido_sdk::export!(unwrap, init = init, on_timer = truncate::on_timer);

#[derive(PartialEq)]
enum OnTruncate {
    Fail,
    Delete,
    Ignore,
}

fn on_truncate() -> Result<OnTruncate> {
    match config::get("ON_TRUNCATE").unwrap_or("fail") {
        "fail" => Ok(OnTruncate::Fail),
        "delete" => Ok(OnTruncate::Delete),
        "ignore" => Ok(OnTruncate::Ignore),
        _ => Err("ON_TRUNCATE must be fail, delete or ignore".into()),
    }
}

fn init() -> Result {
    on_truncate().map(drop)
}

fn unwrap(record: &Record, out: &mut Emitter) -> Result {
    // Debezium's own tombstone has no position, so a repeat of it could delete a newer row.
    let Some(change) = Change::read(record)? else {
        return Ok(());
    };
    let on_truncate = on_truncate()?;
    if on_truncate == OnTruncate::Delete {
        truncate::require_one_task();
    }
    match (change.operation, on_truncate) {
        (Operation::Truncate, OnTruncate::Fail) => {
            Err("the table was truncated: set ON_TRUNCATE to delete or ignore".into())
        }
        (Operation::Truncate, OnTruncate::Delete) => truncate::begin(&change, out),
        (Operation::Truncate, OnTruncate::Ignore) => Ok(()),
        _ => change_row(record, change, out),
    }
}

fn change_row(record: &Record, mut change: Change, out: &mut Emitter) -> Result {
    let key = change::key(record, config::get("KEY").unwrap_or("id"))?;
    let last = store::entry(&key)?;
    if !truncate::survives(&mut change)? || is_repeat(&change, last.as_ref()) {
        return Ok(());
    }
    let row = match change.operation {
        Operation::Delete => None,
        _ => Some(unchanged::whole_row(record, &change, &key)?),
    };
    let row = deferred::visible_row(&key, &change, last.as_ref(), row)?;
    store::put(&key, &change, row.as_deref());
    let output = Output::default().with_key(&key);
    out.emit(row.as_deref().map_or(output, |row| output.with_value(row)));
    Ok(())
}

fn is_repeat(change: &Change, last: Option<&Entry>) -> bool {
    let position = change.position;
    match last {
        // A snapshot's position says nothing of the changes that were in progress during it.
        _ if change.operation == Operation::Read => false,
        None | Some(Entry::Whole { was_read: true, .. }) => false,
        Some(Entry::Whole { position: last, .. }) => !position.is_past(*last),
        Some(&Entry::LsnOnly(lsn)) => {
            // This may be a repeat too, but then the later repeats follow it and put the row right.
            let may_have_waited = change.operation == Operation::Create
                && (position.lsn < lsn && lsn < position.last_commit);
            position.lsn <= lsn && !may_have_waited
        }
    }
}
