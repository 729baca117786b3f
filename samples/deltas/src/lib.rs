//! Turns rows into what they change in a total: `{"count", "total"}` of the integer field `SUM`,
//! keyed by the field `GROUP_BY`. A row that replaces another, or a tombstone, takes the old one back.

use ichido_sdk::{Emitter, Output, Record, Result, config, json, state};

ichido_sdk::export!(compare, init = init);

fn init() -> Result {
    config::require("SUM")
        .and(config::require("GROUP_BY"))
        .map(drop)
}

fn emit(group: &[u8], count: i64, total: i128, out: &mut Emitter) {
    if (count, total) != (0, 0) {
        let delta = format!(r#"{{"count":{count},"total":{total}}}"#);
        out.emit(Output::default().with_key(group).with_value(&delta));
    }
}

fn read_row(row: &str) -> Result<(i64, Vec<u8>)> {
    let field = config::require("SUM")?;
    let amount = (json::require(row, field)?.parse())
        .map_err(|_| format!("{field} is not a 64-bit integer"))?;
    Ok((
        amount,
        json::text(json::require(row, config::require("GROUP_BY")?)?)
            .as_bytes()
            .into(),
    ))
}

fn compare(record: &Record, out: &mut Emitter) -> Result {
    let key = record.key.ok_or("the key is null")?;
    let stored = state::get(key);
    let old = stored.as_deref().and_then(<[u8]>::split_first_chunk);
    let old = old.map(|(amount, group)| (i128::from(i64::from_be_bytes(*amount)), group));
    let new = record.value.map(|_| read_row(record.text()?)).transpose()?;
    match (old, &new) {
        // In one step, or the group's total would be without the row for a moment.
        (Some((old_amount, old_group)), Some((amount, group))) if old_group == group => {
            emit(group, 0, i128::from(*amount) - old_amount, out);
        }
        _ => {
            old.inspect(|(amount, group)| emit(group, -1, -amount, out));
            new.as_ref()
                .inspect(|(amount, group)| emit(group, 1, (*amount).into(), out));
        }
    }
    match new {
        Some((amount, group)) => state::put(key, [&amount.to_be_bytes(), &group[..]].concat()),
        None => state::delete(key),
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
    assert_eq!(
        send(TestRecord::new(r#"{"to":"DE","n":9}"#)),
        [delta("DE", 0, 2)]
    );
    assert_eq!(send(TestRecord::default()), [delta("DE", -1, -9)]);
    assert_eq!(send(TestRecord::default()), []);
}
