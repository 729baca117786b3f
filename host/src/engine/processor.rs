//! Gives each record and timer of a running lane its fate: outputs, a dead letter, a skip or a halt.

use std::time::{Duration, Instant};

use super::lane::{Lane, Phase};
use super::letter::{self, LetterError};
use super::shadow::Shadow;
use super::suspicion::{Conviction, Subject, Suspicion};
use super::topics::Topics;
use super::transaction::Transaction;
use super::worker::{End, Post};
use crate::catalog::{OnError, Transform};
use crate::clock::now_ms;
use crate::cluster::{Halt, HaltCode};
use crate::kafka::{self, Cause};
use crate::pipeline::{Flow, Runner, Verdict};
use crate::record::Record;
use crate::sandbox::{Batch, Failure, FailureKind, Level};
use crate::text::clip;

const TIMER_SLICE: Duration = Duration::from_millis(10);

/// Where records come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Input,
    /// A redriven record that fails again is a new letter, whatever `on_error` says.
    Redrive,
}

/// A session's parts, borrowed for one step.
pub struct Processor<'a> {
    pub runner: &'a mut Runner,
    pub shadow: &'a mut Option<Shadow>,
    pub fates: Fates<'a>,
}

pub struct Fates<'a> {
    pub post: Post<'a>,
    pub transform: &'a Transform,
    pub topics: &'a Topics,
    pub transaction: &'a mut Transaction,
    pub suspicion: &'a mut Suspicion,
    /// Set when a fate stops the lane.
    pub halt: Option<Halt>,
}

pub fn halt(post: Post, lane: &mut Lane, halt: Halt, cursor: Option<usize>) {
    let place = &lane.cursors[cursor.unwrap_or(0)].partition;
    let offset = halt.offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default();
    post.announce(format!("halted {place}{offset}: {}", halt.message));
    lane.phase = Phase::Halted(Box::new(halt), cursor);
}

