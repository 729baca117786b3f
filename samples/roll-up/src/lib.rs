//! Adds up the results of `window-totals`, or of another `roll-up`, over longer windows of
//! `WINDOW_SECONDS` (3600), and emits them in the same form.

use ichido_sdk::timers::Timer;
use ichido_sdk::window::Tumbling;
use ichido_sdk::{Emitter, Output, Record, Result, config};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;
use std::time::Duration;

ichido_sdk::export!(add, init = init, on_timer = report);

#[derive(Default, Serialize, Deserialize)]
struct Totals {
    group: String,
    start: i64,
    end: i64,
    count: u64,
    total: i64,
}

fn seconds() -> Result<u32> {
    Ok(config::parse("WINDOW_SECONDS")?.map_or(3600, NonZeroU32::get))
}

fn windows() -> Result<Tumbling<Totals>> {
    let size = Duration::from_secs(seconds()?.into());
    Ok(Tumbling::new("roll-up", size))
}

fn init() -> Result {
    seconds().map(drop)
}

fn add(record: &Record, _: &mut Emitter) -> Result {
    if record.value.is_none() {
        return Ok(());
    }
    let part: Totals = record.json()?;
    let (last, size_ms) = (part.end.saturating_sub(1), 1000 * i64::from(seconds()?));
    if part.start.div_euclid(size_ms) != last.div_euclid(size_ms) {
        return Err("WINDOW_SECONDS must be a multiple of the input's windows".into());
    }
    let arrival = windows()?.update(&part.group, last, |sum| {
        let total = sum.total.checked_add(part.total);
        let count = sum.count.checked_add(part.count);
        (sum.total, sum.count) = total.zip(count).ok_or("the total overflows")?;
        Ok(())
    })?;
    arrival.or_fail()
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    if let Some(window) = windows()?.close(timer)? {
        let totals = Totals {
            group: std::str::from_utf8(window.key)?.into(),
            start: window.start,
            end: window.end,
            ..window.value
        };
        out.emit_json(Output::default().with_key(window.key), &totals)?;
    }
    Ok(())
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
