//! Turns rows into what they change in a total: `{"count", "total"}` of the integer field `SUM`,
//! keyed by the field `GROUP_BY`. A row that replaces another, or a tombstone, takes the old one back.

use ichido_sdk::{Emitter, Output, Record, Result, config, json, state};

ichido_sdk::export!(compare, init = init);

fn init() -> Result {
    config::require("SUM")
        .and(config::require("GROUP_BY"))
        .map(drop)
}

fn emit(group: &[u8], sign: i128, amount: i64, out: &mut Emitter) {
    let delta = format!(
        r#"{{"count":{sign},"total":{}}}"#,
        sign * i128::from(amount)
    );
    out.emit(Output::default().with_key(group).with_value(&delta));
}

fn compare(record: &Record, out: &mut Emitter) -> Result {
    let key = record.key.ok_or("the key is null")?;
    if let Some((amount, group)) = state::get(key)
        .as_deref()
        .and_then(<[u8]>::split_first_chunk)
    {
        emit(group, -1, i64::from_be_bytes(*amount), out);
        state::delete(key);
    }
    if record.value.is_some() {
        let (row, field) = (record.text()?, config::require("SUM")?);
        let amount: i64 = json::require(row, field)?
            .parse()
            .map_err(|_| format!("{field} is not a 64-bit integer"))?;
        let group = json::text(json::require(row, config::require("GROUP_BY")?)?);
        emit(group.as_bytes(), 1, amount, out);
        state::put(key, [&amount.to_be_bytes(), group.as_bytes()].concat());
    }
    Ok(())
}

#[test]
fn takes_back_what_a_row_replaces() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(compare)
        .with_config("SUM", "n")
        .with_config("GROUP_BY", "to");
    let mut send = |row: TestRecord| harness.send(row.with_key("1")).unwrap();
    let delta = |group: &str, count, total| {
        TestRecord::new(format!(r#"{{"count":{count},"total":{total}}}"#)).with_key(group)
    };
    assert_eq!(
        send(TestRecord::new(r#"{"to":"JP","n":5}"#)),
        [delta("JP", 1, 5)]
    );
    assert_eq!(
        send(TestRecord::new(r#"{"to":"DE","n":7}"#)),
        [delta("JP", -1, -5), delta("DE", 1, 7)]
    );
    assert_eq!(send(TestRecord::default()), [delta("DE", -1, -7)]);
    assert_eq!(send(TestRecord::default()), []);
}
