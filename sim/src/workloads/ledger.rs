//! One transform, with or without state, and an operator who does everything that can be done to it.

use std::cell::Cell;

use serde_json::json;

use super::common::{
    Finding, Workload, append, create_topic, disturb, keep_running, order, revise, running, send, set_paused, spec,
};
use super::{ledger_check, ledger_guest};
use crate::broker::BROKER;
use crate::control::{self, LetterState, Reset};
use crate::guests::Module;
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

pub struct Ledger {
    theme: Theme,
    partitions: i32,
    has_state: bool,
    /// Tells one creation of the transform from the next.
    life: Cell<i64>,
}

impl Ledger {
    pub fn new(theme: Theme) -> Self {
        Self { theme, partitions: fastrand::i32(1..=4), has_state: fastrand::u8(..4) > 0, life: Cell::new(0) }
    }

    fn keep_running(&self, hosts: &Hosts) -> bool {
        keep_running(hosts, NAME, || {
            self.life.set(self.life.get() + 1);
            spec(json!({
                "module": "ledger", "inputs": ["in"], "outputs": ["out"], "state": self.has_state, "stamp": true,
                "dead_letter_topic": "letters", "config": {"life": self.life.get().to_string()},
            }))
        })
    }

    fn reset(&self, hosts: &Hosts) {
        let recent = |partition: Partition| {
            let end = BROKER.with_borrow_mut(|broker| broker.log(&partition).map_or(0, |log| log.end()));
            (partition, (end - fastrand::i64(0..40)).max(0))
        };
        let (what, to, offsets) = match fastrand::u8(..5) {
            0 => ("an operator resets to the earliest", Some("earliest"), None),
            1 | 2 => (ledger_check::TO_LATEST, Some("latest"), None),
            _ => (
                "an operator resets to offsets",
                None,
                Some(Partition::all("in", self.partitions).map(recent).collect()),
            ),
        };
        let clear_state = self.has_state.then(fastrand::bool);
        order(hosts, NAME, what, move |engine, request| {
            control::reset_offsets(
                engine,
                request,
                &Reset { import: None, to: to.map(str::to_owned), offsets: offsets.clone(), clear_state },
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
        ledger_guest::MODULES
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
        send(&Partition::new("in", fastrand::i32(0..self.partitions)), &values);
    }

    fn operate(&self, hosts: &Hosts) {
        if !self.keep_running(hosts) {
            return;
        }
        match (self.theme, fastrand::u8(..10)) {
            (_, 0..4) => disturb(hosts, NAME),
            (Theme::Resets, 4) => {
                order(hosts, NAME, "an operator deletes the transform", control::delete);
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
            Partition::all("in", self.partitions).for_each(|partition| append(&partition, "", "0"));
        }
        if self.theme == Theme::Resets {
            return;
        }
        if running(hosts, NAME).flatten().is_some_and(|spec| spec.config.get("cure") != Some(&WORST_POISON.to_string()))
        {
            revise(hosts, NAME, "an operator swaps the guest", cure(WORST_POISON, OnError::DeadLetter));
        }
        let letters =
            hosts.ask(|engine| control::newest_letters(engine, &*control::read_transform(engine, NAME)?, 1000));
        if letters
            .and_then(Result::ok)
            .is_some_and(|letters| letters.iter().any(|letter| matches!(letter.state, LetterState::New)))
        {
            order(hosts, NAME, "an operator redrives", control::redrive);
        }
    }

    fn check(&self) -> Result<(), Finding> {
        BROKER.with_borrow(|broker| ledger_check::check(broker, self.has_state))?;
        if self.life.get() >= 0 { Err(Finding::Unfinished("the transform does not run".into())) } else { Ok(()) }
    }
}
