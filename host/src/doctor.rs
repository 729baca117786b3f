//! Finds out whether a cluster can keep the promise, by doing on a topic of its own what a host would.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::clients::Clients;
use crate::cluster::{Link, TopicPlan, plan_internal_topics};
use crate::kafka::{self, Cause, Generation, Member, Membership, Position, Producer, ProducerOptions, Rebalance};
use crate::model::{CommittedOffset, Partition, Record};
use crate::pipeline::{Registry, SchemaError, SchemaId};
use crate::runtime::{new_id, sleep};

/// After this, nothing is tried again.
const PATIENCE: Duration = Duration::from_secs(35);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Ok,
    Warning,
    Failed,
    Skipped,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub verdict: Verdict,
    pub detail: String,
    pub remedy: Option<String>,
}

const KAFKA_CHECKS: [&str; 10] = [
    "connection",
    "version",
    "topic-ids",
    "topic-policy",
    "replication",
    "session",
    "commit",
    "abort",
    "fencing",
    "acls",
];

struct Doctor<'a> {
    link: &'a Link,
    /// Its topic's name, and that of its group and its transactional id.
    name: String,
    deadline: Instant,
    findings: Vec<Finding>,
}

fn failure(message: &str) -> kafka::Error {
    kafka::Error::new(Cause::Unsafe, message)
}

