//! Where a host has lately seen the keys of a transform whose state is divided by partition number,
//! though nobody has declared that it should be. If two inputs place one key differently, its
//! records do not meet.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

use crate::model::Partition;

const MAX_KEYS: usize = 16_384;

#[derive(Default)]
pub struct KeyPlaces {
    /// By a key's hash, the input and the partition number.
    seen: HashMap<u64, (usize, i32)>,
    /// The first two places that were found to differ.
    apart: Option<[(usize, i32); 2]>,
}

impl KeyPlaces {
    pub fn see(&mut self, key: &[u8], place: (usize, i32)) {
        let mut hasher = DefaultHasher::new();
        hasher.write(key);
        if self.seen.len() >= MAX_KEYS {
            self.seen.clear();
        }
        let before = self.seen.insert(hasher.finish(), place);
        let elsewhere = before.filter(|(input, number)| *input != place.0 && *number != place.1);
        self.apart = self.apart.or(elsewhere.map(|before| [before, place]));
    }

    /// Why the transform must halt, if it must.
    pub fn fault(&self, inputs: &[String]) -> Option<String> {
        let [first, second] = self.apart?.map(|(input, number)| Partition::new(&inputs[input], number));
        Some(format!(
            "one key is in {first} and in {second}, and this state is divided by partition number, so its records do not meet. \
             If that is meant, set key_by to \"partition\""
        ))
    }
}
