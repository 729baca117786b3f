//! One turn of a running task: its due timers, then its records, until its time is up.

use std::time::Duration;

use super::interruption::Interruption;
use super::ordering::{Barriers, Next, Surroundings, choose_next};
use super::outcomes::OutcomeWriter;
use super::processor::{Delivery, Processor};
use super::progress::Progress;
use super::task::{Running, Task, Waiting};
use super::transaction::TaskId;
use crate::engine::services::Services;
use crate::kafka::{Event, Reader};
use crate::model::{Halt, HaltCode, Record};
use crate::pipeline::merge_key;
use crate::runtime::{Instant, now_ms};
use crate::state::Clock;

/// How long timers that may never end can keep a task's records waiting. After that the two take
/// turns. Event timers get longer, since a finite chain of them should end before the next record.
const WALL_TIMER_ALLOWANCE: Duration = Duration::from_millis(10);
const CHAINED_TIMER_ALLOWANCE: Duration = Duration::from_millis(500);

/// The parts of a session that a turn works with.
pub struct Turn<'a> {
    pub services: &'a Services,
    pub reader: &'a mut dyn Reader,
    pub writer: &'a mut OutcomeWriter,
    pub processor: &'a mut Processor,
    pub barriers: &'a mut Barriers,
}

enum Step {
    Done,
    /// There is nothing that it may do now.
    Blocked,
    Halt(Halt, Option<usize>),
}

/// `since` is when it began to wait, if it was waiting already.
fn wait(running: &mut Running, reason: String, since: Option<Instant>) -> Step {
    let since = since.unwrap_or_else(Instant::now);
    let pause = (since.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(100));
    running.waiting = Some(Waiting { reason, since, retry_at: Instant::now() + pause });
    Step::Blocked
}

