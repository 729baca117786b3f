//! The demo's made-up customers and orders, as JSON Lines.

use std::hash::{BuildHasher, RandomState};

const COUNTRIES: [&str; 8] = ["JP", "US", "DE", "BR", "IN", "FR", "GB", "KR"];
const CUSTOMERS: u64 = 200;
/// Of this many orders, one has no positive amount and one is cut short.
const SPOILT_EVERY: u64 = 200;

pub fn customers() -> String {
    let customer = |(id, country)| format!("{{\"id\":\"c{id}\",\"country\":\"{country}\"}}\n");
    (0..CUSTOMERS)
        .zip(COUNTRIES.iter().cycle())
        .map(customer)
        .collect()
}

#[derive(Default)]
pub struct Orders {
    made: u64,
    dice: RandomState,
}

impl Orders {
    /// One order as a JSON record. `fields` are further fields of that record.
    fn record(&mut self, fields: &str) -> String {
        self.made += 1;
        let id = self.made;
        let customer = self.roll("customer", CUSTOMERS);
        let amount = match id % SPOILT_EVERY {
            0 => 0,
            _ => 199 + self.roll("amount", 25_000),
        };
        let mut order = format!(
            r#"{{"id":"o{id}","customer":"c{customer}","email":"c{customer}@example.com","amount_cents":{amount}}}"#
        );
        if id % SPOILT_EVERY == SPOILT_EVERY / 2 {
            order.truncate(order.len() / 2);
        }
        // For printable ASCII, Rust's debug quoting is JSON's.
        format!("{{{fields}\"value\":{order:?}}}\n")
    }

    fn roll(&self, purpose: &str, sides: u64) -> u64 {
        self.dice.hash_one((self.made, purpose)) % sides
    }

    /// An order a second over the five minutes before `now_ms`. They share a partition, so that
    /// they stay in order all the way and none is late for its window.
    pub fn history(&mut self, now_ms: u128) -> String {
        let times = (now_ms - 300_000..now_ms).step_by(1000);
        times
            .map(|at| self.record(&format!(r#""partition":0,"timestamp":{at},"#)))
            .collect()
    }

    /// About one second's worth.
    pub fn live(&mut self) -> String {
        let keyed = |orders: &mut Self| orders.record(&format!(r#""key":"o{}","#, orders.made + 1));
        (0..10 + self.roll("count", 20))
            .map(|_| keyed(self))
            .collect()
    }
}
