//! Keeps the records whose JSON field `FIELD` is `EQUALS`, and tombstones, since the row that one
//! deletes may have been kept.

use ichido_sdk::{Emitter, Record, Result, config, json};

ichido_sdk::export!(filter, init = init);

fn init() -> Result {
    config::require("FIELD")
        .and(config::require("EQUALS"))
        .map(drop)
}

fn filter(record: &Record, out: &mut Emitter) -> Result {
    if record.value.is_none() {
        out.emit(record.to_output());
        return Ok(());
    }
    let field = json::get(record.text()?, config::require("FIELD")?)?;
    if field.map(json::text).as_deref() == Some(config::require("EQUALS")?) {
        out.emit(record.to_output());
    }
    Ok(())
}

#[test]
fn keeps_only_matches() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(filter)
        .with_config("FIELD", "n")
        .with_config("EQUALS", "7");
    let inputs = [r#"{"n":7}"#, r#"{"n":"\u0037"}"#, r#"{"n":70}"#, "{}"];
    let kept = inputs.map(|input| harness.send(TestRecord::new(input)).unwrap().len());
    assert_eq!(kept, [1, 1, 0, 0]);
}