impl Turn<'_> {
    /// It makes at least one step, however short `slice` is.
    pub fn take(&mut self, task: &mut Task, slice: Duration) -> Result<(), Interruption> {
        let (id, began) = (task.id, Instant::now());
        while let Some((progress, running)) = task.running() {
            match self.step(id, progress, running)? {
                Step::Done if began.elapsed() < slice && !self.writer.commit_is_due() => {
                    if self.writer.policy.is_full_with(progress.state.as_deref()) {
                        break;
                    }
                }
                Step::Done | Step::Blocked => break,
                Step::Halt(halt, input) => task.halt(self.reader, &self.writer.deployment, halt, input),
            }
        }
        Ok(())
    }

    fn step(&mut self, id: TaskId, progress: &mut Progress, running: &mut Running) -> Result<Step, Interruption> {
        let began = Instant::now();
        let timer = progress.state.as_mut().map(|state| state.due_timer(now_ms())).transpose()?.flatten();
        let place = (&progress.cursors[0].partition, progress.cursors[0].position());
        if let Some(shadow) = &mut self.processor.shadow {
            if shadow.step(&mut progress.fork, place, timer.is_none()) {
                return Ok(Step::Done);
            }
        } else {
            progress.fork = None;
        }
        let Some(timer) = timer else {
            (running.timer_debt, running.timers_chain) = (Duration::ZERO, false);
            return self.read(id, progress, running);
        };
        let allowance = match timer.clock {
            Clock::Wall => Some(WALL_TIMER_ALLOWANCE),
            Clock::Event => running.timers_chain.then_some(CHAINED_TIMER_ALLOWANCE),
        };
        if allowance.is_some_and(|allowance| running.timer_debt > allowance) {
            let step = self.read(id, progress, running)?;
            if !matches!(step, Step::Blocked) {
                running.timer_debt = running.timer_debt.saturating_sub(began.elapsed());
                return Ok(step);
            }
        }
        let set_due = |progress: &Progress| progress.state.as_ref().map(|state| state.timers_set_due);
        let before = set_due(progress);
        let called = self.processor.timer(self.writer, (id, progress), &timer, Delivery::First)?;
        running.timers_chain |= set_due(progress) != before;
        if let Some(allowance) = allowance {
            running.timer_debt = (running.timer_debt + began.elapsed()).min(allowance + WALL_TIMER_ALLOWANCE);
        }
        Ok(called.halt.map_or(Step::Done, |halt| Step::Halt(halt, None)))
    }

    /// Deals with the first event of an input that is not a record.
    fn take_notice(
        &mut self,
        id: TaskId,
        progress: &mut Progress,
        running: &mut Running,
    ) -> Result<Option<Step>, Interruption> {
        for (input, (cursor, feed)) in progress.cursors.iter_mut().zip(&mut running.feeds).enumerate() {
            let halt = match self.reader.peek(feed.stream, 1) {
                None => continue,
                Some(Event::Records(records)) if records[0].offset < cursor.position() => {
                    return Err(Interruption::Renew("the reader went backwards"));
                }
                Some(Event::Records(_)) => {
                    feed.at_end_since = None;
                    continue;
                }
                Some(Event::End(offset)) => {
                    // Committing past markers and aborted records is what lets the lag reach 0.
                    if offset > cursor.position() {
                        cursor.advance(offset, &self.writer.transactor.enrol(id)?);
                    }
                    feed.at_end_since.get_or_insert_with(Instant::now);
                    self.reader.consume(feed.stream, 1);
                    return Ok(Some(Step::Done));
                }
                Some(Event::Unreadable(error)) => Halt::new(
                    HaltCode::RecordUnreadable,
                    format!("what follows offset {} cannot be decoded: {error}", cursor.position() - 1),
                ),
                Some(Event::OutOfRange) => {
                    self.writer.topics.verify(self.services.admin(), Duration::ZERO)?;
                    let message = format!(
                        "the partition no longer holds offset {}: retention has deleted records before they were processed, or the log was truncated",
                        cursor.position()
                    );
                    Halt::new(HaltCode::OffsetOutOfRange, message)
                }
            };
            return Ok(Some(Step::Halt(halt, Some(input))));
        }
        Ok(None)
    }

    fn read(&mut self, id: TaskId, progress: &mut Progress, running: &mut Running) -> Result<Step, Interruption> {
        if let Some(step) = self.take_notice(id, progress, running)? {
            return Ok(step);
        }
        let (transform, tables) = (self.writer.transform.clone(), &self.processor.guest.tables);
        let environment = &self.processor.guest.environment;
        let around =
            Surroundings { reader: self.reader, services: self.services, transform: &transform, tables, environment };
        let since = running.waiting.take().map(|waiting| waiting.since);
        let (input, before_offset, up_to_key) = match choose_next(progress, &mut running.feeds, &around, self.barriers)
        {
            Next::Records { input, before_offset, up_to_key } => (input, before_offset, up_to_key),
            Next::Nothing => return Ok(Step::Blocked),
            Next::Wait(reason) => return Ok(wait(running, reason, since)),
            Next::AwaitSchema(error) => return Ok(wait(running, self.processor.await_schema(&error), since)),
        };
        let feed = &mut running.feeds[input];
        let most = self.processor.runner.batch_limit().min(if up_to_key == i64::MAX {
            usize::MAX
        } else {
            2 * feed.run_length
        });
        let Some(Event::Records(mut records)) = self.reader.peek(feed.stream, most) else {
            return Ok(Step::Blocked);
        };
        let (topic, wall_ms) = (&progress.cursors[input].partition.topic, now_ms());
        let may_go = |record: &&Record| {
            let key = || merge_key(environment, (topic, record), wall_ms, Duration::ZERO);
            record.offset < before_offset && (up_to_key == i64::MAX || key().is_ok_and(|key| key <= up_to_key))
        };
        feed.run_length = 1 + records[1..].iter().take_while(may_go).count();
        records.truncate(feed.run_length);

        let called = self.processor.records(self.writer, (id, progress), input, &records, Delivery::First)?;
        if let Some(last) = records[..called.settled].last() {
            progress.cursors[input].advance(last.offset + 1, &self.writer.transactor.enrol(id)?);
        }
        drop(records);
        self.reader.consume(feed.stream, called.settled);
        if let Some(reason) = called.waiting_for {
            return Ok(wait(running, reason, since));
        }
        Ok(called.halt.map_or(Step::Done, |halt| Step::Halt(halt, Some(input))))
    }
}
