//! A worker's loop, from joining the group until something makes it start again.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::keeper::Plan;
use super::lane::{Lane, Phase};
use super::opening::lanes_for;
use super::processor::{Fates, Processor, Source, halt};
use super::redrive::{self, Redrive};
use super::shadow::Shadow;
use super::suspicion::Suspicion;
use super::topics::Topics;
use super::transaction::Transaction;
use super::worker::{End, Post};
use super::{Guest, crash_point};
use crate::catalog::{Command, Transform};
use crate::clock::now_ms;
use crate::cluster::{Halt, HaltCode, Request};
use crate::kafka::{Cause, Event, Fetched, Generation, Member, Membership, Reader, Rebalance};
use crate::pipeline::{Runner, Stamp};
use crate::sandbox::FailureKind;

/// Under backlog a transaction grows until it is due, or holds this much state. Otherwise it
/// commits as soon as the input is drained.
const MAX_STATE_BYTES: usize = 64 << 20;
/// With more than this waiting at the broker, an empty queue only means that a fetch is under way.
const BACKLOG_RECORDS: i64 = 2000;
const FETCH_PATIENCE: Duration = Duration::from_millis(20);
/// The broker writes a commit's markers after answering it. A transaction that begins sooner is
/// turned away, and librdkafka then waits a fixed 20 ms.
const MARKER_PAUSE: Duration = Duration::from_millis(4);
/// Whatever is urgent rings the bell. A hundred workers that woke often would cost much of a core.
const IDLE_WAIT: Duration = Duration::from_secs(1);
const TEND_EVERY: Duration = Duration::from_millis(10);
/// librdkafka reads on in a re-created topic, after a 500 ms back-off unless the leader has changed.
/// To pass a check this recent, a topic must be deleted, created and refilled within it.
const TOPIC_CHECK_AGE: Duration = Duration::from_millis(400);

pub struct Session<'a> {
    pub(super) post: Post<'a>,
    pub(super) plan: Arc<Plan>,
    pub(super) topics: Topics,
    pub(super) member: Member,
    pub(super) reader: Reader,
    pub(super) transaction: Transaction,
    pub(super) lanes: Vec<Lane>,
    /// Set while partitions are assigned.
    generation: Option<Generation>,
    guest: Arc<Guest>,
    runner: Runner,
    shadow: Option<Shadow>,
    redrive: Option<Redrive>,
    suspicion: &'a mut Suspicion,
    /// Whether due timers were left unfired, to let the rest have a turn.
    timers_waiting: bool,
    timer_turn: usize,
}

/// What a session leaves for its worker to clear up.
#[derive(Default)]
pub struct Remains {
    pub member: Option<Member>,
    pub abandoned_transaction: bool,
}

/// Borrows the parts that process records, and leaves the reader and the lanes free.
macro_rules! processor {
    ($session:ident) => {
        Processor {
            runner: &mut $session.runner,
            shadow: &mut $session.shadow,
            fates: Fates {
                post: $session.post,
                transform: &$session.plan.transform,
                topics: &$session.topics,
                transaction: &mut $session.transaction,
                suspicion: $session.suspicion,
                halt: None,
            },
        }
    };
}

fn stamp(transform: &Transform) -> Option<Stamp> {
    let (version, revision) = (transform.spec().version?.to_string(), transform.revision().to_string());
    transform.spec().stamp.then(|| Stamp { transform: transform.name.clone(), version, revision })
}

/// Heartbeats are most of what an idle worker does, so only a host with few can afford quick ones.
fn heartbeat(transforms: &[Arc<Transform>]) -> Duration {
    let workers: u32 = transforms.iter().map(|transform| transform.spec().workers).sum();
    Duration::from_millis(if workers <= 8 { 200 } else { 1000 })
}

