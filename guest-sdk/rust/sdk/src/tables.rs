//! Look-ups in the compacted topics that the deployment lists under `tables`.
//!
//! A host's copy holds committed records only, and may lag. Any other topic traps.
//!
//! ```
//! use ichido_sdk::{Emitter, Record, Result, tables};
//!
//! fn name_customer(record: &Record, out: &mut Emitter) -> Result {
//!     let name = tables::get("customers", record.text()?).ok_or("no such customer")?;
//!     out.emit(record.to_output().with_value(&name));
//!     Ok(())
//! }
//! # use ichido_sdk::testing::{Harness, TestRecord};
//! # let mut harness = Harness::new(name_customer).with_table("customers", [("7", "Aiko")]);
//! # assert_eq!(harness.send(TestRecord::new("7")).unwrap()[0].text(), "Aiko");
//! ```

use crate::Bytes;

/// The newest value of `key` in `topic`.
#[inline]
pub fn get(topic: &str, key: impl AsRef<[u8]>) -> Option<Bytes> {
    crate::host::table_get(topic, key.as_ref())
}

/// The newest value of `key` in `topic`, parsed as JSON.
#[cfg(feature = "serde")]
pub fn get_json<T: serde::de::DeserializeOwned>(
    topic: &str,
    key: impl AsRef<[u8]>,
) -> crate::Result<Option<T>> {
    let row = get(topic, key);
    row.map(|row| row.json("the table's row")).transpose()
}
