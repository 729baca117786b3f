//! One transform, with or without state, and an operator who does everything that can be done to it.

mod check;
mod guest;

use std::cell::Cell;

use serde_json::{Value, json};

use super::common::{
    Finding, Workload, append, configure, create_topic, disturb, keep_running, murmur2_place, one_in, order, pick,
    redrive_new_letters, revise, send, set_paused, spec,
};
use crate::broker::BROKER;
use crate::control::{self, Reset};
use crate::guests::{Module, record};
use crate::hosts::Hosts;
use crate::model::{OnError, Partition, Spec};

const NAME: &str = "ledger";
const WORST_POISON: i64 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Theme {
    /// Resets, and deleting the transform to create it again.
    Resets,
    /// Records that fail, with halts, skips, dead letters and redrives.
    Letters,
}

/// How the state is divided.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Keying {
    Stateless,
    Partition,
    /// Each key is in its task's partition.
    InPlace,
    /// Likewise, but for a rare record that makes the transform routed.
    Strays,
    /// Keys are anywhere, and there are this many tasks.
    Routed(i32),
}

pub struct Ledger {
    theme: Theme,
    partitions: i32,
    keying: Keying,
    /// Tells one creation of the transform from the next.
    life: Cell<i64>,
}

impl Ledger {
    pub fn new(theme: Theme) -> Self {
        let routed = Keying::Routed(fastrand::i32(1..=4));
        let keying = pick(&[Keying::Stateless, Keying::Partition, Keying::InPlace, Keying::Strays, routed, routed]);
        tracing::debug!("PLAN {keying:?}");
        Self { theme, partitions: fastrand::i32(1..=4), keying, life: Cell::new(0) }
    }

    fn has_state(&self) -> bool {
        self.keying != Keying::Stateless
    }

    fn keep_running(&self, hosts: &Hosts) -> bool {
        keep_running(hosts, NAME, || {
            self.life.set(self.life.get() + 1);
            let mut json = json!({
                "module": "ledger", "inputs": ["in"], "outputs": ["out"], "state": self.has_state(), "stamp": true,
                "dead_letter_topic": "letters", "config": {"life": self.life.get().to_string()},
            });
            match self.keying {
                Keying::Partition => json["key_by"] = Value::from("partition"),
                Keying::Routed(tasks) => json["tasks"] = Value::from(tasks),
                _ => {}
            }
            spec(json)
        })
    }

    fn reset(&self, hosts: &Hosts) {
        let recent = |partition: Partition| {
            let end = BROKER.with_borrow_mut(|broker| broker.log(&partition).map_or(0, |log| log.end()));
            (partition, (end - fastrand::i64(0..40)).max(0))
        };
        let (what, to, offsets) = match fastrand::u8(..5) {
            0 => ("an operator resets to the earliest", Some("earliest"), None),
            1 | 2 => (check::TO_LATEST, Some("latest"), None),
            _ => (
                "an operator resets to offsets",
                None,
                Some(Partition::all("in", self.partitions).map(recent).collect()),
            ),
        };
        let clear_state = self.has_state().then(fastrand::bool);
        order(hosts, NAME, what, move |engine, request| {
            control::reset_offsets(
                engine,
                request,
                &Reset {
                    import: None,
                    snapshot: None,
                    to: to.map(str::to_owned),
                    offsets: offsets.clone(),
                    clear_state,
                    force: true,
                },
            )
        });
    }

    fn skip(&self, hosts: &Hosts) {
        order(hosts, NAME, "an operator dead-letters a halted record", |engine, request| {
            let partitions = engine.view().status(&*control::read_transform(engine, NAME)?).partitions;
            let halted = partitions.iter().find_map(|status| Some((status.place(), status.halt.as_ref()?.offset?)));
            let (at, offset) = halted.unwrap_or((Partition::new("in", 0), -1));
            control::skip(engine, request, &at, offset, true)
        });
    }
}

fn cure(level: i64, on_error: OnError) -> impl Fn(&mut Spec) + Clone {
    move |spec| {
        spec.config.insert("cure".into(), level.to_string());
        spec.on_error = on_error;
    }
}

impl Workload for Ledger {
    fn modules(&self) -> &'static [Module] {
        guest::MODULES
    }

    fn create_topics(&self) {
        for (topic, partitions) in [("in", self.partitions), ("out", self.partitions), ("letters", 2)] {
            create_topic(topic, partitions, "delete");
        }
    }

    fn produce(&self) {
        let is_poison = || self.theme == Theme::Letters && fastrand::u8(..15) == 0;
        let values: Vec<_> = (0..fastrand::u8(1..4))
            .map(|_| if is_poison() { fastrand::i64(1..=WORST_POISON) } else { 0 }.to_string())
            .collect();
        let any = fastrand::i32(0..self.partitions);
        let key = fastrand::u8(..4).to_string();
        let (key, partition) = match self.keying {
            Keying::Stateless | Keying::Partition => ("0", any),
            Keying::Routed(_) => (&*key, any),
            Keying::Strays if one_in(100) => (&*key, any),
            Keying::InPlace | Keying::Strays => (&*key, murmur2_place(&key, self.partitions)),
        };
        let records: Vec<_> = values.iter().map(|value| record(Some(key), Some(value), None)).collect();
        send(&Partition::new("in", partition), &records);
    }

    fn operate(&self, hosts: &Hosts) {
        if !self.keep_running(hosts) {
            return;
        }
        match (self.theme, fastrand::u8(..10)) {
            (_, 0..4) => disturb(hosts, NAME),
            (Theme::Resets, 4) => {
                order(hosts, NAME, "an operator deletes the transform", |engine, request| {
                    control::delete(engine, request, false)
                });
                self.keep_running(hosts);
            }
            (Theme::Resets, _) => {
                set_paused(hosts, NAME, true);
                (0..fastrand::u8(1..=2)).for_each(|_| self.reset(hosts));
                set_paused(hosts, NAME, false);
            }
            (Theme::Letters, 4 | 5) => {
                let on_error = if fastrand::u8(..3) == 0 { OnError::Halt } else { OnError::DeadLetter };
                revise(hosts, NAME, "an operator swaps the guest", cure(fastrand::i64(0..WORST_POISON), on_error));
            }
            (Theme::Letters, 6 | 7) => self.skip(hosts),
            (Theme::Letters, _) => drop(order(hosts, NAME, "an operator redrives", control::redrive)),
        }
    }

    fn mend(&self, hosts: &Hosts) {
        // So that the last reset has a record to show for itself.
        if self.keep_running(hosts) && self.life.replace(-1) >= 0 {
            for (partition, key) in BROKER.with_borrow(check::inputs).into_keys() {
                append(&Partition::new("in", partition), &record(Some(&key.to_string()), Some("0"), None));
            }
        }
        if self.theme == Theme::Letters {
            configure(hosts, NAME, "an operator swaps the guest", "cure", WORST_POISON);
            redrive_new_letters(hosts, NAME);
        }
    }

    fn check(&self) -> Result<(), Finding> {
        BROKER.with_borrow(|broker| check::check(broker, self.has_state()))?;
        if self.life.get() >= 0 { Err(Finding::Unfinished("the transform does not run".into())) } else { Ok(()) }
    }
}