impl<'a> Session<'a> {
    pub fn run(post: Post<'a>, plan: Arc<Plan>, suspicion: &'a mut Suspicion) -> (End, Remains) {
        let mut session = match Self::open(post, plan, suspicion) {
            Ok(session) => session,
            Err(end) => return (end, Remains::default()),
        };
        let Err(end) = session.work();
        let Self { member, transaction, suspicion, .. } = { session };
        let abandoned_transaction = transaction.began.is_some();
        if abandoned_transaction {
            post.keeper.meters.aborted(&end);
            suspicion.note_abort();
        }
        if transaction.met_slow_call() {
            suspicion.hurry();
        }
        if matches!(&end, End::Kafka(error) if error.cause == Cause::Refused) {
            suspicion.arouse(transaction.work.records_in + transaction.work.timers);
        }
        (end, Remains { member: Some(member), abandoned_transaction })
    }

    fn open(post: Post<'a>, plan: Arc<Plan>, suspicion: &'a mut Suspicion) -> Result<Self, End> {
        let (cluster, transform) = (&post.engine.cluster, &plan.transform);
        let (link, spec) = (&cluster.link, transform.spec());
        let guest = plan.guest.clone()?;
        guest.tables_are_ready()?;
        let topics = Topics::read(&link.admin, transform)?;
        if let Some(topic) = topics.unknown_letter_topic(transform) {
            // Before any letter is written, or a redrive might look for it in another partition.
            cluster
                .catalog
                .write(&Request::internal(), Command::UseLetterTopic { name: transform.name.clone(), topic })?;
            std::thread::sleep(TEND_EVERY);
            return Err(End::Renew("the dead-letter topic has been created again"));
        }
        let runner = guest.start(topics.outputs.clone(), topics.input_retention_ms, stamp(transform))?;
        let transaction = Transaction::new(post, &topics, suspicion.is_aroused())?;
        let membership = Membership {
            group: &link.namespace.group(&transform.name, &transform.id),
            instance: &format!("{}.{}.{:08x}", cluster.identity.host, post.worker.index, topics.shape_of(&spec.inputs)),
            topics: &spec.inputs,
            copartitioned: spec.state,
            heartbeat: heartbeat(&cluster.catalog.transforms()),
        };
        let member = Member::join(&link.settings, &membership, &post.worker.bell)?;
        crash_point::linger("after-join");
        let reader = Reader::new(&link.settings)?.ringing(&post.worker.bell);
        let (lanes, generation, shadow, redrive) = Default::default();
        Ok(Self {
            post,
            plan,
            topics,
            member,
            reader,
            transaction,
            lanes,
            generation,
            guest,
            runner,
            shadow,
            redrive,
            suspicion,
            timers_waiting: false,
            timer_turn: 0,
        })
    }

    fn work(&mut self) -> Result<Infallible, End> {
        let mut tend_at = Instant::now();
        loop {
            let tending = Instant::now() >= tend_at;
            if tending {
                self.tend()?;
                tend_at = Instant::now() + TEND_EVERY;
            }
            if let Some(redrive) = &mut self.redrive
                && !redrive.step(&mut processor!(self), &mut self.lanes)?
            {
                self.redrive = None;
            }
            let busy = self.redrive.is_some() || self.timers_waiting;
            let fed = self.read(Duration::ZERO)?
                || (self.has_work() && !busy && self.is_behind() && self.read(FETCH_PATIENCE)?);
            if self.has_work() {
                self.transaction.begin()?;
                if !fed && !busy {
                    self.commit()?;
                    self.publish();
                    std::thread::sleep(MARKER_PAUSE);
                } else if self.is_full() {
                    self.commit()?;
                }
            } else if !fed && !busy {
                // A wait comes between two tendings: nothing is left undone, and no ring unanswered.
                if tending {
                    self.post.worker.bell.wait(self.idle_wait());
                }
                tend_at = Instant::now();
            }
        }
    }

