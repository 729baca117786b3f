//! Counts the records of each key over sessions, which end after `GAP_SECONDS` (1800) of silence in
//! event time. Each session is emitted once. A late record fails.

use ichido_sdk::timers::Timer;
use ichido_sdk::window::Sessions;
use ichido_sdk::{Emitter, Output, Record, Result, config};
use serde::Serialize;
use std::num::NonZeroU64;
use std::time::Duration;

ichido_sdk::export!(add, init = init, on_timer = report);

#[derive(Serialize)]
struct Report {
    start: i64,
    end: i64,
    count: u64,
}

fn sessions() -> Result<Sessions<u64>> {
    let gap = config::parse("GAP_SECONDS")?.map_or(1800, NonZeroU64::get);
    Ok(Sessions::new("sessions", Duration::from_secs(gap), sum))
}

fn sum(count: &mut u64, more: u64) -> Result {
    *count += more;
    Ok(())
}

fn init() -> Result {
    sessions().map(drop)
}

fn add(record: &Record, _: &mut Emitter) -> Result {
    if record.value.is_none() {
        return Ok(());
    }
    let key = record.key.ok_or("the key is null")?;
    let arrival = sessions()?.update(key, record.time()?, |count| sum(count, 1))?;
    arrival.or_fail()
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    if let Some(session) = sessions()?.close(timer)? {
        let (start, end, count) = (session.start, session.end, session.value);
        let output = Output::default().with_key(session.key);
        out.emit_json(output, &Report { start, end, count })?;
    }
    Ok(())
}

#[test]
fn a_record_between_two_sessions_makes_them_one() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(add)
        .with_on_timer(report)
        .with_config("GAP_SECONDS", "10")
        .with_out_of_order(Duration::from_secs(20));
    let mut send = |at| harness.send(TestRecord::new("").with_key("aiko").with_timestamp(at));
    for at in [1000, 19_000, 10_000] {
        assert_eq!(send(at), Ok(vec![]));
    }
    let session = TestRecord::new(r#"{"start":1000,"end":29000,"count":3}"#).with_key("aiko");
    assert_eq!(send(49_000), Ok(vec![session.with_timestamp(28_999)]));
    assert!(send(28_999).unwrap_err().contains("late"));
}
