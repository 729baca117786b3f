//! A lone reader of a log that unclean leaders cut back. The workloads' checks need logs that keep what they had.
//!
//! Each record names the one before it. So a reader that passes a truncation unawares finds a broken chain.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crate::broker::{BROKER, ModelKafka};
use crate::faults::{self, some_time};
use crate::kafka::{Event, Kafka, TopicConfig};
use crate::model::{OwnedRecord, Partition, Record};
use crate::runtime::{self, HostId, Wakeup};

/// No nemesis knows of it, and it sends nothing at which a host may crash.
const HOST: HostId = 99;
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(12);
const TOPIC: &str = "truncated";

pub fn start(until: Duration) {
    BROKER.with_borrow_mut(|broker| broker.create_topic(TOPIC, 1, TopicConfig::default()));
    let position = Rc::new(Cell::new(0));
    let reached = position.clone();
    runtime::spawn_on(0, "truncator", move || {
        while runtime::elapsed() < until {
            write_or_truncate();
            runtime::sleep(some_time(50, 2000));
        }
        runtime::sleep(TIME_TO_CATCH_UP);
        let end = BROKER.with_borrow(|broker| broker.topics[TOPIC].logs[0].end());
        assert_eq!(reached.get(), end, "the reader has stalled");
    });
    runtime::spawn_on(HOST, "follower", move || follow(&position));
}

fn write_or_truncate() {
    let at = Partition::new(TOPIC, 0);
    BROKER.with_borrow_mut(|broker| {
        let log = broker.log(&at).expect("it exists");
        if fastrand::u8(..8) == 0 {
            faults::count("a log is cut back");
            log.elect(log.end() - fastrand::i64(0..=log.end().min(5)));
        }
        for _ in 0..fastrand::u8(..8) {
            let log = broker.log(&at).expect("it exists");
            let last = log.committed_from(log.end() - 1).next().and_then(|last| last.record.key.clone());
            let (key, before) = (runtime::new_id(), last.unwrap_or_default());
            let record = OwnedRecord::new(TOPIC, 0, &Record::keyed(key.as_bytes(), Some(&before.0)));
            broker.produce(None, &at, record).expect("it exists");
        }
    });
}

fn follow(position: &Cell<i64>) {
    let (at, wakeup) = (Partition::new(TOPIC, 0), Arc::<Wakeup>::default());
    let mut reader = ModelKafka::new(runtime::current_host()).reader(&wakeup);
    let (mut stream, mut next, mut last) = (reader.start(&at, 0, None), 0, Vec::new());
    loop {
        position.set(next);
        reader.poll(true).expect("the topic exists");
        match reader.peek(stream, fastrand::usize(1..5)) {
            None => wakeup.wait(Duration::from_secs(5)),
            Some(Event::Records(records)) => {
                for record in &records {
                    assert_eq!((record.offset, record.value), (next, Some(&*last)), "the reader passed a truncation");
                    (next, last) = (next + 1, record.key.unwrap_or_default().to_vec());
                }
                let count = records.len();
                drop(records);
                reader.consume(stream, count);
                // As a worker does, from its committed offset.
                if fastrand::u8(..10) == 0 {
                    stream = reader.start(&at, next, reader.leader_epoch_before(stream, next));
                }
            }
            Some(Event::End(_)) => reader.consume(stream, 1),
            Some(Event::OutOfRange(_)) => (stream, next, last) = (reader.start(&at, 0, None), 0, Vec::new()),
            Some(Event::Unreadable(error)) => panic!("{error}"),
        }
    }
}
