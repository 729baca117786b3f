//! What is wrong with each host's connection just now, and the count of all faults.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::runtime::{self, HostId};

#[derive(Clone, Copy, Default)]
pub struct Connection {
    pub cut_off_until: Duration,
    /// A frozen or crashed host sends no heartbeats.
    pub silent_until: Duration,
    /// While it lasts, the host's readers get nothing new of the catalog.
    pub catalog_late_until: Duration,
    pub fetches_late_until: Duration,
    /// The time that the brokers take for each record, and until when.
    pub quota: (Duration, Duration),
    pub disk_full_until: Duration,
    pub has_crashed: bool,
}

#[derive(Default)]
pub struct Faults {
    /// The share of requests that meet a fault.
    pub rate: f64,
    pub counts: BTreeMap<&'static str, u64>,
    pub connections: BTreeMap<HostId, Connection>,
}

thread_local! {
    pub static FAULTS: RefCell<Faults> = RefCell::default();
}

pub fn count(kind: &'static str) {
    tracing::debug!("FAULT {kind}");
    FAULTS.with_borrow_mut(|faults| *faults.counts.entry(kind).or_default() += 1);
}

/// Whether something that fails `weight` times as often as a request does, fails now.
pub fn strikes(weight: f64) -> bool {
    runtime::current_host() != 0 && fastrand::f64() < weight * FAULTS.with_borrow(|faults| faults.rate)
}

pub fn connection(host: HostId) -> Connection {
    FAULTS.with_borrow(|faults| faults.connections.get(&host).copied().unwrap_or_default())
}

pub fn alter(host: HostId, change: impl FnOnce(&mut Connection)) {
    FAULTS.with_borrow_mut(|faults| change(faults.connections.entry(host).or_default()));
}

pub fn crash(host: HostId) {
    alter(host, |connection| connection.has_crashed = true);
    runtime::crash(host);
}

pub fn freeze(host: HostId, pause: Duration) {
    alter(host, |connection| connection.silent_until = runtime::elapsed() + pause);
    runtime::freeze(host, pause);
}

/// Short times are as likely as long ones, order by order of magnitude.
pub fn some_time(least_ms: u64, most_ms: u64) -> Duration {
    Duration::from_secs_f64(least_ms as f64 * (most_ms as f64 / least_ms as f64).powf(fastrand::f64()) / 1000.0)
}
