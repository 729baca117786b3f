//! Windows, joins, ordering, duplicates and expiry, for guests in every language. They work on a
//! task's state alone. `wit/helpers.wit` says what they promise, and `keys.rs` what they store.

mod calendar;
mod call;
mod dispatch;
mod expiry;
mod held;
mod helper;
mod joins;
mod keys;
mod order;
mod sessions;
mod tables;
#[cfg(test)]
mod tests;
mod windows;
pub mod wire;

pub use call::{Error, Item, Operation, Reply};
pub use dispatch::{call, is_late};
pub use held::Held;
pub use helper::reshaped;
