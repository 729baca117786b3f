//! The puppet's behaviour, apart from any binding to the host. `../README.md` has the language.

mod commands;
mod misbehave;
mod wasi;
mod words;

use commands::Script;
use std::sync::atomic::{AtomicU64, Ordering};

pub type Result<T = ()> = std::result::Result<T, String>;

static CALLS: AtomicU64 = AtomicU64::new(0);

/// An input or an output.
#[derive(Clone, Default)]
pub struct Record {
    pub topic: Option<String>,
    pub partition: Option<i32>,
    pub offset: i64,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

/// Indexes the WIT's `level` enum.
pub type Level = usize;

#[derive(Clone, Copy)]
pub enum Clock {
    Event,
    Wall,
}

/// One way of reaching the host.
pub trait Host {
    fn emit(&mut self, output: Record);
    fn config(&self, name: &str) -> Option<String>;
    fn log(&self, level: Level, message: &str);
    fn get(&self, key: &[u8]) -> Option<Vec<u8>>;
    fn put(&self, key: &[u8], value: &[u8]);
    fn delete(&self, key: &[u8]);
    fn scan(&self, start: &[u8], end: Option<&[u8]>, limit: u32) -> Vec<(Vec<u8>, Vec<u8>)>;
    fn look_up(&self, topic: &str, key: &[u8]) -> Option<Vec<u8>>;
    fn now(&self, clock: Clock) -> Option<i64>;
    fn set_timer(&self, clock: Clock, key: &[u8], at: i64);
    fn cancel_timer(&self, clock: Clock, key: &[u8]);
    fn hold_watermark(&self, ms: i64);
}

pub fn init(host: &mut impl Host) -> Result {
    let script = host.config("INIT").unwrap_or_default();
    Script::new(host, &Record::default()).run(script.as_bytes())
}

pub fn process(host: &mut impl Host, input: &Record) -> Result {
    CALLS.fetch_add(1, Ordering::Relaxed);
    obey(host, input, input.value.as_deref(), "SCRIPT")?;
    let value = String::from_utf8_lossy(input.value.as_deref().unwrap_or_default());
    let named_by = |setting| {
        host.config(setting)
            .is_some_and(|text| value.contains(&text))
    };
    if named_by("TRAP_ON") {
        misbehave::trap();
    }
    if named_by("FAIL_ON") {
        return Err("refused by FAIL_ON".into());
    }
    Ok(())
}

pub fn on_timer(host: &mut impl Host, partition: i32, clock: Clock, key: &[u8], at: i64) -> Result {
    let clock = match clock {
        Clock::Event => "event",
        Clock::Wall => "wall",
    };
    let input = Record {
        partition: Some(partition),
        offset: -1,
        timestamp: Some(at),
        key: Some(key.into()),
        value: Some(format!("timer {clock} {at}").into()),
        ..Record::default()
    };
    obey(host, &input, Some(key), "ON_TIMER")
}

fn obey(host: &mut impl Host, input: &Record, orders: Option<&[u8]>, fallback: &str) -> Result {
    match orders {
        Some([b'!', script @ ..]) if host.config("OBEY").as_deref() != Some("no") => {
            Script::new(host, input).run(script)
        }
        _ => {
            let script = host.config(fallback).unwrap_or_else(|| "pass".into());
            Script::new(host, input).run(script.as_bytes())
        }
    }
}
