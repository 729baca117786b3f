//! Counts the records of each key, and emits every new count. Tombstones are not counted.

use ichido_sdk::{Emitter, Record, Result, state};

ichido_sdk::export!(count);

fn count(record: &Record, out: &mut Emitter) -> Result {
    if record.value.is_none() {
        return Ok(());
    }
    let key = record.key.ok_or("the key is null")?;
    let before: u64 = match state::get(key) {
        Some(digits) => std::str::from_utf8(&digits)?.parse()?,
        None => 0,
    };
    let mut digits = itoa::Buffer::new();
    let count = digits.format(before + 1);
    state::put(key, count);
    out.emit(record.to_output().with_value(count));
    Ok(())
}

#[test]
fn counts_each_key_apart() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(count);
    for (key, expected) in [("a", "1"), ("b", "1"), ("a", "2")] {
        let outputs = harness.send(TestRecord::new("").with_key(key));
        assert_eq!(outputs, Ok(vec![TestRecord::new(expected).with_key(key)]));
    }
    assert!(harness.send(TestRecord::new("no key")).is_err());
}
