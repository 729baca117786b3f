//! One worker's transactions: outputs, dead letters, changelog and offsets, all or nothing.

use std::time::{Duration, Instant};

use super::crash_point;
use super::lane::{Cursor, Lane};
use super::meters::Work;
use super::suspicion::Suspicion;
use super::topics::Topics;
use super::worker::{End, Post};
use crate::catalog::Transform;
use crate::clock::{now_ms, thread_cpu};
use crate::cluster::Span;
use crate::kafka::{self, Committed, Generation, Producer, ProducerOptions, TopicHandle};
use crate::pipeline::Output;
use crate::record::Record;
use crate::state::Mark;

const MAX_AGE: Duration = Duration::from_secs(1);

pub struct Transaction {
    producer: Producer,
    outputs: Vec<TopicHandle>,
    letters: Option<TopicHandle>,
    changelog: Option<TopicHandle>,
    spans: TopicHandle,
    /// When the open transaction began.
    pub began: Option<Instant>,
    cpu_at_begin: Duration,
    pub work: Work,
    pub has_committed_records: bool,
}

impl Transaction {
    /// Fences this worker's predecessor, and ends its transaction. Offsets read before this
    /// could be older than what that transaction goes on to commit.
    pub fn new(post: Post, topics: &Topics, compress_hard: bool) -> kafka::Result<Self> {
        let smallest_limit = topics.limits().min().unwrap_or(usize::MAX);
        let options =
            ProducerOptions { transactional_id: Some(&post.worker.transactional_id), smallest_limit, compress_hard };
        let mut producer = Producer::new(&post.engine.cluster.link.settings, &options)?;
        Ok(Self {
            outputs: topics.outputs.iter().map(|topic| producer.topic(&topic.name)).collect::<Result<_, _>>()?,
            letters: topics.letters.as_ref().map(|topic| producer.topic(&topic.name)).transpose()?,
            changelog: topics.changelog.as_ref().map(|changelog| producer.topic(&changelog.topic.name)).transpose()?,
            spans: producer.topic(post.engine.cluster.spans.topic())?,
            producer,
            began: None,
            cpu_at_begin: Duration::ZERO,
            work: Work::default(),
            has_committed_records: false,
        })
    }

    pub fn begin(&mut self) -> kafka::Result<()> {
        if self.began.is_none() {
            self.producer.begin()?;
            (self.began, self.cpu_at_begin) = (Some(Instant::now()), thread_cpu());
        }
        Ok(())
    }

    pub fn is_due(&self, suspicion: &Suspicion) -> bool {
        self.began.is_some_and(|began| began.elapsed() > MAX_AGE || suspicion.is_hurried())
    }

    /// Whether the open transaction was held up by the guest. Waiting for Kafka takes no CPU time.
    pub fn met_slow_call(&self) -> bool {
        self.began.is_some() && thread_cpu() - self.cpu_at_begin > 2 * MAX_AGE
    }

    pub fn send_outputs(&mut self, outputs: &[Output]) -> kafka::Result<()> {
        for output in outputs {
            self.begin()?;
            self.producer.send(self.outputs[output.topic], output.partition.unwrap_or(0), &output.record)?;
            self.work.records_out += 1;
            self.work.bytes_out += output.record.size() as u64;
        }
        Ok(())
    }

    pub fn send_letter(&mut self, partition: i32, letter: &Record) -> kafka::Result<()> {
        self.begin()?;
        let topic = self.letters.ok_or_else(|| kafka::Error::unavailable("there is no dead-letter topic"))?;
        self.producer.send(topic, partition, letter)
    }

    /// Puts a cursor under the transform's current revision, and notes from which offset.
    pub fn start_span(&mut self, transform: &Transform, cursor: &mut Cursor) -> kafka::Result<()> {
        let (spec, revision) = (transform.spec(), transform.revision());
        cursor.checkpoint.revision = revision;
        let span = Span {
            revision,
            module: spec.module.clone(),
            version: spec.version.unwrap_or(0),
            from: cursor.position,
            previous_end: cursor.committed,
        };
        let (key, value) = span.encode(&transform.id, &cursor.partition, cursor.checkpoint.origin);
        self.begin()?;
        self.producer.send(self.spans, 0, &Record::keyed(key.as_bytes(), Some(&value)))
    }

    pub fn check_deliveries(&self) -> kafka::Result<()> {
        self.producer.check_deliveries()
    }

    /// Waits for the brokers' answer to all that has been sent.
    pub fn flush(&self) -> kafka::Result<()> {
        self.producer.flush().map(drop)
    }

    /// After an error the outcome is unknown, and only the broker's offsets can tell it.
    pub fn commit(&mut self, post: Post, lanes: &mut [Lane], generation: &Generation) -> Result<(), End> {
        let (started, has_records) = (Instant::now(), self.work.records_in > 0);
        let mut lanes: Vec<_> = lanes.iter_mut().filter(|lane| lane.dirty).collect();
        self.begin()?;
        for lane in &mut lanes {
            if let (Some(state), Some(changelog)) = (&mut lane.state, self.changelog) {
                state.changes().try_for_each(|(key, value)| {
                    self.producer.send_tracked(changelog, lane.number, &Record::keyed(key, value))
                })?;
            }
        }
        // The checkpoints hold the changelog's offsets, so those must be known first.
        let logged = self.producer.flush()?;
        crash_point::reach("after-produce", has_records);

        let mut offsets = Vec::new();
        for lane in &mut lanes {
            lane.state_end = logged.get(&lane.number).map_or(lane.state_end, |offsets| offsets.end);
            for cursor in &mut lane.cursors {
                cursor.checkpoint.state_end = self.changelog.map(|_| lane.state_end);
                offsets.push((
                    cursor.partition.clone(),
                    Committed { offset: cursor.position, metadata: cursor.checkpoint.encode() },
                ));
            }
        }
        // This is the only step that checks that the partitions are still ours. It is made even
        // when no offset has moved, as after a timer or a redrive.
        self.producer.send_offsets(&offsets, generation)?;
        crash_point::reach("after-send-offsets", has_records);

        crash_point::reach("during-commit", has_records);
        self.producer.commit().inspect_err(|_| crash_point::linger("after-failed-commit"))?;
        crash_point::reach("after-commit", has_records);

        self.began = None;
        self.has_committed_records |= has_records;
        post.keeper.meters.committed(std::mem::take(&mut self.work), started.elapsed());
        for lane in lanes {
            lane.dirty = false;
            lane.cursors.iter_mut().for_each(|cursor| cursor.committed = Some(cursor.position));
            if let Some(state) = lane.state.as_mut().filter(|state| state.has_changes()) {
                state.apply(Mark { next_offset: lane.state_end, caught_up_ms: now_ms() })?;
            }
        }
        if self.producer.has_stray_request() {
            return Err(End::Renew("a transaction request went unanswered, so the producer is being replaced"));
        }
        Ok(())
    }
}