impl Processor<'_> {
    /// Settles some of the first records, and returns how many; the caller moves its position
    /// past exactly those.
    pub fn records(
        &mut self,
        lane: &mut Lane,
        cursor: usize,
        mut records: &[Record],
        source: Source,
    ) -> Result<usize, End> {
        if !self.fire_timers(lane)? || self.fates.commit_is_due() {
            return Ok(0);
        }
        let fates = &mut self.fates;
        let partition = &lane.cursors[cursor].partition;
        let subject = |record: &Record| Subject::Record(partition.clone(), record.offset);
        let mut policy = if source == Source::Redrive { OnError::DeadLetter } else { fates.transform.spec().on_error };
        let mut known_failure = None;
        // A letter always runs: the skip may have been for another record, in a topic since re-created.
        if let Some(skip) = fates.transform.skip(&partition.topic, partition.number).filter(|_| source == Source::Input)
        {
            match records.iter().position(|record| record.offset == skip.offset) {
                Some(0) => {
                    policy = if skip.dead_letter { OnError::DeadLetter } else { OnError::Skip };
                    let batch = Batch { topic: &partition.topic, partition: partition.number, records: &records[..1] };
                    let mut failure = None;
                    // The catalog does not keep the guest's message, so a letter gets it from another
                    // run, which leaves nothing behind. The second try is on a fresh instance.
                    for _ in 0..if skip.dead_letter { 2 } else { 0 } {
                        if failure.is_none() {
                            self.runner.run(batch, &mut lane.state, |_, verdict| {
                                failure = verdict.err();
                                Ok::<_, End>(Flow::Stop)
                            })?;
                        }
                    }
                    known_failure = failure.or_else(|| Some(skip.failure.clone()));
                }
                Some(index) => records = &records[..index],
                None => {}
            }
        }
        if fates.suspicion.is_aroused() {
            records = &records[..1];
            known_failure = known_failure.or_else(|| fates.refused_before(&subject(&records[0])));
        }

        let settled = match known_failure {
            Some(failure) => {
                usize::from(fates.settle(|| subject(&records[0]), &records[0], Err(failure), policy)? == Flow::Continue)
            }
            None => {
                let mut batch = Batch { topic: &partition.topic, partition: partition.number, records };
                let mut shadow = self.shadow.as_mut().filter(|_| source == Source::Input);
                if let Some(shadow) = &mut shadow {
                    batch.records = &records[..shadow.try_out(fates.post, batch, &mut lane.state)];
                    if batch.records.is_empty() {
                        return Ok(0);
                    }
                }
                self.runner.run(batch, &mut lane.state, |index, verdict| {
                    if let Some(shadow) = &mut shadow {
                        shadow.compare(fates.post, &batch, index, &verdict);
                    }
                    fates.settle(|| subject(&records[index]), &records[index], verdict, policy)
                })?
            }
        };
        if settled > 0 {
            lane.dirty = true;
            fates.transaction.begin()?;
            fates.transaction.work.consumed(&records[..settled]);
        }
        self.finish_step(lane, Some(cursor));
        Ok(settled)
    }

    /// Fires due timers for a while. Returns whether the lane may go on to a record.
    pub fn fire_timers(&mut self, lane: &mut Lane) -> Result<bool, End> {
        let (wall_ms, mut began) = (now_ms(), None);
        while lane.is_running()
            && let Some(state) = &mut lane.state
            && let Some(timer) = state.due_timer(wall_ms)?
        {
            if began.get_or_insert_with(Instant::now).elapsed() > TIMER_SLICE || self.fates.commit_is_due() {
                return Ok(false);
            }
            let (fates, number) = (&mut self.fates, lane.number);
            let subject = || Subject::Timer(number, timer.clone());
            let record = Record { timestamp: Some(timer.at), ..Record::keyed(&timer.key, None) };
            let policy = fates.transform.spec().on_error;
            let flow = match fates.refused_before(&subject()) {
                Some(failure) => {
                    let flow = fates.settle(subject, &record, Err(failure), policy)?;
                    state.set_timer(timer.clock, &timer.key, (flow == Flow::Stop).then_some(timer.at))?;
                    flow
                }
                None => self
                    .runner
                    .fire(number, &timer, &mut lane.state, |verdict| fates.settle(subject, &record, verdict, policy))?,
            };
            if flow == Flow::Continue {
                lane.dirty = true;
                fates.transaction.begin()?;
                fates.transaction.work.timers += 1;
            }
            self.finish_step(lane, None);
        }
        Ok(lane.is_running())
    }

    fn finish_step(&mut self, lane: &mut Lane, cursor: Option<usize>) {
        if let Some(state) = &mut lane.state {
            state.settle();
        }
        if let Some(reason) = self.fates.halt.take() {
            halt(self.fates.post, lane, reason, cursor);
        }
    }
}

