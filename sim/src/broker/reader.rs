//! The `read_committed` reader.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::log::Stored;
use super::whole::BROKER;
use crate::faults;
use crate::kafka::{Event, Reader, Result, Stream};
use crate::model::Partition;
use crate::runtime::{self, Wakeup};

struct Fetcher {
    partition: Partition,
    next: i64,
    records: VecDeque<Rc<Stored>>,
    /// It comes after the records.
    last_event: Option<Event<'static>>,
    told_end: Option<i64>,
    known_end: Option<i64>,
    next_fetch_at: Duration,
}

pub struct ModelReader {
    wakeup: Arc<Wakeup>,
    fetchers: BTreeMap<usize, Fetcher>,
    started: usize,
    alarm: Duration,
}

impl ModelReader {
    pub fn new(wakeup: &Arc<Wakeup>) -> Self {
        Self { wakeup: wakeup.clone(), fetchers: BTreeMap::new(), started: 0, alarm: Duration::ZERO }
    }
}

impl Fetcher {
    fn fetch(&mut self, wakeup: &Arc<Wakeup>) {
        BROKER.with_borrow_mut(|broker| {
            let Ok(log) = broker.log(&self.partition) else { return };
            if runtime::elapsed() < log.unreachable_until {
                self.next_fetch_at = log.unreachable_until;
                return;
            }
            log.watch(wakeup);
            self.known_end = Some(log.end());
            if !(log.start..=log.end()).contains(&self.next) {
                self.last_event = Some(Event::OutOfRange);
            } else if self.next < log.stable_end() {
                let most = fastrand::usize(1..200);
                self.records.extend(log.committed_from(self.next).take(most).cloned());
                let last = self.records.back().filter(|_| self.records.len() == most);
                self.next = last.and_then(|last| last.record.offset).map_or(log.stable_end(), |offset| offset + 1);
                // The end shows only when the next fetch comes back empty.
                self.next_fetch_at = runtime::elapsed() + faults::some_time(1, 20);
            } else if self.next == log.stable_end() && self.told_end.replace(self.next) != Some(self.next) {
                self.last_event = Some(Event::End(self.next));
            }
        });
    }
}

impl Reader for ModelReader {
    fn start(&mut self, partition: &Partition, offset: i64) -> Result<Stream> {
        self.started += 1;
        let fetcher = Fetcher {
            partition: partition.clone(),
            next: offset,
            records: VecDeque::new(),
            last_event: None,
            told_end: None,
            known_end: None,
            next_fetch_at: runtime::elapsed() + faults::some_time(1, 50),
        };
        self.fetchers.insert(self.started, fetcher);
        self.wakeup.wake();
        Ok(Stream(self.started))
    }

    fn stop(&mut self, stream: Stream) {
        self.fetchers.remove(&stream.0);
    }

    fn poll(&mut self, _: bool) -> Result<()> {
        let (now, connection) = (runtime::elapsed(), faults::connection(runtime::current_host()));
        let mut alarm = Duration::MAX;
        for fetcher in
            self.fetchers.values_mut().filter(|fetcher| fetcher.records.is_empty() && fetcher.last_event.is_none())
        {
            let is_catalog = fetcher.partition.topic.ends_with(".catalog");
            let late_until = if is_catalog { connection.catalog_late_until } else { connection.fetches_late_until };
            let at = fetcher.next_fetch_at.max(connection.cut_off_until).max(late_until);
            if at <= now {
                fetcher.fetch(&self.wakeup);
            }
            alarm = Some(at.max(fetcher.next_fetch_at)).filter(|at| *at > now).map_or(alarm, |at| at.min(alarm));
        }
        if alarm < Duration::MAX && (self.alarm <= now || alarm < self.alarm) {
            let wakeup = self.wakeup.clone();
            self.alarm = alarm;
            runtime::after(alarm - now, move || wakeup.wake());
        }
        Ok(())
    }

    fn has_event(&self, stream: Stream) -> bool {
        self.fetchers.get(&stream.0).is_some_and(|fetcher| !fetcher.records.is_empty() || fetcher.last_event.is_some())
    }

    fn peek(&self, stream: Stream, max_records: usize) -> Option<Event<'_>> {
        let fetcher = self.fetchers.get(&stream.0)?;
        Some(match fetcher.last_event {
            Some(Event::End(offset)) => Event::End(offset),
            Some(_) => Event::OutOfRange,
            None if fetcher.records.is_empty() => return None,
            None => {
                Event::Records(fetcher.records.iter().take(max_records).map(|stored| stored.record.borrow()).collect())
            }
        })
    }

    fn consume(&mut self, stream: Stream, count: usize) {
        let fetcher = self.fetchers.get_mut(&stream.0).expect("only a started stream is consumed");
        if count > 0 && fetcher.last_event.take().is_none() {
            fetcher.records.drain(..count);
        }
    }

    fn known_end(&self, stream: Stream) -> Option<i64> {
        self.fetchers.get(&stream.0)?.known_end
    }
}
