//! The puppet on the per-record world, through generated bindings and no SDK.

use exports::ichido::transform::{initializer, processor, timer_handler};
use ichido::transform::log::{self, Level};
use ichido::transform::types::{Header, InputRecord, OutputRecord};
use ichido::transform::{config, state, tables, timers};
use puppet_script::{self as script, Clock, Result};

wit_bindgen::generate!({ path: "../../../wit/transform.wit", world: "full-transform" });
export!(Puppet);

const CLOCKS: [timers::Clock; 2] = [timers::Clock::EventTime, timers::Clock::WallTime];
const LEVELS: [Level; 4] = [Level::Debug, Level::Info, Level::Warn, Level::Error];

#[derive(Default)]
struct Puppet {
    outputs: Vec<OutputRecord>,
}

fn call(body: impl FnOnce(&mut Puppet) -> Result) -> Result<Vec<OutputRecord>> {
    let mut puppet = Puppet::default();
    body(&mut puppet).map(|()| puppet.outputs)
}

impl initializer::Guest for Puppet {
    fn init() -> Result {
        std::panic::set_hook(Box::new(|panic| {
            log::write(Level::Error, &panic.to_string())
        }));
        call(script::init).map(drop)
    }
}

impl processor::Guest for Puppet {
    fn process(record: InputRecord) -> Result<Vec<OutputRecord>> {
        let headers = record.headers.into_iter();
        let input = script::Record {
            topic: Some(record.topic),
            partition: Some(record.partition),
            offset: record.offset,
            timestamp: record.timestamp,
            key: record.key,
            value: record.value,
            headers: headers.map(|header| (header.name, header.value)).collect(),
        };
        call(|puppet| script::process(puppet, &input))
    }
}

impl timer_handler::Guest for Puppet {
    fn on_timer(
        partition: i32,
        clock: timers::Clock,
        key: Vec<u8>,
        at: i64,
    ) -> Result<Vec<OutputRecord>> {
        let clock = [Clock::Event, Clock::Wall][clock as usize];
        call(|puppet| script::on_timer(puppet, partition, clock, &key, at))
    }
}

impl script::Host for Puppet {
    fn emit(&mut self, output: script::Record) {
        let headers = output.headers.into_iter();
        self.outputs.push(OutputRecord {
            topic: output.topic,
            partition: output.partition,
            timestamp: output.timestamp,
            key: output.key,
            value: output.value,
            headers: headers
                .map(|(name, value)| Header { name, value })
                .collect(),
        });
    }

    fn config(&self, name: &str) -> Option<String> {
        config::get(name)
    }

    fn log(&self, level: script::Level, message: &str) {
        log::write(LEVELS[level], message);
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        state::get(key)
    }

    fn put(&self, key: &[u8], value: &[u8]) {
        state::put(key, value);
    }

    fn delete(&self, key: &[u8]) {
        state::delete(key);
    }

    fn scan(&self, start: &[u8], end: Option<&[u8]>, limit: u32) -> Vec<(Vec<u8>, Vec<u8>)> {
        state::scan(start, end, limit)
    }

    fn look_up(&self, topic: &str, key: &[u8]) -> Option<Vec<u8>> {
        tables::get(topic, key)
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
