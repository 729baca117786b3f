//! One task's event time.
//!
//! It is stored as big-endian `i64`s: the time, then each input's greatest timestamp, in the
//! order of the spec's inputs. The least `i64` is none.

use crate::model::{Bound, time_within};

const NONE: i64 = i64::MIN;

/// What an input's time follows.
#[derive(Clone, Copy)]
pub enum InputClock {
    /// A source: each of its records moves time at once, and so does this timestamp.
    Records(Option<i64>),
    Watermark(Bound),
}

#[derive(Clone)]
pub struct TaskClock {
    time: Option<i64>,
    greatest: Vec<Option<i64>>,
    follows_records: Vec<bool>,
    bounds: Vec<Bound>,
    out_of_order_ms: i64,
}

/// What `observe` replaced.
pub struct Before {
    time: Option<i64>,
    input: usize,
    greatest: Option<i64>,
}

impl TaskClock {
    /// It stands still until `follow` is called.
    pub fn decode(stored: &[u8], inputs: usize) -> Self {
        let mut numbers = stored.as_chunks().0.iter().map(|&bytes| i64::from_be_bytes(bytes));
        let mut next = || numbers.next().filter(|&number| number != NONE);
        let (time, greatest) = (next(), (0..inputs).map(|_| next()).collect());
        Self {
            time,
            greatest,
            follows_records: vec![false; inputs],
            bounds: vec![Bound::default(); inputs],
            out_of_order_ms: 0,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        [self.time].iter().chain(&self.greatest).flat_map(|number| number.unwrap_or(NONE).to_be_bytes()).collect()
    }

    pub fn now(&self) -> Option<i64> {
        self.time
    }

    pub fn greatest(&self, input: usize) -> Option<i64> {
        self.greatest[input]
    }

    pub fn observe(&mut self, input: usize, timestamp: i64) -> Option<Before> {
        let before = Before { time: self.time, input, greatest: self.greatest[input] };
        (Some(timestamp) > before.greatest).then(|| {
            self.set_greatest(input, Some(timestamp));
            self.advance(None);
            before
        })
    }

    pub fn undo(&mut self, before: Before) {
        self.time = before.time;
        self.set_greatest(before.input, before.greatest);
    }

    fn set_greatest(&mut self, input: usize, greatest: Option<i64>) {
        self.greatest[input] = greatest;
        if self.follows_records[input] {
            let time = greatest.map(|time| time.saturating_sub(self.out_of_order_ms));
            self.bounds[input] = Bound { time, pushes: true, idle_as_of: None };
        }
    }

    pub fn follow(&mut self, clocks: &[InputClock], out_of_order_ms: i64) {
        self.out_of_order_ms = out_of_order_ms;
        for (input, clock) in clocks.iter().enumerate() {
            self.follows_records[input] = matches!(clock, InputClock::Records(_));
            match *clock {
                InputClock::Records(reached) => self.set_greatest(input, reached.max(self.greatest[input])),
                InputClock::Watermark(bound) => self.bounds[input] = bound,
            }
        }
    }

    /// To the least of the inputs, or to `at_least`. It never goes back.
    pub fn advance(&mut self, at_least: Option<i64>) {
        self.time = self.time.max(time_within(&self.bounds, |_| true)).max(at_least);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_slowest_input_and_never_goes_back() {
        let mut clock = TaskClock::decode(&[], 2);
        let written = |time| InputClock::Watermark(Bound { time, pushes: true, idle_as_of: None });
        clock.follow(&[InputClock::Records(None), written(None)], 10);
        clock.observe(0, 100);
        clock.observe(1, 500);
        assert_eq!(clock.now(), None);
        for (watermark, expected) in [(40, 40), (400, 90), (20, 90)] {
            clock.follow(&[InputClock::Records(None), written(Some(watermark))], 10);
            clock.advance(None);
            assert_eq!(TaskClock::decode(&clock.encode(), 2).now(), Some(expected));
        }
    }
}