    /// Until something may need doing that rings no bell.
    fn idle_wait(&self) -> Duration {
        let waits = self.lanes.iter().filter_map(|lane| match lane.phase {
            Phase::Opening | Phase::Leasing | Phase::Restoring { .. } => Some(TEND_EVERY),
            Phase::Ready => (!self.plan.transform.spec().paused).then_some(10 * TEND_EVERY),
            Phase::Running => Some(lane.state.as_ref()?.wait_for_wall_timer(now_ms())),
            Phase::Halted(..) => None,
        });
        waits.fold(IDLE_WAIT, Duration::min)
    }

    fn has_work(&self) -> bool {
        self.transaction.began.is_some() || self.lanes.iter().any(|lane| lane.dirty)
    }

    fn is_full(&self) -> bool {
        let state_bytes = self.lanes.iter().filter_map(|lane| lane.state.as_ref()).map(|state| state.written_bytes());
        self.transaction.is_due(self.suspicion) || state_bytes.sum::<usize>() > MAX_STATE_BYTES
    }

    fn is_behind(&self) -> bool {
        let mut cursors = self.lanes.iter().filter(|lane| lane.is_running()).flat_map(|lane| &lane.cursors);
        cursors.any(|cursor| {
            self.reader.known_end(&cursor.partition).is_some_and(|end| end - cursor.position > BACKLOG_RECORDS)
        })
    }

    pub(super) fn commit(&mut self) -> Result<(), End> {
        if !self.has_work() {
            return Ok(());
        }
        let generation = self.generation.as_ref().ok_or(End::Renew("work was left without partitions"))?;
        let admin = &self.post.engine.cluster.link.admin;
        if [FailureKind::Output, FailureKind::Limit].iter().any(|&kind| self.transaction.work.errors[kind as usize] > 0)
        {
            // No record may be skipped or dead-lettered for a limit that has since been lifted.
            self.topics.verify_settings(admin, &self.plan.transform, Duration::ZERO)?;
        }
        self.topics.verify(admin, TOPIC_CHECK_AGE)?;
        self.transaction.commit(self.post, &mut self.lanes, generation)?;
        self.suspicion.review(self.plan.transform.revision());
        self.topics.watch(self.post.engine, &self.plan.transform)
    }

    /// Handles the reader's next event, and returns whether there was one.
    fn read(&mut self, wait: Duration) -> Result<bool, End> {
        let restoring = self.lanes.iter().any(|lane| matches!(lane.phase, Phase::Restoring { .. }));
        let appetite = if restoring { 1024 } else { self.runner.appetite() };
        let Some(Fetched { topic, partition, event }) = self.reader.next(wait, appetite) else {
            return Ok(false);
        };
        if let Event::Failed(error) = &event
            && error.cause != Cause::Unreadable
        {
            // A missing topic is reported as such by the next session.
            return Err(if error.cause == Cause::Missing {
                End::Rejoin("a topic has gone")
            } else {
                error.clone().into()
            });
        }
        if self.topics.changelog.as_ref().is_some_and(|changelog| changelog.topic.name == topic) {
            if let Some(lane) = self.lanes.iter_mut().find(|lane| lane.number == partition)
                && let Some(reason) = lane.restore(event)?
            {
                halt(self.post, lane, reason, None);
            }
            return Ok(true);
        }
        // A lane that is not running starts the reader again from its position, so this may be dropped.
        let mut running = self.lanes.iter_mut().filter(|lane| lane.is_running());
        let found = running.find_map(|lane| {
            Some((lane.cursors.iter().position(|cursor| cursor.partition.is(topic, partition))?, lane))
        });
        let Some((index, lane)) = found else {
            return Ok(true);
        };
        let cursor = &mut lane.cursors[index];
        match event {
            Event::Records(records) if records[0].offset < cursor.position => {
                return Err(End::Renew("the reader went backwards"));
            }
            Event::Records(records) => {
                if cursor.silent_since.take().is_some() {
                    lane.note_idle_inputs(&self.post.engine.monitor);
                }
                let settled = processor!(self).records(lane, index, &records, Source::Input)?;
                if let Some(last) = records[..settled].last() {
                    lane.cursors[index].position = last.offset + 1;
                }
                drop(records);
                self.reader.keep_after(settled);
            }
            Event::End(offset) => {
                // Committing past markers and aborted records is what lets the lag reach 0.
                lane.dirty |= offset > cursor.position;
                cursor.position = cursor.position.max(offset);
                cursor.silent_since.get_or_insert_with(Instant::now);
            }
            Event::Failed(error) => {
                let message = format!("what follows offset {} cannot be decoded: {error}", cursor.position - 1);
                halt(self.post, lane, Halt::new(HaltCode::RecordUnreadable, message), Some(index));
            }
            Event::OutOfRange => {
                self.topics.verify(&self.post.engine.cluster.link.admin, Duration::ZERO)?;
                let message = format!(
                    "the partition no longer holds offset {}: retention has deleted records before they were processed, or the log was truncated",
                    cursor.position
                );
                halt(self.post, lane, Halt::new(HaltCode::OffsetOutOfRange, message), Some(index));
            }
        }
        Ok(true)
    }

