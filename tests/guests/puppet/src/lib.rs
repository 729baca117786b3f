//! The puppet on the batch world, through the Rust SDK.

use ichido_sdk::log::{self, Level};
use ichido_sdk::timers::{self, Timer};
use ichido_sdk::{Emitter, Output, Record, Result, config, state, tables};
use puppet_script::{self as script, Clock};

ichido_sdk::export!(transform, init = init, on_timer = on_timer);

fn transform(record: &Record, out: &mut Emitter) -> Result {
    let input = script::Record {
        topic: Some(record.topic.into()),
        partition: Some(record.partition),
        offset: record.offset,
        timestamp: record.timestamp,
        key: record.key.map(Vec::from),
        value: record.value.map(Vec::from),
        headers: (record.headers.iter())
            .map(|header| (header.name.into(), header.value.map(Vec::from)))
            .collect(),
    };
    Ok(script::process(&mut Sdk(out), &input)?)
}

fn init() -> Result {
    Ok(script::init(&mut Sdk(&mut Emitter::default()))?)
}

fn on_timer(timer: &Timer, out: &mut Emitter) -> Result {
    let clock = match timer.clock {
        timers::Clock::EventTime => Clock::Event,
        timers::Clock::WallTime => Clock::Wall,
    };
    script::on_timer(&mut Sdk(out), timer.partition, clock, timer.key, timer.at)?;
    Ok(())
}

const CLOCKS: [timers::Clock; 2] = [timers::Clock::EventTime, timers::Clock::WallTime];
const LEVELS: [Level; 4] = [Level::Debug, Level::Info, Level::Warn, Level::Error];

struct Sdk<'a>(&'a mut Emitter);

impl script::Host for Sdk<'_> {
    fn emit(&mut self, output: script::Record) {
        let mut emitted = self.0.emit(Output {
            topic: output.topic.as_deref(),
            partition: output.partition,
            timestamp: output.timestamp,
            key: output.key.as_deref(),
            value: output.value.as_deref(),
            ..Output::default()
        });
        for (name, value) in &output.headers {
            emitted.nullable_header(name, value.as_deref());
        }
    }

    fn config(&self, name: &str) -> Option<String> {
        config::get(name).map(String::from)
    }

    fn log(&self, level: script::Level, message: &str) {
        log::write(LEVELS[level], message);
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        state::get(key).map(|value| value.to_vec())
    }

    fn put(&self, key: &[u8], value: &[u8]) {
        state::put(key, value);
    }

    fn delete(&self, key: &[u8]) {
        state::delete(key);
    }

    fn scan(&self, start: &[u8], end: Option<&[u8]>, limit: u32) -> Vec<state::Entry> {
        state::scan(start, end, limit)
    }

    fn look_up(&self, topic: &str, key: &[u8]) -> Option<Vec<u8>> {
        tables::get(topic, key).map(|value| value.to_vec())
    }

    fn now(&self, clock: Clock) -> Option<i64> {
        timers::now(CLOCKS[clock as usize])
    }

    fn set_timer(&self, clock: Clock, key: &[u8], at: i64) {
        timers::set(CLOCKS[clock as usize], key, at);
    }

    fn cancel_timer(&self, clock: Clock, key: &[u8]) {
        timers::cancel(CLOCKS[clock as usize], key);
    }

    fn hold_watermark(&self, ms: i64) {
        timers::hold_watermark(ms);
    }
}
