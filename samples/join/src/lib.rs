//! Joins the input `LEFT` with the other input, by key and within `WITHIN_SECONDS`, and emits
//! `{"left": …, "right": …}`. `KIND` is `inner`, `left`, `outer` or `as-of`. A late record fails.

use ichido_sdk::join::{Join, Side};
use ichido_sdk::timers::Timer;
use ichido_sdk::{Emitter, Record, Result, config};
use serde_json::value::RawValue;
use std::time::Duration;

ichido_sdk::export!(add, init = init, on_timer = fire);

const MINUTE: Duration = Duration::from_secs(60);

fn join() -> Result<&'static Join> {
    config::cached(|| {
        let seconds = |setting| Result::Ok(config::parse(setting)?.map(Duration::from_secs));
        let (within, before, after) = (
            seconds("WITHIN_SECONDS")?,
            seconds("BEFORE_SECONDS")?,
            seconds("AFTER_SECONDS")?,
        );
        let unless_given = within.unwrap_or(if before.or(after).is_some() {
            Duration::ZERO
        } else {
            MINUTE
        });
        let join = match config::get("KIND").unwrap_or("inner") {
            "inner" => Join::inner("inner", MINUTE, combine),
            "left" => Join::left("left", MINUTE, combine),
            "outer" => Join::outer("outer", MINUTE, combine_either),
            "as-of" => {
                return Ok(Join::as_of(
                    "as-of",
                    before.or(within).unwrap_or(Duration::MAX),
                    combine,
                ));
            }
            _ => return Err("KIND must be inner, left, outer or as-of".into()),
        };
        let join = join.with_bounds(
            before.unwrap_or(unless_given),
            after.unwrap_or(unless_given),
        );
        Ok(join.with_topics(Vec::from_iter(config::get("UNMATCHED")).leak()))
    })
}

fn init() -> Result {
    config::require("LEFT").and(join()).map(drop)
}

fn add(record: &Record, out: &mut Emitter) -> Result {
    let is_left = record.topic == config::require("LEFT")?;
    if record.value.is_some() {
        // Checked now, so that a bad value fails its own record and not its partner.
        record.json::<&RawValue>()?;
    } else if is_left || config::get("KIND") != Some("as-of") {
        return Ok(());
    }
    let side = if is_left { Side::Left } else { Side::Right };
    let key = record.key.ok_or("the key is null")?;
    join()?.add(side, key, record, out)?.or_fail()
}

fn fire(timer: &Timer, out: &mut Emitter) -> Result {
    join()?.fire(timer, out)
}

fn combine(left: &Record, right: Option<&Record>, out: &mut Emitter) -> Result {
    combine_either(Some(left), right, out)
}

fn combine_either(left: Option<&Record>, right: Option<&Record>, out: &mut Emitter) -> Result {
    let [a, b] = [left, right].map(|side| side.map_or(Ok("null"), Record::text));
    let pair = format!(r#"{{"left":{},"right":{}}}"#, a?, b?);
    let mut output = left
        .or(right)
        .ok_or("the pair is empty")?
        .to_output()
        .with_value(&pair);
    if left.is_none() || right.is_none() {
        output.topic = config::get("UNMATCHED");
    }
    out.emit(output);
    Ok(())
}

#[test]
fn prices_each_sale_as_of_its_time() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(add)
        .with_init(init)
        .with_on_timer(fire)
        .with_config("LEFT", "sales")
        .with_config("KIND", "as-of")
        .with_upstream_input("sales");
    let mut send = |topic, at, record: TestRecord| {
        harness.send(record.with_topic(topic).with_key("tea").with_timestamp(at))
    };
    for (topic, at, record) in [
        ("sales", 40, TestRecord::new(r#""after""#)),
        ("sales", 20, TestRecord::new(r#""during""#)),
        ("prices", 10, TestRecord::new("300")),
        ("prices", 30, TestRecord::default()),
    ] {
        assert_eq!(send(topic, at, record), Ok(vec![]));
    }
    assert!(send("prices", 35, TestRecord::new("not JSON")).is_err());
    harness.idle("prices").unwrap();
    let expected = [
        (20, r#"{"left":"during","right":300}"#),
        (40, r#"{"left":"after","right":null}"#),
    ];
    let expected =
        expected.map(|(at, pair)| TestRecord::new(pair).with_key("tea").with_timestamp(at));
    assert_eq!(harness.watermark("sales", 41).unwrap(), expected);
    assert!(harness.state().is_empty());
}
