//! One partition number's event time.
//!
//! It is stored as big-endian `i64`s: the time, then each input's greatest timestamp, in the
//! order of the spec's inputs. The least `i64` is none.

const NONE: i64 = i64::MIN;

pub struct EventTime {
    time: i64,
    greatest: Vec<i64>,
    idle: Vec<bool>,
}

/// What `observe` replaced.
pub struct Before {
    time: i64,
    input: usize,
    greatest: i64,
}

impl EventTime {
    pub fn decode(stored: &[u8], inputs: usize) -> Self {
        let mut numbers = stored.as_chunks().0.iter().map(|&bytes| i64::from_be_bytes(bytes));
        let mut next = || numbers.next().unwrap_or(NONE);
        Self { time: next(), greatest: (0..inputs).map(|_| next()).collect(), idle: vec![false; inputs] }
    }

    pub fn encode(&self) -> Vec<u8> {
        [self.time].iter().chain(&self.greatest).flat_map(|number| number.to_be_bytes()).collect()
    }

    pub fn now(&self) -> Option<i64> {
        (self.time != NONE).then_some(self.time)
    }

    pub fn observe(&mut self, input: usize, timestamp: i64) -> Option<Before> {
        let before = Before { time: self.time, input, greatest: self.greatest[input] };
        (timestamp > before.greatest).then(|| {
            self.greatest[input] = timestamp;
            self.advance();
            before
        })
    }

    pub fn undo(&mut self, before: Before) {
        self.time = before.time;
        self.greatest[before.input] = before.greatest;
    }

    /// Returns whether the time moved.
    pub fn set_idle(&mut self, input: usize, idle: bool) -> bool {
        let before = self.time;
        self.idle[input] = idle;
        self.advance();
        self.time != before
    }

    fn advance(&mut self) {
        let active = self.greatest.iter().zip(&self.idle).filter(|(_, idle)| !**idle);
        // With all idle, the order in which they fell silent should not matter.
        let reached = active.map(|(greatest, _)| greatest).min().or(self.greatest.iter().max());
        self.time = self.time.max(reached.copied().unwrap_or(NONE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_slowest_input_that_is_not_idle_and_never_goes_back() {
        let mut time = EventTime::decode(&[], 2);
        time.observe(0, 100);
        assert_eq!(time.now(), None);
        time.observe(1, 40);
        assert_eq!(time.now(), Some(40));
        assert!(time.set_idle(1, true));
        assert_eq!(time.now(), Some(100));
        time.set_idle(1, false);
        time.observe(1, 50);
        assert_eq!(EventTime::decode(&time.encode(), 2).now(), Some(100));
    }
}
