//! What the engine assumes of Kafka. A test runs it on a real broker, and the simulation on its model.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use crate::kafka::{
    Cause, Generation, Kafka, Member, Membership, NewTopic, Position, Producer, ProducerOptions, Rebalance,
    Subscription,
};
use crate::model::{CommittedOffset, Partition, Record};
use crate::runtime::{self, Instant};

const PATIENCE: Duration = Duration::from_secs(120);

fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(outcome) = attempt() {
            return outcome;
        }
        runtime::sleep(Duration::from_millis(20));
    }
    panic!("waited in vain for {what}");
}

/// A topic of one partition, and a group of the same name.
struct Stage<'a> {
    kafka: &'a dyn Kafka,
    at: Partition,
}

impl<'a> Stage<'a> {
    fn new(kafka: &'a dyn Kafka, name: &str) -> Self {
        let (stage, admin) = (Self { kafka, at: Partition::new(name, 0) }, kafka.admin().unwrap());
        let topic = NewTopic { name, partitions: 1, replicas: 1, config: [].into(), validate_only: false };
        eventually("the topic", || {
            admin.create_topic(&topic).and_then(|_| admin.offset(&stage.at, Position::TrueEnd)).ok()
        });
        stage
    }

    /// It has fenced its predecessor, and has written `value` in a transaction that is still open.
    fn write(&self, id: &str, value: &str) -> Box<dyn Producer> {
        let id = format!("{}.{id}", self.at.topic);
        let options = ProducerOptions { transactional_id: Some(&id), smallest_limit: 1 << 20, compress_hard: false };
        let mut producer = eventually("a producer", || self.kafka.producer(&options).ok());
        let topic = producer.topic(&self.at.topic);
        producer.begin().unwrap();
        producer.send(topic, 0, &Record::keyed(b"", Some(value.as_bytes()))).unwrap();
        producer.flush().unwrap();
        producer
    }

    fn ends(&self) -> [i64; 2] {
        let admin = self.kafka.admin().unwrap();
        [Position::StableEnd, Position::TrueEnd].map(|position| admin.offset(&self.at, position).unwrap())
    }

    fn committed_values(&self, end: i64) -> Vec<String> {
        let (mut values, reader) = (Vec::new(), Subscription::new(self.kafka));
        let visit = |_: &Partition, record: &Record| {
            values.push(String::from_utf8_lossy(record.value.unwrap()).into_owned());
            ControlFlow::Continue(())
        };
        reader.scan([(self.at.clone(), 0..end)], visit).unwrap();
        values
    }

    fn join(&self, instance: &str) -> Box<dyn Member> {
        let (topics, heartbeat) = (std::slice::from_ref(&self.at.topic), Duration::from_millis(200));
        let membership = Membership { group: &self.at.topic, instance, topics, copartitioned: false, heartbeat };
        self.kafka.join(&membership, &Arc::default()).unwrap()
    }

    fn offset(&self, offset: i64) -> [(Partition, CommittedOffset); 1] {
        [(self.at.clone(), CommittedOffset { offset, leader_epoch: Some(3), metadata: b"note".into() })]
    }
}

fn next_generation(member: &mut dyn Member) -> Generation {
    eventually("an assignment", || match member.poll().unwrap()? {
        Rebalance::Assigned(_, generation) => Some(generation),
        Rebalance::Revoked { .. } => member.release().map(|()| None).unwrap(),
    })
}

fn an_open_transaction_hides_what_commits_behind_it_until_its_id_is_taken(stage: &Stage) {
    let mut zombie = stage.write("a", "aborted");
    stage.write("b", "committed").commit().unwrap();
    eventually("the marker", || (stage.ends() == [0, 3]).then_some(()));
    let mut successor = stage.write("a", "after");
    assert!(zombie.commit().is_err());
    successor.commit().unwrap();
    eventually("the markers", || (stage.ends() == [6, 6]).then_some(()));
    assert_eq!(stage.committed_values(6), ["committed", "after"]);
}

fn offsets_cannot_be_read_until_their_transaction_ends(stage: &Stage) {
    let mut member = stage.join("a");
    let (generation, mut producer) = (next_generation(&mut *member), stage.write("a", "v"));
    producer.send_offsets(&stage.offset(7), &generation).unwrap();
    let read = || member.committed(std::slice::from_ref(&stage.at), Duration::from_secs(1));
    assert_eq!(read().unwrap_err().cause, Cause::Unavailable);
    producer.commit().unwrap();
    let found = eventually("the offsets", || read().ok()).remove(&stage.at).unwrap();
    assert_eq!((found.offset, found.leader_epoch, &*found.metadata), (7, Some(3), &b"note"[..]));
}

fn an_earlier_generation_commits_no_offsets(stage: &Stage) {
    let mut first = stage.join("a");
    let earlier = next_generation(&mut *first);
    let mut second = stage.join("b");
    // The model's client joins when it is first polled.
    assert!(second.poll().unwrap().is_none());
    let current = next_generation(&mut *first);
    assert!(stage.write("a", "v").send_offsets(&stage.offset(1), &earlier).is_err());
    stage.write("a", "v").send_offsets(&stage.offset(1), &current).unwrap();
}

fn a_successor_with_the_same_instance_id_fences_a_member(stage: &Stage) {
    let mut first = stage.join("a");
    let earlier = next_generation(&mut *first);
    drop(first);
    let mut successor = stage.join("a");
    next_generation(&mut *successor);
    assert!(stage.write("a", "v").send_offsets(&stage.offset(1), &earlier).is_err());
}

fn a_group_is_deleted_only_once_its_members_can_commit_nothing(stage: &Stage) {
    let (mut member, admin) = (stage.join("a"), stage.kafka.admin().unwrap());
    let generation = next_generation(&mut *member);
    assert!(admin.delete_group(&stage.at.topic).is_err());
    member.leave(Duration::from_secs(5));
    eventually("the deletion", || admin.delete_group(&stage.at.topic).ok());
    assert!(stage.write("a", "v").send_offsets(&stage.offset(1), &generation).is_err());
}

pub fn check(kafka: &dyn Kafka) {
    let cases: [fn(&Stage); 5] = [
        an_open_transaction_hides_what_commits_behind_it_until_its_id_is_taken,
        offsets_cannot_be_read_until_their_transaction_ends,
        an_earlier_generation_commits_no_offsets,
        a_successor_with_the_same_instance_id_fences_a_member,
        a_group_is_deleted_only_once_its_members_can_commit_nothing,
    ];
    cases.iter().enumerate().for_each(|(index, case)| case(&Stage::new(kafka, &format!("case-{index}"))));
}