impl Doctor<'_> {
    fn note(&mut self, check: &'static str, verdict: Verdict, detail: impl ToString, remedy: Option<&str>) {
        self.findings.push(Finding { check, verdict, detail: detail.to_string(), remedy: remedy.map(Into::into) });
    }

    /// Notes a failure, which ends the examination.
    fn require<T>(&mut self, check: &'static str, remedy: &str, outcome: kafka::Result<T>) -> Option<T> {
        let error = match outcome {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let prefix = self.link.namespace.topic("");
        let grant = format!(
            "Allow this user every operation on the topics, groups and transactional ids that start with {prefix}"
        );
        let (check, remedy) =
            if error.cause == Cause::Denied && check != "connection" { ("acls", &*grant) } else { (check, remedy) };
        self.findings.retain(|finding| finding.check != check);
        self.note(check, Verdict::Failed, error, Some(remedy));
        None
    }

    /// A cluster that has never had a group or a transaction makes its own topics first.
    fn retry<T>(&self, mut attempt: impl FnMut() -> kafka::Result<T>) -> kafka::Result<T> {
        loop {
            match attempt() {
                Err(error) if error.cause == Cause::Unavailable && Instant::now() < self.deadline => {
                    sleep(Duration::from_millis(100))
                }
                outcome => return outcome,
            }
        }
    }

    fn topics(&mut self) -> Option<()> {
        let admin = &*self.link.admin;
        let reach =
            "Check --brokers, the network, and the sign-in and TLS settings; docs/managed-kafka.md has each service's";
        let brokers = self.require("connection", reach, admin.brokers().or_else(|_| admin.brokers()))?.len();
        self.note("connection", Verdict::Ok, format!("brokers that answer: {brokers}"), None);
        self.require(
            "version",
            "Use Apache Kafka 2.8 to 4.2, or a release with the fix",
            self.link.kafka.check_release().and_then(|()| admin.describe([&self.name])),
        )?;
        self.note("version", Verdict::Ok, "not a release that is known to break transactions", None);
        let allow = "Have the cluster's topic policy allow that, or create the topic yourself with those settings";
        let plans = plan_internal_topics(self.link)
            .map(|plan| self.link.validate_topic(&TopicPlan { name: self.name.clone(), ..plan }));
        let eased = self.require("topic-policy", allow, plans.into_iter().collect::<kafka::Result<Vec<_>>>())?;
        let created = self.link.create_topic(&TopicPlan::new(&self.name, 1));
        let lacks_ids = created.as_ref().is_err_and(|error| error.cause == Cause::Unsafe);
        let (check, remedy) = if lacks_ids { ("topic-ids", "Upgrade the brokers") } else { ("topic-policy", allow) };
        self.require(check, remedy, created)?;
        self.note("topic-ids", Verdict::Ok, "topics have ids", None);
        let eased: std::collections::BTreeSet<_> = eased.into_iter().flatten().collect();
        let detail = match Vec::from_iter(eased).join(", ") {
            none if none.is_empty() => "every setting is allowed".into(),
            eased => format!("what the promise needs is allowed; this tuning is not: {eased}"),
        };
        self.note("topic-policy", Verdict::Ok, detail, None);
        let config = self.require("replication", allow, self.retry(|| admin.config(&self.name)))?;
        let (replicas, in_sync) = (
            self.link.replication_factor.unwrap_or(brokers.min(3) as i32),
            config.number("min.insync.replicas").unwrap_or(1),
        );
        let detail = format!("replicas: {replicas}, with min.insync.replicas={in_sync}");
        match replicas >= 3 && in_sync >= 2 {
            true => self.note("replication", Verdict::Ok, detail, None),
            false => {
                let remedy = "One lost disk can lose committed records. In production, use three replicas and min.insync.replicas=2";
                self.note("replication", Verdict::Warning, detail, Some(remedy));
            }
        }
        Some(())
    }

    fn join(&self) -> kafka::Result<(Box<dyn Member>, Generation)> {
        let (topics, heartbeat) = (std::slice::from_ref(&self.name), Duration::from_millis(200));
        let membership = Membership { group: &self.name, instance: "doctor", topics, copartitioned: false, heartbeat };
        let mut member = self.link.kafka.join(&membership, &Arc::default())?;
        while Instant::now() < self.deadline {
            match member.poll()? {
                Some(Rebalance::Assigned(_, generation)) => return Ok((member, generation)),
                Some(Rebalance::Revoked { .. }) => member.release()?,
                None => sleep(Duration::from_millis(20)),
            }
        }
        Err(member.obstacle().unwrap_or_else(|| kafka::Error::unavailable("joining a group: no coordinator answered")))
    }

    /// Fences the producer before it, and leaves its own transaction open.
    fn write(&self, value: &str) -> kafka::Result<Box<dyn Producer>> {
        let options =
            ProducerOptions { transactional_id: Some(&self.name), smallest_limit: 1 << 20, compress_hard: false };
        let mut producer = self.retry(|| self.link.kafka.producer(&options))?;
        let topic = producer.topic(&self.name);
        producer.begin()?;
        producer.send(topic, 0, &Record::keyed(b"", Some(value.as_bytes())))?;
        producer.flush()?;
        Ok(producer)
    }

    fn expect_committed(&self, wanted: &[&str]) -> kafka::Result<()> {
        let (at, mut values) = (Partition::new(&self.name, 0), Vec::new());
        let end = self.link.admin.offset(&at, Position::TrueEnd)?;
        self.link.subscribe().scan([(at, 0..end)], |_, record| {
            values.push(String::from_utf8_lossy(record.value.unwrap_or_default()).into_owned());
            ControlFlow::Continue(())
        })?;
        if values == wanted {
            Ok(())
        } else {
            Err(failure(&format!("a reader saw {values:?}, where {wanted:?} were committed")))
        }
    }

    fn commit(&self, member: &dyn Member, generation: &Generation) -> kafka::Result<()> {
        let (at, mut producer) = (Partition::new(&self.name, 0), self.write("first")?);
        producer.send_offsets(
            &[(at.clone(), CommittedOffset { offset: 1, leader_epoch: None, metadata: vec![b'x'; 1024] })],
            generation,
        )?;
        producer.commit()?;
        let committed = self.retry(|| member.committed(std::slice::from_ref(&at), Duration::from_secs(1)))?;
        if committed.get(&at).is_none_or(|found| found.offset != 1 || found.metadata.len() != 1024) {
            return Err(failure("the offset, or its metadata, did not commit with the transaction"));
        }
        self.expect_committed(&["first"])
    }

    fn transactions(&mut self, member: &dyn Member, generation: &Generation) -> Option<()> {
        let remedy = "The cluster must have transactions, transaction.max.timeout.ms of 10000 or more, \
            and as many brokers as transaction.state.log.replication.factor";
        self.require("commit", remedy, self.commit(member, generation))?;
        self.note("commit", Verdict::Ok, "a record and an offset committed together", None);
        let mut zombie = self.require("abort", remedy, self.write("aborted"))?;
        let aborted = self.write("second").and_then(|mut successor| successor.commit());
        self.require("abort", remedy, aborted.and_then(|()| self.expect_committed(&["first", "second"])))?;
        self.note("abort", Verdict::Ok, "readers do not see an aborted record", None);
        let fenced =
            zombie.commit().map_or(Ok(()), |()| Err(failure("a producer committed after another had taken its id")));
        self.require("fencing", remedy, fenced.and_then(|()| self.expect_committed(&["first", "second"])))?;
        self.note("fencing", Verdict::Ok, "a replaced producer cannot commit", None);
        Some(())
    }

    fn examine(&mut self, clients: &Clients) -> Option<()> {
        self.topics()?;
        let limits = "Set session.timeout.ms within the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms, \
            and have as many brokers as offsets.topic.replication.factor";
        let (member, generation) = self.require("session", limits, self.retry(|| self.join()))?;
        let detail = format!("a lost host's partitions move after about {} s", clients.session_timeout().as_secs());
        self.note("session", Verdict::Ok, detail, None);
        let outcome = self.transactions(&*member, &generation);
        member.leave(Duration::from_secs(2));
        outcome?;
        let detail = format!(
            "all that Ichido does under {} is allowed; a deploy checks your own topics",
            self.link.namespace.topic("")
        );
        self.note("acls", Verdict::Ok, detail, None);
        Some(())
    }

    fn clean_up(&mut self) {
        let admin = &self.link.admin;
        let has_passed =
            |check| self.findings.iter().any(|finding| finding.check == check && finding.verdict == Verdict::Ok);
        // It may have been created and then refused.
        let topic = if has_passed("version") { admin.delete_topic(&self.name) } else { Ok(()) };
        let group = if has_passed("session") { self.retry(|| admin.delete_group(&self.name)) } else { Ok(()) };
        if let Err(error) = topic.and(group).or_else(|error| if has_passed("topic-ids") { Err(error) } else { Ok(()) })
        {
            let remedy = format!(
                "Delete the topic and the group {} yourself, and allow this user to delete both kinds",
                self.name
            );
            self.note("clean-up", Verdict::Failed, error, Some(&remedy));
        }
    }

    fn registry(&mut self, registry: Option<&dyn Registry>) {
        match registry.map(probe_registry) {
            None => self.note("registry", Verdict::Skipped, "no --schema-registry was given", None),
            Some(Ok(())) => self.note("registry", Verdict::Ok, "it answers, and accepts the credentials", None),
            Some(Err(error)) => {
                let remedy = "Check --schema-registry, with its path, and its credentials and certificates";
                self.note("registry", Verdict::Failed, error, Some(remedy));
            }
        }
    }
}

/// A working registry says that it has no such schema.
pub fn probe_registry(registry: &dyn Registry) -> Result<(), SchemaError> {
    match registry.subjects().definition(SchemaId::Number(i32::MAX as u32), None) {
        Ok(_) | Err(SchemaError::Refused(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

pub fn examine(link: &Link, clients: &Clients, registry: Option<&dyn Registry>) -> Vec<Finding> {
    let name = link.namespace.topic(&format!("_doctor.{}", new_id()));
    let mut doctor = Doctor { link, name, deadline: Instant::now() + PATIENCE, findings: Vec::new() };
    doctor.examine(clients);
    doctor.clean_up();
    for check in KAFKA_CHECKS {
        if doctor.findings.iter().all(|finding| finding.check != check) {
            doctor.note(check, Verdict::Skipped, "an earlier check failed", None);
        }
    }
    doctor.registry(registry);
    doctor.findings
}
