//! The actions that use the helpers for time.

use ichido_sdk::dedup::Dedup;
use ichido_sdk::expiring::Expiring;
use ichido_sdk::join::{Join, Side, TableJoin};
use ichido_sdk::order::InOrder;
use ichido_sdk::timers::Timer;
use ichido_sdk::window::{Calendar, Hopping, Sessions, Tumbling, Unit};
use ichido_sdk::{Arrival, Emitter, Output, Record, Result};
use std::time::Duration;

const SPAN: Duration = Duration::from_millis(100);
const GRACE: Duration = Duration::from_millis(20);

const TUMBLING: Tumbling<i64> = Tumbling::new("tumbling", SPAN).with_grace(GRACE);
const HOPPING: Hopping<i64> = Hopping::new("hopping", SPAN, Duration::from_millis(40));
const SESSIONS: Sessions<i64> = Sessions::new("sessions", SPAN, add);
const PATIENT: Sessions<i64> = Sessions::new("patient", SPAN, add).with_grace(GRACE);
const INNER: Join = Join::inner("inner", SPAN, pair);
const LEFT: Join = Join::left("left", SPAN, pair);
const AS_OF: Join = Join::as_of("as-of", SPAN, pair);
const CORRECTING: Tumbling<i64> = Tumbling::new("correcting", SPAN).with_corrections(SPAN);
const DAYS: Calendar<i64> = Calendar::new("days", Unit::Day, "America/New_York");
const FOREIGN_GROUP: Tumbling<i64> = Tumbling::new("foreign-group", SPAN);
const PARTIAL_GROUP: Tumbling<i64> = Tumbling::new("partial-group", SPAN).partial();
const OUTER: Join = Join::outer("outer", SPAN, either).with_bounds(Duration::ZERO, SPAN);
const TABLES: TableJoin = TableJoin::inner("tables", pair);
const FOREIGN: TableJoin = TableJoin::left("foreign", pair)
    .with_foreign_key(|left| Ok(left.text()?.split_once('>').map(|(_, key)| key.into())));
const ORDER: InOrder = InOrder::new("order");
const SEEN: Dedup = Dedup::new("seen", SPAN);
const SUMS: Expiring<i64> = Expiring::new("sums", SPAN);

fn add(total: &mut i64, amount: i64) -> Result {
    *total += amount;
    Ok(())
}

fn pair(left: &Record, right: Option<&Record>, out: &mut Emitter) -> Result {
    either(Some(left), right, out)
}

fn either(left: Option<&Record>, right: Option<&Record>, out: &mut Emitter) -> Result {
    let [a, b] =
        [left, right].map(|side| side.map_or("none", |side| side.text().unwrap_or("null")));
    out.emit(
        left.or(right)
            .ok_or("no record")?
            .to_output()
            .with_value(&format!("{a}+{b}")),
    );
    Ok(())
}

fn action_of<'a>(record: &Record<'a>) -> Result<&'a str> {
    Ok(std::str::from_utf8(
        record.headers.get("do").ok_or("no action")?,
    )?)
}

pub fn act(action: &str, record: &Record, out: &mut Emitter) -> Result {
    if let Some(action) = action.strip_prefix("twice:") {
        let mut twin = *record;
        twin.partition += 1;
        act(action, record, out)?;
        return act(action, &twin, out);
    }
    let (key, time) = (record.key.unwrap_or_default(), record.time()?);
    let side = if record.topic == "left" {
        Side::Left
    } else {
        Side::Right
    };
    let sum = |total: &mut i64| add(total, record.json()?);
    let arrival = match action {
        "tumbling" => TUMBLING.update(key, time, sum)?,
        "hopping" => HOPPING.update(key, time, sum)?,
        "sessions" => SESSIONS.update(key, time, sum)?,
        "patient-sessions" => PATIENT.update(key, time, sum)?,
        "correcting" => CORRECTING.update(key, time, sum)?,
        "days" if side == Side::Right => DAYS.update_in("Asia/Tokyo", key, time, sum)?,
        "days" => DAYS.update(key, time, sum)?,
        "foreign-group" => FOREIGN_GROUP.update(b"all", time, sum)?,
        "partial-group" => PARTIAL_GROUP.update(b"all", time, sum)?,
        "outer" => OUTER.add(side, key, record, out)?,
        "tables" => return TABLES.add(side, key, record, out),
        "foreign" => return FOREIGN.add(side, key, record, out),
        "inner" => INNER.add(side, key, record, out)?,
        "left" => LEFT.add(side, key, record, out)?,
        "as-of" => AS_OF.add(side, key, record, out)?,
        "ordered" | "ordered-dedup" | "ordered-expiring" => ORDER.hold(record)?,
        "expiring" => {
            let total = SUMS.get(key, time)?.unwrap_or(0) + record.json::<i64>()?;
            let arrival = SUMS.put(key, time, &total)?;
            if arrival == Arrival::InTime {
                out.emit_json(record.to_output(), &total)?;
            }
            arrival
        }
        "dedup" => {
            if SEEN.insert(key, record.timestamp) {
                out.emit(record.to_output());
            }
            return Ok(());
        }
        "forget" => {
            SUMS.delete(key);
            return Ok(());
        }
        _ => return Err("unknown action".into()),
    };
    if arrival == Arrival::Late {
        out.emit(record.to_output().with_value("late"));
    }
    Ok(())
}

pub fn fire(timer: &Timer, out: &mut Emitter) -> Result {
    SEEN.expire(timer);
    SUMS.expire(timer);
    let closed = [
        TUMBLING.close(timer)?,
        HOPPING.close(timer)?,
        SESSIONS.close(timer)?,
        PATIENT.close(timer)?,
        CORRECTING.close(timer)?,
        DAYS.close(timer)?,
        FOREIGN_GROUP.close(timer)?,
        PARTIAL_GROUP.close(timer)?,
    ];
    for window in closed.into_iter().flatten() {
        let was = window
            .replaces
            .map(|old| format!(" was {old}"))
            .unwrap_or_default();
        let value = format!("{}..{} {}{was}", window.start, window.end, window.value);
        out.emit(Output::new(&value).with_key(window.key));
    }
    for join in [INNER, LEFT, OUTER, AS_OF] {
        join.fire(timer, out)?;
    }
    if let Some(held) = ORDER.release(timer) {
        let record = held.record();
        if let Some((_, action)) = action_of(&record)?.split_once('-') {
            return act(action, &record, out);
        }
        out.emit(record.to_output());
    }
    Ok(())
}
