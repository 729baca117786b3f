//! What is produced, what the operator does, and what must come of it.

mod common;
mod ledger;
mod ledger_check;
mod ledger_guest;
mod windows;

use std::rc::Rc;

pub use common::{Finding, Workload};

pub fn choose(seed: u64) -> Rc<dyn Workload> {
    match seed % 4 {
        0 => Rc::new(windows::Windows::new()),
        1 => Rc::new(ledger::Ledger::new(ledger::Theme::Letters)),
        _ => Rc::new(ledger::Ledger::new(ledger::Theme::Resets)),
    }
}
