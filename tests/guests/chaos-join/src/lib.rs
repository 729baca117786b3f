//! A left join in the chaos workload: pairs some input records with what `count` made of them, two
//! transforms later, and looks their row up in a table. `tests/chaos/checker` defines the records.

use ichido_sdk::timers::{self, Clock, Timer};
use ichido_sdk::{Emitter, Output, Record, Result, config, state, tables};

ichido_sdk::export!(note, on_timer = report);

const JOINED_EVERY: u32 = 16;
const RECORDS_PER_ROW: u32 = 64;

const INPUT_SIZE: usize = 7;
const FATE: usize = 5;
const FLAKY: u8 = 1;

const SAW_INPUT: u8 = 1;
const SAW_COUNT: u8 = 2;
const SAW_ROW: u8 = 4;

/// A late record sets its timer again, so that the checker sees it twice.
fn note(record: &Record, _: &mut Emitter) -> Result {
    let value = record.value.ok_or("no value")?;
    let input = value.get(..INPUT_SIZE).ok_or("too short")?;
    let sequence = u32::from_be_bytes(input[1..5].try_into()?);
    if sequence % JOINED_EVERY != 0 || input[FATE] == FLAKY {
        return Ok(());
    }
    let row = (sequence / RECORDS_PER_ROW).to_be_bytes();
    let saw = if value.len() > INPUT_SIZE {
        SAW_COUNT
    } else if tables::get(config::require("TABLE")?, row).is_some() {
        SAW_INPUT | SAW_ROW
    } else {
        SAW_INPUT
    };
    state::put(input, [saw | state::get(input).map_or(0, |seen| seen[0])]);
    let timestamp = record.timestamp.ok_or("no timestamp")?;
    timers::set(Clock::EventTime, input, timestamp + 1);
    Ok(())
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    let seen = state::get(timer.key).ok_or("the record is gone")?;
    state::delete(timer.key);
    let value = [timer.key, &seen[..]].concat();
    out.emit(Output::new(&value).with_partition(timer.partition));
    Ok(())
}
