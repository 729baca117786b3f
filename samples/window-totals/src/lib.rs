//! Sums the integer JSON field `SUM` over tumbling windows of `WINDOW_SECONDS` (60), for each key.
//! A window is emitted once, `GRACE_SECONDS` (0) after its end in event time, and stamped with its
//! last millisecond. A record that comes later still fails.
//!
//! To total by a field, deploy with `key_by` on it. The setting `GROUP_BY` also groups by a field,
//! but within each task, so a group whose records have different keys gets several partial totals.

use ichido_sdk::timers::Timer;
use ichido_sdk::window::{Arrival, Tumbling};
use ichido_sdk::{Emitter, Output, Record, Result, config, json};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;
use std::time::Duration;

ichido_sdk::export!(add, init = init, on_timer = report);

#[derive(Default, Serialize, Deserialize)]
struct Totals {
    count: u64,
    total: i64,
}

#[derive(Serialize)]
struct Report<'a> {
    group: &'a str,
    start: i64,
    end: i64,
    count: u64,
    total: i64,
}

fn windows() -> Result<Tumbling<Totals>> {
    let size = config::parse("WINDOW_SECONDS")?.map_or(60, NonZeroU64::get);
    let grace = config::parse("GRACE_SECONDS")?.unwrap_or(0);
    Ok(Tumbling::new("totals", Duration::from_secs(size)).with_grace(Duration::from_secs(grace)))
}

fn init() -> Result {
    config::require("SUM").and(windows()).map(drop)
}

fn add(record: &Record, _: &mut Emitter) -> Result {
    if record.value.is_none() {
        return Ok(());
    }
    let (object, field) = (record.text()?, config::require("SUM")?);
    let amount: i64 = (json::require(object, field)?.parse())
        .map_err(|_| format!("the field {field} is not a 64-bit integer"))?;
    let group = match config::get("GROUP_BY") {
        Some(field) => json::text(json::require(object, field)?),
        None => std::str::from_utf8(record.key.ok_or("the key is null")?)?.into(),
    };
    let arrival = windows()?.update(&*group, record.time()?, |totals| {
        totals.count += 1;
        totals.total = totals
            .total
            .checked_add(amount)
            .ok_or("the total overflows")?;
        Ok(())
    })?;
    match arrival {
        Arrival::InTime => Ok(()),
        Arrival::Late => Err("the record came after its window closed".into()),
    }
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    if let Some(window) = windows()?.close(timer)? {
        let report = Report {
            group: std::str::from_utf8(window.key)?,
            start: window.start,
            end: window.end,
            count: window.value.count,
            total: window.value.total,
        };
        out.emit_json(Output::default().with_key(window.key), &report)?;
    }
    Ok(())
}

#[test]
fn reports_each_window_once_and_refuses_late_records() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(add)
        .with_init(init)
        .with_on_timer(report)
        .with_config("SUM", "n")
        .with_config("GRACE_SECONDS", "5");
    let mut send = |amount: &str, at| {
        let value = format!(r#"{{"n":{amount}}}"#);
        harness.send(TestRecord::new(value).with_key("JP").with_timestamp(at))
    };
    for (amount, at) in [("10", 0), ("1", 64_999), ("-3", 59_999)] {
        assert_eq!(send(amount, at), Ok(vec![]));
    }
    let first = r#"{"group":"JP","start":0,"end":60000,"count":2,"total":7}"#;
    assert_eq!(
        send("1", 65_000),
        Ok(vec![
            TestRecord::new(first).with_key("JP").with_timestamp(59_999)
        ])
    );
    assert!(send("1", 59_999).unwrap_err().contains("after its window"));
    assert!(send("1.5", 65_000).unwrap_err().contains("integer"));
}

#[test]
fn groups_by_a_field_within_its_task() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(add)
        .with_on_timer(report)
        .with_config("SUM", "n")
        .with_config("GROUP_BY", "to");
    let mut send = |at| harness.send(TestRecord::new(r#"{"to":"JP","n":1}"#).with_timestamp(at));
    assert_eq!(send(0), Ok(vec![]));
    assert_eq!(send(60_000).unwrap()[0].key, Some("JP".into()));
}
