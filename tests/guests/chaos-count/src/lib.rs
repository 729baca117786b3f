//! The second transform of the chaos workload: a running count for each key, and a sum for each
//! window of event time. With a single output it keeps only the windows, as the transform `total`.
//! `tests/chaos/checker` defines the records.

use ichido_sdk::timers::{self, Clock, Timer};
use ichido_sdk::{Emitter, Output, Record, Result, config, state};

ichido_sdk::export!(count, on_timer = close_window);

const WINDOW_MS: i64 = 2000;

const FATE: usize = 5;
const AMOUNT: usize = 6;
const FLAKY: u8 = 1;
const REFUSED: u8 = 2;
const TRAPPING: u8 = 3;

fn count(record: &Record, out: &mut Emitter) -> Result {
    let input: [u8; 11] = record.value.ok_or("no value")?.try_into()?;
    let key = record.key.ok_or("no key")?;
    if input[FATE] != FLAKY {
        add_to_window(record.timestamp.ok_or("no timestamp")?, input[AMOUNT])?;
    }
    if config::get("SECOND_OUTPUT").is_none() {
        return Ok(());
    }
    let count = match state::get(key) {
        Some(stored) => u32::from_be_bytes(stored[..].try_into()?) + 1,
        None => 1,
    };
    state::put(key, count.to_be_bytes());

    let mut value = [0; 15];
    value[..11].copy_from_slice(&input);
    value[11..].copy_from_slice(&count.to_be_bytes());
    let output = Output::new(&value).with_key(key);
    out.emit(output.with_partition(record.partition));

    // Failing last checks that the state and the output are taken back.
    match input[FATE] {
        REFUSED => Err("refused".into()),
        TRAPPING => panic!("told to trap"),
        _ => Ok(()),
    }
}

/// A window's key is its start, and its value the number of records and their sum. A late record
/// opens it again, where the SDK's windows would drop it, so that the checker sees it twice.
fn add_to_window(timestamp: i64, amount: u8) -> Result {
    let start = timestamp - timestamp % WINDOW_MS;
    let key = start.to_be_bytes();
    let (records, sum) = match state::get(key) {
        Some(stored) => (
            u32::from_be_bytes(stored[..4].try_into()?),
            u64::from_be_bytes(stored[4..].try_into()?),
        ),
        None => {
            timers::set(Clock::EventTime, key, start + WINDOW_MS);
            (0, 0)
        }
    };
    let mut total = [0; 12];
    total[..4].copy_from_slice(&(records + 1).to_be_bytes());
    total[4..].copy_from_slice(&(sum + u64::from(amount)).to_be_bytes());
    state::put(key, total);
    Ok(())
}

fn close_window(timer: &Timer, out: &mut Emitter) -> Result {
    let total = state::get(timer.key).ok_or("the window is gone")?;
    state::delete(timer.key);
    let value = [&[u8::try_from(timer.partition)?], timer.key, &total[..]].concat();
    let output = Output::new(&value).with_partition(timer.partition);
    out.emit(config::get("SECOND_OUTPUT").map_or(output, |topic| output.with_topic(topic)));
    Ok(())
}
