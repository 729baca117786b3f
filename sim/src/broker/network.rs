//! Carries a member's or an admin's request to the brokers and its answer back, or fails to.

use std::time::Duration;

use super::whole::{BROKER, Broker};
use crate::faults::{self, some_time};
use crate::kafka::{Error, Result};
use crate::runtime;

pub fn travel_time() -> Duration {
    Duration::from_micros(fastrand::u64(100..1500))
}

fn travel() {
    runtime::sleep(travel_time());
}

/// A connection that breaks gives an error at once, and one that hangs after seconds.
fn give_up<T>() -> Result<T> {
    runtime::sleep(some_time(5, 3000));
    Err(Error::unavailable("the request timed out"))
}

pub fn meet_host_faults() {
    if faults::strikes(0.004) {
        faults::count("a host crashes in a request");
        faults::crash(runtime::current_host());
    } else if faults::strikes(0.004) {
        faults::count("a host freezes in a request");
        faults::freeze(runtime::current_host(), some_time(500, 15_000));
    }
}

/// Delivers a copy of a request that its sender has given up on.
pub fn deliver_late<T>(pause: Duration, handle: impl FnOnce(&mut Broker) -> T + 'static) {
    runtime::after(pause, || drop(BROKER.with_borrow_mut(handle)));
}

/// `weight` is how likely a fault is, compared with other requests.
pub fn request<T>(weight: f64, handle: impl FnOnce(&mut Broker) -> Result<T> + 'static) -> Result<T> {
    meet_host_faults();
    travel();
    if runtime::elapsed() < faults::connection(runtime::current_host()).cut_off_until {
        return give_up();
    }
    match faults::strikes(weight).then(|| fastrand::u8(..5)) {
        Some(0) => {
            faults::count("a request is lost");
            give_up()
        }
        Some(1) => {
            faults::count("an answer is lost");
            drop(BROKER.with_borrow_mut(handle));
            give_up()
        }
        Some(2) => {
            faults::count("a request arrives after its time-out");
            deliver_late(some_time(50, 15_000), handle);
            give_up()
        }
        Some(3) => {
            faults::count("a request is slow");
            runtime::sleep(some_time(10, 2000));
            BROKER.with_borrow_mut(handle)
        }
        fault => {
            let answer = BROKER.with_borrow_mut(handle);
            if fault.is_some() {
                faults::count("an answer is slow");
                runtime::sleep(some_time(10, 2000));
            }
            meet_host_faults();
            travel();
            answer
        }
    }
}
