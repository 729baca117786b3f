//! Emits each element of a JSON array as a record of its own. The array is the field `FIELD`, or
//! without that setting the whole value. A tombstone is passed on.

use ichido_sdk::{Emitter, Record, Result, config, json};
use serde_json::value::RawValue;

ichido_sdk::export!(split);

fn split(record: &Record, out: &mut Emitter) -> Result {
    if record.value.is_none() {
        out.emit(record.to_output());
        return Ok(());
    }
    let array = match config::get("FIELD") {
        Some(field) => json::require(record.text()?, field)?,
        None => record.text()?,
    };
    for element in serde_json::from_str::<Vec<&RawValue>>(array)? {
        out.emit(record.to_output().with_value(element.get()));
    }
    Ok(())
}

#[test]
fn each_element_keeps_the_key() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(split).with_config("FIELD", "items");
    let input = TestRecord::new(r#"{"items":[{"a":1}, 2.50]}"#).with_key("k");
    let expected = [r#"{"a":1}"#, "2.50"].map(|value| TestRecord::new(value).with_key("k"));
    assert_eq!(harness.send(input).unwrap(), expected);
    assert_eq!(harness.send(TestRecord::new(r#"{"items":[]}"#)), Ok(vec![]));
    assert!(harness.send(TestRecord::new(r#"{"items":1}"#)).is_err());
}
