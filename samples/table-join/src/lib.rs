//! Joins the table `LEFT` with the other input, and stores the right row, or its field `TAKE`, as the
//! left row's field `INTO`. Rows meet by key, or by the left's `FIELD`. A change on either side emits
//! the rows that it touches again. `KIND` is `inner` or `left`.

use ichido_sdk::join::{Side, TableJoin};
use ichido_sdk::{Emitter, Record, Result, config, json};
use serde_json::value::RawValue;

ichido_sdk::export!(add, init = init);

fn join() -> Result<TableJoin> {
    let join = match config::get("KIND").unwrap_or("inner") {
        "inner" => TableJoin::inner("rows", combine),
        "left" => TableJoin::left("rows", combine),
        _ => return Err("KIND must be inner or left".into()),
    };
    Ok(if config::get("FIELD").is_some() {
        join.with_foreign_key(foreign_key)
    } else {
        join
    })
}

fn init() -> Result {
    config::require("LEFT")
        .and(config::require("INTO"))
        .and(join())
        .map(drop)
}

fn foreign_key(left: &Record) -> Result<Option<Vec<u8>>> {
    let field = json::require(left.text()?, config::require("FIELD")?)?;
    Ok((field != "null").then(|| json::text(field).as_bytes().into()))
}

fn taken<'a>(right: &Record<'a>) -> Result<&'a str> {
    let row = serde_json::from_str::<&RawValue>(right.text()?)?.get();
    config::get("TAKE").map_or(Ok(row), |field| json::require(row, field))
}

fn add(record: &Record, out: &mut Emitter) -> Result {
    let side = if record.topic == config::require("LEFT")? {
        Side::Left
    } else {
        Side::Right
    };
    // Checked now, so that a bad row fails its own record and not its partner's.
    match (record.value, side) {
        (None, _) => {}
        (_, Side::Left) => drop(json::set(record.text()?, config::require("INTO")?, "null")?),
        (_, Side::Right) => _ = taken(record)?,
    }
    join()?.add(side, record.key.ok_or("the key is null")?, record, out)
}

fn combine(left: &Record, right: Option<&Record>, out: &mut Emitter) -> Result {
    let row = json::set(
        left.text()?,
        config::require("INTO")?,
        right.map_or(Ok("null"), taken)?,
    )?;
    out.emit(left.to_output().with_value(&row));
    Ok(())
}

#[test]
fn an_order_follows_its_customer() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let settings = [
        ("LEFT", "orders"),
        ("FIELD", "customer"),
        ("TAKE", "country"),
        ("INTO", "country"),
    ];
    let mut harness = settings
        .iter()
        .fold(Harness::new(add), |harness, (name, value)| {
            harness.with_config(name, value)
        });
    let mut send =
        |topic, key, row: TestRecord| harness.send(row.with_topic(topic).with_key(key)).unwrap();
    assert_eq!(
        send("orders", "7", TestRecord::new(r#"{"customer":1}"#)),
        []
    );
    for country in ["JP", "DE"] {
        let order =
            TestRecord::new(format!(r#"{{"customer":1,"country":"{country}"}}"#)).with_key("7");
        assert_eq!(
            send(
                "customers",
                "1",
                TestRecord::new(format!(r#"{{"country":"{country}"}}"#))
            ),
            [order]
        );
    }
    assert_eq!(
        send("orders", "7", TestRecord::default()),
        [TestRecord::default().with_key("7")]
    );
}
