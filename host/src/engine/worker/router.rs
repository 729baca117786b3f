//! The router of a transform whose records are not all in their tasks' partitions. It takes the
//! records of every input partition in order of time, and sends each to its task through the routed
//! topic, in the transaction that commits the inputs' offsets. So each is sent once.
//!
//! There is one for a transform. Several would each write in order, but their records would mix in
//! the routed topic as the fetches happened to come, and a key's order would be lost whenever it
//! lay in two partitions.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::commit_policy::Subject;
use super::interruption::Interruption;
use super::ordering::{Barriers, Next, Surroundings, choose_next};
use super::outcomes::{Item, OutcomeWriter};
use super::progress::Progress;
use super::task::Running;
use super::task_time::allowed;
use super::transaction::TaskId;
use crate::cluster::{WriteError, WriteRequest, plan_routed};
use crate::engine::services::Services;
use crate::kafka::Event;
use crate::model::{
    Command, Halt, OnError, Partition, Problem, ProblemCode, Record, Refusal, Route, RoutedKind, Transform, key_hash,
    least_time, time_now,
};
use crate::pipeline::{Environment, SchemaError, UpcomingKey, refusal};
use crate::runtime::now_ms;

/// The router waits while about this much is in the routed topic, unread.
const MAX_BACKLOG_BYTES: i64 = 512 << 20;

/// Has the transform's inputs routed from now on. Every worker then joins the group again, as one of a routed transform.
pub fn start_routing(services: &Services, transform: &Transform) -> Result<(), Interruption> {
    let (link, catalog) = (&services.cluster.link, &services.cluster.catalog);
    let is_direct = |latest: &Transform| latest.changelog == transform.changelog && latest.routed().is_none();
    let is_needed = catalog.transform(&transform.name).is_some_and(|latest| is_direct(&latest));
    let Some(changelog) = transform.changelog.as_ref().filter(|_| is_needed) else {
        return Ok(());
    };
    let created = plan_routed(link, transform.spec(), changelog).and_then(|plan| link.create_topic(&plan));
    let cannot = |error| {
        Problem::new(ProblemCode::StateUnavailable, format!("cannot create a topic to route records by key: {error}"))
    };
    let (topic, _) = created.map_err(cannot)?;
    let route =
        Command::Route { name: transform.name.clone(), changelog_id: changelog.id.clone(), topic: topic.clone() };
    match catalog.write(&WriteRequest::internal(), route) {
        // The state has gone meanwhile, and may have been swept before the topic was created.
        Err(WriteError::Refused(Refusal::Changed | Refusal::NotFound(_))) => {
            Ok(link.admin.delete_topic(&topic.name)?)
        }
        outcome => outcome.map(drop).map_err(Interruption::from),
    }
}

/// One record or letter on its way.
pub struct Parcel<'a> {
    pub kind: RoutedKind,
    pub input: usize,
    pub partition: &'a Partition,
    pub record: &'a Record<'a>,
    pub key: UpcomingKey,
    pub event_time: Option<i64>,
}

impl Parcel<'_> {
    /// Returns the halt if it is not settled. A record whose key or time cannot be read fails here:
    /// once that is mended it may be any task's, and event time must not pass it meanwhile.
    pub fn send(
        &self,
        task: TaskId,
        writer: &mut OutcomeWriter,
        environment: &Environment,
        buffer: &mut Vec<u8>,
    ) -> Result<Option<Halt>, Interruption> {
        let Self { kind, input, partition, record, key, event_time } = *self;
        let subject = || Subject::Record(partition.clone(), record.offset);
        let mut failure = writer.known_refusal(subject);
        let mut hash = key.hash(partition.number);
        if matches!(key, UpcomingKey::Unknown) {
            let reader = &environment.inputs[input];
            buffer.clear();
            match reader.glance(&environment.formats, record, true, buffer, Duration::ZERO) {
                Ok(reading) => hash = reading.view(record, buffer).key.map_or(hash, key_hash),
                Err(SchemaError::Refused(reason)) => failure = Some(refusal(&reason, reader, record, environment)),
                Err(outage) => return Err(Interruption::Schema(outage)),
            }
        }
        let transform = &writer.transform;
        if let Some(failure) = failure {
            let skip = transform.skip(&partition.topic, partition.number).filter(|skip| skip.offset == record.offset);
            let on_error = match skip {
                _ if kind != RoutedKind::Record => OnError::DeadLetter,
                Some(skip) if skip.dead_letter => OnError::DeadLetter,
                _ => transform.spec().on_error,
            };
            let halt = writer.settle(Item { task, subject, record, on_error }, Err(failure))?;
            if halt.is_none() {
                writer.transactor.enrol(task)?.work.consumed(std::slice::from_ref(record));
            }
            return Ok(halt);
        }
        let (origin, revision) = (writer.origin_of(input, partition.number), transform.revision());
        let (offset, timestamp, number) = (record.offset, record.timestamp, partition.number);
        let route = Route { kind, input, partition: number, origin, revision, hash, offset, timestamp, event_time };
        let destination = hash % transform.tasks().unwrap_or(1);
        writer.route(task, subject, destination, &route.seal(record, buffer)).map(|()| None)
    }
}

