//! A guest whose every output says which record it is for, and what the state held.
//!
//! An input is its level of poison. It fails unless the setting `cure` is at least that.

use crate::guests::{Answer, Call, Emitted, Module, numbers, text};
use crate::model::Record;
use crate::runtime::now_ms;
use crate::state::{Clock, Timer};

pub const MODULES: &[Module] = &[Module { name: "ledger", process, on_timer }];

/// What the entries add up to after `count` records: the last three counts are kept.
pub fn expected_sum(count: i64) -> i64 {
    (count - 2..=count).filter(|&kept| kept > 0).sum()
}

pub fn sets_timer(count: i64) -> bool {
    count % 4 == 1
}

fn emit(call: &Call, key: &str, numbers: [i64; 3]) -> Emitted {
    let [offset, count, sum] = numbers;
    let value = format!("{} {offset} {count} {}", call.setting("life"), sum + call.setting("skew"));
    Emitted { partition: Some(call.partition), key: key.into(), value, ..Emitted::default() }
}

fn process(mut call: Call, record: &Record) -> Answer {
    let (mut count, mut sum) = (0, 0);
    if call.state.is_some() {
        count = call.number("count") + 1;
        call.store("count", Some(count));
        call.store(&format!("entry {count}"), Some(count));
        call.store(&format!("entry {}", count - 3), None);
        let add = |_: &[u8], value: &[u8]| {
            sum += numbers(Some(value))[0];
            true
        };
        call.state().scan(b"entry", None, add).ok()?;
        if sets_timer(count) {
            call.state().set_timer(Clock::Wall, count.to_string().as_bytes(), Some(now_ms() + count % 7 * 500)).ok()?;
        }
    }
    // After the writes, which a failure must undo.
    (numbers(record.value)[0] <= call.setting("cure")).then(|| vec![emit(&call, "record", [record.offset, count, sum])])
}

fn on_timer(call: Call, timer: &Timer) -> Answer {
    Some(vec![emit(&call, "timer", [0, text(Some(&timer.key)).parse().ok()?, 0])])
}