    /// Everything that is not reading records.
    fn tend(&mut self) -> Result<(), End> {
        if self.post.worker.is_stopping() {
            self.commit()?;
            return Err(End::Stop);
        }
        self.transaction.check_deliveries()?;
        while let Some(rebalance) = self.member.poll()? {
            self.rebalance(rebalance)?;
        }
        if let Some(plan) = self.post.keeper.plan().filter(|plan| !Arc::ptr_eq(plan, &self.plan)) {
            self.adopt(plan)?;
        }
        if !self.has_work() {
            self.topics.watch(self.post.engine, &self.plan.transform)?;
        }
        self.open_lanes()?;
        self.tend_restores()?;
        self.tend_fetching()?;
        self.tend_shadow()?;
        self.tend_timers()?;
        if self.redrive.is_none() {
            // The search reads the spans, which this transaction may be holding up.
            if self.lanes.iter().any(|lane| redrive::is_due(&self.plan.transform, &self.topics, lane)) {
                self.commit()?;
            }
            self.redrive = Redrive::find(&processor!(self), &self.lanes)?;
        }
        self.publish();
        Ok(())
    }

    fn rebalance(&mut self, rebalance: Rebalance) -> Result<(), End> {
        match rebalance {
            Rebalance::Revoked { lost: true } if self.has_work() => {
                Err(crate::kafka::Error::new(Cause::Fenced, "the partitions were given to another worker").into())
            }
            Rebalance::Revoked { .. } => {
                // Before the release: the group waits, so the generation still holds.
                self.commit()?;
                self.reader.stop_all();
                (self.lanes, self.generation, self.redrive) = Default::default();
                Ok(self.member.release()?)
            }
            Rebalance::Assigned(..) if self.generation.is_some() => Err(End::Renew("partitions were assigned twice")),
            Rebalance::Assigned(partitions, generation) => {
                tracing::info!(
                    transform = self.post.keeper.name,
                    worker = self.post.worker.index,
                    partitions = partitions.len(),
                    "partitions assigned"
                );
                (self.lanes, self.generation) = (lanes_for(&self.plan.transform, partitions), Some(generation));
                Ok(())
            }
        }
    }

