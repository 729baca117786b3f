//! Sums the integer JSON field `SUM` for each key, over tumbling windows of `WINDOW_SECONDS` (60) or
//! the days of a `TIME_ZONE`. A window is emitted once its end has passed in event time, and is stamped
//! with its last millisecond. `../README.md` has the other settings.

mod windows;

use ichido_sdk::timers::Timer;
use ichido_sdk::{Emitter, Record, Result, config, json};
use windows::{Totals, Windows};

ichido_sdk::export!(add, init = init, on_timer = report);

struct Settings {
    sum: &'static str,
    group_by: Option<&'static str>,
    zone_field: Option<&'static str>,
    windows: Windows,
}

impl Settings {
    fn read() -> Result<Self> {
        Ok(Self {
            sum: config::require("SUM")?,
            group_by: config::get("GROUP_BY"),
            zone_field: config::get("TIME_ZONE_FIELD"),
            windows: Windows::from_settings("totals", 60)?,
        })
    }
}

fn init() -> Result {
    config::cached(Settings::read).map(drop)
}

fn add(record: &Record, _: &mut Emitter) -> Result {
    if record.value.is_none() {
        return Ok(());
    }
    let (object, settings) = (record.text()?, config::cached(Settings::read)?);
    let text_of = |field: Option<&str>| {
        let text = |field| match json::require(object, field)? {
            "null" => Result::Err(format!("the field {field} is null").into()),
            found => Ok(json::text(found)),
        };
        field.map(text).transpose()
    };
    let total = (json::require(object, settings.sum)?.parse())
        .map_err(|_| format!("the field {} is not a 64-bit integer", settings.sum))?;
    let group = match text_of(settings.group_by)? {
        Some(group) => group,
        None => std::str::from_utf8(record.key.ok_or("the key is null")?)?.into(),
    };
    let zone = text_of(settings.zone_field)?;
    settings
        .windows
        .update(&group, record.time()?, zone.as_deref(), |totals| {
            totals.add(Totals { count: 1, total }, 1)
        })
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    config::cached(Settings::read)?.windows.report(timer, out)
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
    let no_group = TestRecord::new(r#"{"to":null,"n":1}"#).with_timestamp(60_000);
    assert_eq!(harness.send(no_group).unwrap_err(), "the field to is null");
}

#[test]
fn a_day_is_as_long_as_its_zone_makes_it() {
    use ichido_sdk::testing::{Harness, TestRecord};
    const MARCH_7_2026: i64 = 1_772_859_600_000;
    let mut harness = Harness::new(add)
        .with_on_timer(report)
        .with_config("SUM", "n")
        .with_config("TIME_ZONE", "America/New_York");
    let sale = |hour: i64| {
        TestRecord::new(r#"{"n":1}"#)
            .with_key("NY")
            .with_timestamp(MARCH_7_2026 + hour * 3_600_000)
    };
    let days = (0..72).flat_map(|hour| harness.send(sale(hour)).unwrap());
    let counts = days.map(|day| json::require(day.text(), "count").unwrap().to_owned());
    assert_eq!(Vec::from_iter(counts), ["24", "23", "24"]);
}
