//! Adds up the results of `window-totals`, or of another `roll-up`, over longer windows of
//! `WINDOW_SECONDS` (3600) or of a calendar, and emits them in the same form. A correction takes
//! back what it replaces.

#[path = "../../window-totals/src/windows.rs"]
mod windows;

use ichido_sdk::timers::Timer;
use ichido_sdk::{Emitter, Record, Result, config};
use windows::{Report, Totals, Windows};

ichido_sdk::export!(add, init = init, on_timer = report);

fn windows() -> Result<&'static Windows> {
    config::cached(|| Windows::from_settings("roll-up", 3600))
}

fn init() -> Result {
    windows().map(drop)
}

fn bounds(group: &str, time: i64) -> Result<Option<(i64, i64)>> {
    match windows()? {
        Windows::Fixed(windows) => windows.bounds(group, time),
        Windows::Calendar(windows) => windows.bounds(group, time),
    }
}

fn add(record: &Record, _: &mut Emitter) -> Result {
    if record.value.is_none() {
        return Ok(());
    }
    let part: Report<String> = record.json()?;
    let last = part.end.saturating_sub(1);
    if bounds(&part.group, last)?.is_some_and(|(start, _)| part.start < start) {
        return Err(
            "the windows must be a multiple of the input's, and start where one of those does"
                .into(),
        );
    }
    windows()?.update(&part.group, last, None, |sum| {
        sum.add(part.replaces.unwrap_or_default(), -1)?;
        sum.add(
            Totals {
                count: part.count,
                total: part.total,
            },
            1,
        )
    })
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    windows()?.report(timer, out)
}

#[test]
fn the_last_minute_of_an_hour_is_in_that_hour() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let totals = |start: i64, end: i64, count: u64, total: i64| {
        let times = format!(r#""start":{start},"end":{end}"#);
        let value = format!(r#"{{"group":"JP",{times},"count":{count},"total":{total}}}"#);
        TestRecord::new(value)
            .with_key("JP")
            .with_timestamp(end - 1)
    };
    let mut harness = Harness::new(add).with_on_timer(report);
    assert_eq!(harness.send(totals(0, 60_000, 2, 10)), Ok(vec![]));
    assert_eq!(
        harness.send(totals(3_540_000, 3_600_000, 1, -3)),
        Ok(vec![])
    );
    let straddling = harness.send(totals(3_570_000, 3_640_000, 1, 1));
    assert!(straddling.unwrap_err().contains("a multiple"));
    let next_hour = harness.send(totals(3_600_000, 3_660_000, 1, 1));
    assert_eq!(next_hour, Ok(vec![totals(0, 3_600_000, 3, 7)]));
}

#[test]
fn a_correction_replaces_its_minute_and_corrects_the_hour() {
    use ichido_sdk::testing::{Harness, TestRecord};
    use ichido_sdk::timers::Clock;
    let minute = |rest: &str| {
        TestRecord::new(format!(r#"{{"group":"JP","start":0,"end":60000,{rest}}}"#))
            .with_timestamp(59_999)
    };
    let mut harness = Harness::new(add)
        .with_on_timer(report)
        .with_config("CORRECTIONS_SECONDS", "600");
    harness.send(minute(r#""count":1,"total":5"#)).unwrap();
    harness
        .send(minute(
            r#""count":2,"total":7,"replaces":{"count":1,"total":5}"#,
        ))
        .unwrap();
    let hour = harness.advance(Clock::EventTime, 3_600_000).unwrap();
    assert!(hour[0].text().ends_with(r#""count":2,"total":7}"#));
    let hour = harness
        .send(minute(
            r#""count":3,"total":8,"replaces":{"count":2,"total":7}"#,
        ))
        .unwrap();
    assert!(
        hour[0]
            .text()
            .ends_with(r#""count":3,"total":8,"replaces":{"count":2,"total":7}}"#)
    );
}
