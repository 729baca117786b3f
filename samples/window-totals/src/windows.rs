//! The settings that choose the windows, and the form of their results. `roll-up` shares them.

use ichido_sdk::timers::Timer;
use ichido_sdk::window::{Arrival, Calendar, Tumbling, Unit};
use ichido_sdk::{Emitter, Output, Result, config};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;
use std::time::Duration;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Totals {
    pub count: i64,
    pub total: i64,
}

impl Totals {
    /// `sign` is 1 or -1.
    pub fn add(&mut self, other: Self, sign: i64) -> Result {
        let sum = |own: i64, other: i64| own.checked_add(other.checked_mul(sign)?);
        let sums = sum(self.count, other.count).zip(sum(self.total, other.total));
        (self.count, self.total) = sums.ok_or("the total overflows")?;
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Report<Text> {
    pub group: Text,
    pub start: i64,
    pub end: i64,
    pub count: i64,
    pub total: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Totals>,
}

pub enum Windows {
    Fixed(Tumbling<Totals>),
    Calendar(Calendar<Totals>),
}

fn seconds(setting: &str) -> Result<Duration> {
    Ok(Duration::from_secs(config::parse(setting)?.unwrap_or(0)))
}

impl Windows {
    pub fn from_settings(name: &'static str, default_seconds: u32) -> Result<Self> {
        let (grace, corrections) = (seconds("GRACE_SECONDS")?, seconds("CORRECTIONS_SECONDS")?);
        let is_partial = config::parse("PARTIAL")? == Some(true);
        let size: Option<NonZeroU32> = config::parse("WINDOW_SECONDS")?;
        let calendar_settings = ["WINDOW", "TIME_ZONE", "TIME_ZONE_FIELD"].map(config::get);
        if calendar_settings == [None; 3] {
            let size = Duration::from_secs(size.map_or(default_seconds, NonZeroU32::get).into());
            let windows = Tumbling::new(name, size)
                .with_grace(grace)
                .with_corrections(corrections);
            return Ok(Self::Fixed(if is_partial {
                windows.partial()
            } else {
                windows
            }));
        }
        let unit = match config::get("WINDOW").unwrap_or("day") {
            _ if size.is_some() => {
                return Err("WINDOW_SECONDS does not go with WINDOW or a time zone".into());
            }
            "day" => Unit::Day,
            "week" => Unit::Week,
            "month" => Unit::Month,
            _ => return Err("WINDOW must be day, week or month".into()),
        };
        let windows = Calendar::new(name, unit, config::get("TIME_ZONE").unwrap_or("UTC"));
        let windows = windows.with_grace(grace).with_corrections(corrections);
        Ok(Self::Calendar(if is_partial {
            windows.partial()
        } else {
            windows
        }))
    }

    pub fn update(
        &self,
        group: &str,
        time: i64,
        zone: Option<&str>,
        change: impl FnOnce(&mut Totals) -> Result,
    ) -> Result {
        let arrival = match (self, zone) {
            (Self::Fixed(windows), _) => windows.update(group, time, change)?,
            (Self::Calendar(windows), None) => windows.update(group, time, change)?,
            (Self::Calendar(windows), Some(zone)) => {
                windows.update_in(zone, group, time, change)?
            }
        };
        match arrival {
            Arrival::InTime => Ok(()),
            Arrival::Late => Err("the record came after its window closed".into()),
        }
    }

    pub fn report(&self, timer: &Timer, out: &mut Emitter) -> Result {
        let closed = match self {
            Self::Fixed(windows) => windows.close(timer)?,
            Self::Calendar(windows) => windows.close(timer)?,
        };
        let Some(window) = closed else {
            return Ok(());
        };
        let report = Report {
            group: std::str::from_utf8(window.key)?,
            start: window.start,
            end: window.end,
            count: window.value.count,
            total: window.value.total,
            replaces: window.replaces,
        };
        out.emit_json(Output::default().with_key(window.key), &report)
            .map(drop)
    }
}