/// How a round of routing has ended.
pub enum Routed {
    /// The caller is to look ahead again.
    Some,
    Nothing,
    Wait(String),
    Halt(Halt, usize),
}

/// Routes from the feeds' lookaheads until one runs low. `taken` counts each feed's records that the caller is to consume.
pub fn route_some(
    (task, progress, running): (TaskId, &mut Progress, &mut Running),
    around: &Surroundings,
    writer: &mut OutcomeWriter,
    barriers: &mut Barriers,
    taken: &mut [usize],
) -> Result<Routed, Interruption> {
    if writer.deployment.routed_backlog.load(Relaxed).saturating_mul(running.routed_record_bytes) > MAX_BACKLOG_BYTES {
        return Ok(Routed::Wait("the tasks to handle what has been routed to them".into()));
    }
    let (reader, environment, wall_ms) = (around.reader, &around.guest.environment, now_ms());
    let mut times = allowed(progress, running, reader, environment);
    let (mut fetched, mut buffer) = (vec![Vec::new(); taken.len()], Vec::new());
    loop {
        let run = match choose_next(progress, &mut running.feeds, around, barriers) {
            Next::Records(run) => run,
            Next::Wait(reason) => return Ok(Routed::Wait(reason)),
            Next::Nothing => return Ok(Routed::Nothing),
        };
        let (feed, records) = (&mut running.feeds[run.feed], &mut fetched[run.feed]);
        if records.is_empty()
            && let Some(Event::Records(queued)) = reader.peek(feed.stream, feed.lookahead.upcoming().len() / 2 + 1)
        {
            *records = queued;
        }
        let mut is_first = true;
        while let Some(&next) = feed.lookahead.upcoming().front().filter(|next| is_first || run.allows(next)) {
            let Some(record) = records.get(taken[run.feed]).filter(|record| record.offset == next.offset) else {
                // The reader has dropped it, to fetch it again.
                feed.lookahead = Default::default();
                return Ok(Routed::Some);
            };
            let cursor = &mut progress.cursors[run.feed];
            cursor.time_mut().reach(next.least);
            times[run.feed] = time_now(cursor.time(), &environment.inputs[cursor.input].time, &feed.writers);
            progress.router_time = progress.router_time.max(least_time(times.iter().copied()));
            let (kind, input, event_time) = (RoutedKind::Record, cursor.input, progress.router_time);
            let parcel = Parcel { kind, input, partition: &cursor.partition, record, key: next.key, event_time };
            if let Some(halt) = parcel.send(task, writer, environment, &mut buffer)? {
                return Ok(Routed::Halt(halt, run.feed));
            }
            cursor.note_time(next.time, wall_ms);
            cursor.advance(next.offset + 1, &writer.transactor.enrol(task)?);
            running.routed_record_bytes += (record.size_on_wire() as i64 - running.routed_record_bytes) / 16;
            feed.lookahead.drop_before(next.offset + 1);
            (taken[run.feed], is_first) = (taken[run.feed] + 1, false);
            if feed.lookahead.wants_more() || writer.is_overfull() || writer.policy.is_isolating() {
                return Ok(Routed::Some);
            }
        }
    }
}
