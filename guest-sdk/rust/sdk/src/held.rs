use crate::helper::sortable;
use crate::wire::{Reader, put_bytes};
use crate::{Headers, Record};

/// A record that a helper has kept in state.
#[derive(Clone, Debug)]
pub struct Held {
    pub(crate) bytes: Vec<u8>,
}

impl Held {
    pub(crate) fn new(record: &Record, timestamp: i64) -> Self {
        // The first byte is the mark.
        let mut bytes = vec![0];
        put_bytes(&mut bytes, Some(record.topic.as_bytes()));
        bytes.extend(record.partition.to_le_bytes());
        bytes.extend(record.offset.to_le_bytes());
        bytes.extend(timestamp.to_le_bytes());
        put_bytes(&mut bytes, record.key);
        put_bytes(&mut bytes, record.value);
        bytes.extend(record.headers.count.to_le_bytes());
        bytes.extend_from_slice(record.headers.encoded);
        Self { bytes }
    }

    /// Ends a state key with `OFFSET TOPIC/PARTITION`, so that records of one time have a key each,
    /// in order of offset. Nothing may parse this ending: state can hold keys without the partition.
    pub(crate) fn key(start: &[u8], record: &Record) -> Vec<u8> {
        let place = format!("{}/{}", record.topic, record.partition);
        [start, &sortable(record.offset), place.as_bytes()].concat()
    }

    /// Removes a record from state, and returns it.
    pub(crate) fn take(key: &[u8]) -> Option<Self> {
        let bytes = crate::state::get(key)?.to_vec();
        crate::state::delete(key);
        Some(Self { bytes })
    }

    /// A join marks the records that have found a partner.
    pub(crate) fn mark(&mut self) {
        self.bytes[0] = 1;
    }

    pub(crate) fn is_marked(&self) -> bool {
        self.bytes[0] == 1
    }

    /// The record, as it came.
    pub fn record(&self) -> Record<'_> {
        let mut reader = Reader(&self.bytes[1..]);
        Record {
            topic: reader.text().unwrap_or_default(),
            partition: reader.i32(),
            offset: reader.i64(),
            timestamp: reader.timestamp(),
            key: reader.bytes(),
            value: reader.bytes(),
            headers: Headers::read(&mut reader),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::join::{Join, Side};
    use crate::order::InOrder;
    use crate::testing::{Harness, TestRecord};
    use crate::timers::{self, Clock};
    use crate::{helper, state};
    use std::time::Duration;

    const ORDER: InOrder = InOrder::new("order");
    const JOIN: Join = Join::inner("join", Duration::from_millis(100), |left, _, out| {
        out.emit(left.to_output());
        Ok(())
    });

    #[test]
    fn records_stored_without_their_partition_are_found_and_released() {
        let harness = Harness::new(|record, out| {
            if record.topic == "right" {
                return JOIN.add(Side::Right, "k", record, out)?.or_fail();
            }
            let time = record.time()?;
            let ordered = helper::key("order", &sortable(time)).to_vec();
            let joined = helper::Timeline::new("join", 'l', b"k").at(time);
            for (start, due) in [(ordered, time + 1), (joined, time + 101)] {
                let key = [&start[..], &sortable(record.offset), b"input"].concat();
                state::put(&key, Held::new(record, time).bytes);
                timers::set(Clock::EventTime, &key, due);
            }
            Ok(())
        });
        let mut harness = harness.with_on_timer(|timer, out| {
            if let Some(held) = ORDER.release(timer) {
                out.emit(held.record().to_output());
            }
            JOIN.fire(timer, out)
        });
        let stored = TestRecord::new("stored").with_timestamp(10);
        let partner = TestRecord::new("").with_topic("right").with_timestamp(10);
        assert_eq!(harness.send(stored.clone()), Ok(vec![]));
        assert_eq!(harness.send(partner), Ok(vec![stored.clone()]));
        assert_eq!(harness.advance(Clock::EventTime, 111), Ok(vec![stored]));
        assert_eq!(harness.state(), []);
    }
}
