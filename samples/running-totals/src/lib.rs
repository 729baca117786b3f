//! Adds up each key's `{"count", "total"}`, and emits every new sum with its key as `group`. When
//! the count comes back to 0, it emits a tombstone.

use ichido_sdk::{Emitter, Output, Record, Result, state};
use serde::{Deserialize, Serialize};

ichido_sdk::export!(add);

#[derive(Default, Serialize, Deserialize)]
struct Totals {
    #[serde(default)]
    group: String,
    count: i64,
    total: i64,
}

fn add(record: &Record, out: &mut Emitter) -> Result {
    if record.value.is_none() {
        return Ok(());
    }
    let key = record.key.ok_or("the key is null")?;
    let delta: Totals = serde_json::from_str(record.text()?)?;
    let before: Totals = state::get(key).map_or(Ok(Totals::default()), |stored| {
        serde_json::from_slice(&stored)
    })?;
    let totals = Totals {
        group: std::str::from_utf8(key)?.to_owned(),
        count: before
            .count
            .checked_add(delta.count)
            .ok_or("the count overflows")?,
        total: before
            .total
            .checked_add(delta.total)
            .ok_or("the total overflows")?,
    };
    let output = Output::default().with_key(key);
    if (totals.count, totals.total) == (0, 0) {
        state::delete(key);
        out.emit(output);
    } else {
        let json = serde_json::to_vec(&totals)?;
        state::put(key, &json);
        out.emit(output.with_value(&json));
    }
    Ok(())
}

#[test]
fn a_group_that_empties_is_deleted() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(add);
    let mut send = |count: i64, total: i64| {
        harness
            .send(TestRecord::new(format!(r#"{{"count":{count},"total":{total}}}"#)).with_key("JP"))
            .unwrap()
    };
    send(1, 5);
    assert_eq!(
        send(1, 7)[0].text(),
        r#"{"group":"JP","count":2,"total":12}"#
    );
    send(-1, -5);
    assert_eq!(send(-1, -7), [TestRecord::default().with_key("JP")]);
}
