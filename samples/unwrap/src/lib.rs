//! Turns Debezium's changes from PostgreSQL into rows and tombstones, keyed by the column `KEY` (`id`),
//! and drops the changes that Debezium sends again after a crash.

use ichido_sdk::{Emitter, Output, Record, Result, config, json, state};

ichido_sdk::export!(unwrap);

fn unwrap(record: &Record, out: &mut Emitter) -> Result {
    // Debezium's own tombstone has no position, so a repeat of it could delete a newer row.
    if record.value.is_none() {
        return Ok(());
    }
    let (change, key) = (
        record.text()?,
        std::str::from_utf8(record.key.ok_or("the key is null")?)?,
    );
    let key = json::text(json::require(key, config::get("KEY").unwrap_or("id"))?);
    let operation = json::text(json::require(change, "op")?);
    if operation == "r" {
        // A snapshot's position says nothing of the changes that were in progress during it.
        state::delete(&*key);
    } else {
        // One row's changes wait for its lock, so their positions in the log only grow.
        let position = json::require(change, "source.lsn")?
            .parse::<u64>()?
            .to_be_bytes();
        if state::get(&*key).is_some_and(|last| last[..] >= position[..]) {
            return Ok(());
        }
        state::put(&*key, position);
    }
    let output = Output::default().with_key(&*key);
    out.emit(if operation == "d" {
        output
    } else {
        output.with_value(json::require(change, "after")?)
    });
    Ok(())
}

#[test]
fn passes_each_change_once() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(unwrap);
    let mut send = |operation: &str, position: u64| {
        let change =
            format!(r#"{{"op":"{operation}","source":{{"lsn":{position}}},"after":{{"id":7}}}}"#);
        harness
            .send(TestRecord::new(change).with_key(r#"{"id":7}"#))
            .unwrap()
    };
    let row = || vec![TestRecord::new(r#"{"id":7}"#).with_key("7")];
    assert_eq!(send("r", 300), row());
    assert_eq!(send("u", 255), row());
    assert_eq!(send("d", 256), [TestRecord::default().with_key("7")]);
    assert_eq!([send("u", 255), send("d", 256)], [[], []]);
    assert_eq!(send("c", 257), row());
}
