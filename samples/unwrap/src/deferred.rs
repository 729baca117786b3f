//! A `DEFERRABLE` primary key lets rows share a key until their transaction ends. `SET id = id + 1` then
//! comes as the INSERT of a key's new row, and only afterwards the DELETE of its old one.

use crate::change::{Change, Operation};
use crate::store::{self, Entry};
use ichido_sdk::Result;
use std::borrow::Cow;

/// The key's row once a change has given `after`. PostgreSQL sends such a table's changes only under
/// `REPLICA IDENTITY FULL`, so `before` says which of the rows a change is to.
pub fn visible_row<'a>(
    key: &str,
    change: &Change,
    last: Option<&Entry>,
    after: Option<Cow<'a, str>>,
) -> Result<Option<Cow<'a, str>>> {
    let transaction = change.position.transaction;
    let may_share = matches!(last, Some(Entry::Whole { exists: true, position, .. })
        if change.operation == Operation::Create || position.transaction == transaction);
    let Some(visible) = may_share.then(|| store::row(key)).flatten() else {
        return Ok(after);
    };
    let mut rows = store::hidden_rows(key, transaction)?;
    if rows.is_empty() && change.operation != Operation::Create {
        return Ok(after);
    }
    rows.push(std::str::from_utf8(&visible)?.to_owned());
    match rows.iter().position(|row| Some(&**row) == change.before) {
        Some(changed) => drop(rows.remove(changed)),
        None if change.operation == Operation::Create => {}
        // They shared the key only because a snapshot overlapped the stream.
        None => rows.clear(),
    }
    let visible = after.or_else(|| rows.pop().map(Cow::Owned));
    store::put_hidden_rows(key, transaction, &rows)?;
    Ok(visible)
}