impl Fates<'_> {
    /// No call may start then: a slow one would keep the transaction open until the broker aborts it.
    fn commit_is_due(&self) -> bool {
        self.transaction.is_due(self.suspicion)
    }

    fn refused_before(&self, subject: &Subject) -> Option<Failure> {
        self.suspicion.conviction(subject, false).map(|message| Failure::new(FailureKind::Output, message))
    }

    fn operator_dropped(&self, subject: &Subject) -> bool {
        let Subject::Record(partition, offset) = subject else {
            return false;
        };
        let skip = self.transform.skip(&partition.topic, partition.number);
        skip.is_some_and(|skip| skip.offset == *offset && !skip.dead_letter)
    }

    fn settle(
        &mut self,
        subject: impl Fn() -> Subject,
        record: &Record,
        verdict: Verdict,
        policy: OnError,
    ) -> Result<Flow, End> {
        let failure = match verdict {
            Ok(outputs) => {
                let sent = self.transaction.send_outputs(outputs);
                return self.confirm(sent, subject, false);
            }
            Err(failure) => failure,
        };
        let subject = subject();
        let (code, offset, place) = match &subject {
            Subject::Record(partition, offset) => {
                (HaltCode::RecordFailed, Some(*offset), format!("{partition} offset {offset}"))
            }
            Subject::Timer(number, timer) => (
                HaltCode::TimerFailed,
                None,
                format!("the {} timer for {} on partition {number}", timer.clock.name(), timer.at),
            ),
        };
        let halt = match policy {
            OnError::Halt => Some(Halt::new(code, &*failure.message)),
            OnError::Skip => None,
            OnError::DeadLetter => self.dead_letter(&subject, record, &failure)?.err().map(|reason| {
                Halt::new(
                    HaltCode::DeadLetterFailed,
                    format!("the dead letter cannot be written: {reason}. The failure was: {}", failure.message),
                )
            }),
        };
        let skipped = policy == OnError::Skip || halt.is_some() && self.operator_dropped(&subject);
        if let Some(halt) = halt.filter(|_| !skipped) {
            self.post.keeper.meters.errors[failure.kind as usize].inc();
            self.halt = Some(Halt { kind: Some(failure.kind), offset, ..halt });
            return Ok(Flow::Stop);
        }
        self.suspicion.note_settled(&subject);
        self.transaction.work.errors[failure.kind as usize] += 1;
        let fate = if skipped { "skipped" } else { "dead-lettered" };
        (self.post.keeper.log)(Level::Warn, format!("{fate} {place}: {}", failure.message));
        Ok(Flow::Continue)
    }

    /// Under suspicion, waits for the broker's answer, so that a refusal can only be the subject's.
    fn confirm(&mut self, sent: kafka::Result<()>, subject: impl Fn() -> Subject, letter: bool) -> Result<Flow, End> {
        if !self.suspicion.is_aroused() {
            return Ok(sent.map(|()| Flow::Continue)?);
        }
        match sent.and_then(|()| self.transaction.flush()) {
            Ok(()) => self.suspicion.acquit_one(),
            Err(error) if error.cause == Cause::Refused => {
                self.suspicion.convict(Conviction {
                    subject: subject(),
                    letter,
                    message: error.to_string(),
                    settled: false,
                });
                return Err(End::Renew("the broker refused a record, which is now known"));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(Flow::Continue)
    }

    /// The inner error says why the broker would not take the letter.
    fn dead_letter(
        &mut self,
        subject: &Subject,
        record: &Record,
        failure: &Failure,
    ) -> Result<Result<(), String>, End> {
        let Some(topic) = &self.topics.letters else {
            return Ok(Err("the transform has no dead-letter topic".into()));
        };
        if topic.needs_key {
            return Ok(Err(format!("{} is compacted, so it would drop letters that share a key", topic.name)));
        }
        if let Some(refusal) = self.suspicion.conviction(subject, true) {
            return Ok(Err(refusal.to_owned()));
        }
        let (input, partition, offset, timer) = match subject {
            Subject::Record(partition, offset) => {
                (Some(partition.topic.clone()), partition.number, Some(*offset), None)
            }
            Subject::Timer(number, timer) => (None, *number, None, Some(timer.clock.name().to_owned())),
        };
        // A long message gives way to the record itself.
        // One that is over the limit already can fit only by compressing well.
        let room =
            topic.max_bytes.checked_sub(record.size_on_wire()).map_or(1024, |room| room.saturating_sub(1024).max(64));
        let first_input = &self.transform.spec().inputs[0];
        let origin = self.transform.origin(input.as_ref().unwrap_or(first_input), partition);
        let error = LetterError {
            topic: input,
            partition,
            offset,
            timestamp: record.timestamp,
            timer,
            kind: failure.kind.name().into(),
            message: clip(&failure.message, room),
            version: self.transform.spec().version.unwrap_or(0),
            transform: self.transform.name.clone(),
            transform_id: self.transform.id.clone(),
            origin: origin.map(|origin| origin.sequence),
        };
        let headers = error.headers();
        let letter = letter::seal(record, &headers);
        if let Err(reason) = topic.check(&letter, now_ms()) {
            return Ok(Err(reason));
        }
        let destination = self.transform.letter_topics[&self.topics.found[&topic.name].id].partition_for(partition);
        let sent = self.transaction.send_letter(destination, &letter);
        self.confirm(sent, || subject.clone(), true).map(|_| Ok(()))
    }
}
