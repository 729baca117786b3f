//! Durable key-value state, one store for each task. Records with equal keys share a task.
//!
//! Reads see earlier writes, and a failed call's writes are undone. Every function here traps
//! unless the transform is deployed with `state`. Keys are at most 32 KiB.
//!
//! ```
//! use ichido_sdk::{Emitter, Record, Result, state};
//!
//! /// Passes on only the records that change their key's value.
//! fn changes(record: &Record, out: &mut Emitter) -> Result {
//!     let key = record.key.ok_or("the key is null")?;
//!     let value = record.value.unwrap_or_default();
//!     if state::get(key).as_deref() != Some(value) {
//!         state::put(key, value);
//!         out.emit(record.to_output());
//!     }
//!     Ok(())
//! }
//! # use ichido_sdk::testing::{Harness, TestRecord};
//! # let mut harness = Harness::new(changes);
//! # let counts = ["a", "a", "b"].map(|v| harness.send(TestRecord::new(v).with_key("k")).unwrap().len());
//! # assert_eq!(counts, [1, 0, 1]);
//! ```

use crate::{Bytes, host};

/// A key and its value.
pub type Entry = (Vec<u8>, Vec<u8>);

/// The value under `key`.
#[inline]
pub fn get(key: impl AsRef<[u8]>) -> Option<Bytes> {
    host::state_get(key.as_ref())
}

/// Stores `value` under `key`.
#[inline]
pub fn put(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    host::state_put(key.as_ref(), value.as_ref());
}

/// Removes `key`, if it is there.
#[inline]
pub fn delete(key: impl AsRef<[u8]>) {
    host::state_delete(key.as_ref());
}

/// Up to `limit` entries with `start <= key < end`, in byte order.
pub fn scan(start: impl AsRef<[u8]>, end: Option<&[u8]>, limit: u32) -> Vec<Entry> {
    host::state_scan(start.as_ref(), end, limit)
}

/// Up to `limit` entries whose keys start with `prefix`, in byte order.
pub fn scan_prefix(prefix: impl AsRef<[u8]>, limit: u32) -> Vec<Entry> {
    let prefix = prefix.as_ref();
    let last_raisable = prefix.iter().rposition(|&byte| byte != u8::MAX);
    let end = last_raisable.map(|at| [&prefix[..at], &[prefix[at] + 1]].concat());
    scan(prefix, end.as_deref(), limit)
}

/// The value under `key`, parsed as JSON.
///
/// ```
/// # use ichido_sdk::{Emitter, Record, Result, state};
/// fn count(record: &Record, out: &mut Emitter) -> Result {
///     let key = record.key.unwrap_or_default();
///     let count = state::get_json::<u64>(key)?.unwrap_or(0) + 1;
///     state::put_json(key, &count)?;
///     out.emit_json(record.to_output(), &count)?;
///     Ok(())
/// }
/// # use ichido_sdk::testing::{Harness, TestRecord};
/// # let mut harness = Harness::new(count);
/// # harness.send(TestRecord::new("")).unwrap();
/// # assert_eq!(harness.send(TestRecord::new("")).unwrap()[0].text(), "2");
/// ```
#[cfg(feature = "serde")]
pub fn get_json<T: serde::de::DeserializeOwned>(key: impl AsRef<[u8]>) -> crate::Result<Option<T>> {
    get(key).map(|value| value.json("the state")).transpose()
}

/// Stores `value` under `key` as JSON, which `ichido state` shows as it is. What would not come
/// back the same, such as an infinity, is an error.
#[cfg(feature = "serde")]
pub fn put_json(key: impl AsRef<[u8]>, value: &(impl serde::Serialize + ?Sized)) -> crate::Result {
    put(key, crate::kept::encode(value)?);
    Ok(())
}