    /// Changes plans at a transaction boundary. A new guest needs no more than that.
    fn adopt(&mut self, plan: Arc<Plan>) -> Result<(), End> {
        self.commit()?;
        let (old, new) = (&self.plan.transform, &plan.transform);
        if old.spec().inputs != new.spec().inputs {
            return Err(End::Rejoin("the inputs have changed"));
        }
        let revised = old.revision() != new.revision();
        let disturbed = self.lanes.iter().any(|lane| {
            lane.cursors.iter().map(|cursor| &cursor.partition).any(|at| {
                let origin =
                    |transform: &Transform| transform.origin(&at.topic, at.number).map(|origin| origin.sequence);
                origin(old) != origin(new)
                    || lane.is_halted() && (revised || old.skip(&at.topic, at.number) != new.skip(&at.topic, at.number))
            })
        });
        if disturbed
            || !old.spec().written_topics().eq(new.spec().written_topics())
            || old.spec().outputs.len() != new.spec().outputs.len()
            || old.changelog != new.changelog
        {
            return Err(End::Renew("an operator has changed the transform's topics or offsets, or addressed a halt"));
        }
        if revised || !plan.guest.as_ref().is_ok_and(|guest| Arc::ptr_eq(guest, &self.guest)) {
            self.guest = plan.guest.clone()?;
            self.runner = self.guest.start(self.topics.outputs.clone(), self.topics.input_retention_ms, stamp(new))?;
            (self.shadow, self.redrive) = (None, None);
            self.suspicion.review(new.revision());
            for lane in self.lanes.iter_mut().filter(|lane| lane.has_opened()) {
                lane.cursors.iter_mut().try_for_each(|cursor| self.transaction.start_span(new, cursor))?;
                lane.dirty = true;
            }
        }
        self.plan = plan;
        Ok(())
    }

    fn tend_fetching(&mut self) -> Result<(), End> {
        let may_run = self.guest.tables_are_ready()? && !self.plan.transform.spec().paused;
        for lane in &mut self.lanes {
            if matches!(lane.phase, Phase::Ready | Phase::Running) {
                lane.phase = if may_run { Phase::Running } else { Phase::Ready };
            }
            if lane.fetching != lane.is_running() {
                lane.fetching = lane.is_running();
                for cursor in &mut lane.cursors {
                    cursor.silent_since = None;
                    match lane.fetching {
                        true => self.reader.start(&cursor.partition, Some(cursor.position))?,
                        false => self.reader.stop(&cursor.partition),
                    }
                }
            }
        }
        Ok(())
    }

    /// Lanes take turns, so that slow timers on many of them cannot outlast the transaction.
    fn tend_timers(&mut self) -> Result<(), End> {
        let began = Instant::now();
        self.timers_waiting = false;
        for _ in 0..self.lanes.len() {
            self.timer_turn = (self.timer_turn + 1) % self.lanes.len();
            let lane = &mut self.lanes[self.timer_turn];
            if lane.is_running() && lane.state.is_some() {
                lane.note_idle_inputs(&self.post.engine.monitor);
                self.timers_waiting |= !processor!(self).fire_timers(lane)?;
                if began.elapsed() > TEND_EVERY {
                    self.timers_waiting = true;
                    break;
                }
            }
        }
        Ok(())
    }

    fn tend_shadow(&mut self) -> Result<(), End> {
        match self.plan.candidate.as_ref().filter(|(_, candidate)| candidate.tables_are_ready() == Ok(true)) {
            Some((rollout, _)) if self.shadow.as_ref().is_some_and(|shadow| shadow.rollout == rollout.id) => {}
            Some((rollout, candidate)) => {
                self.shadow = Some(Shadow::start(
                    self.post,
                    rollout,
                    candidate,
                    &self.guest,
                    &self.topics,
                    self.runner.rules.stamp.clone(),
                )?)
            }
            None => self.shadow = None,
        }
        Ok(())
    }

    fn publish(&self) {
        let (transform, worker) = (&self.plan.transform, self.post.worker);
        let redriving = |cursor: &_| redrive::backlog(transform, &self.topics, cursor).is_some();
        let partitions = self
            .lanes
            .iter()
            .flat_map(|lane| lane.report(worker.index, transform.revision(), transform.spec().paused, redriving));
        let mut status = worker.status.lock();
        status.partitions = partitions.collect();
        // Only once the session has shown that it works, so that a lasting problem does not flicker.
        let at_rest = |lane: &Lane| match lane.phase {
            Phase::Opening | Phase::Leasing => false,
            Phase::Running => !lane.dirty && lane.cursors.iter().all(|cursor| cursor.silent_since.is_some()),
            _ => true,
        };
        if self.transaction.has_committed_records || self.generation.is_some() && self.lanes.iter().all(at_rest) {
            status.problem = None;
        }
    }
}
