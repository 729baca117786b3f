//! What the workloads share.

use serde_json::Value;

use crate::broker::BROKER;
use crate::guests::Module;
use crate::hosts::Hosts;
use crate::kafka::TopicConfig;
use crate::model::{Guard, OwnedRecord, Partition, Record, Spec};
use crate::{control, faults, runtime};

pub enum Finding {
    /// No waiting can make it right.
    Anomaly(String),
    Unfinished(String),
}

pub trait Workload {
    fn modules(&self) -> &'static [Module];
    fn create_topics(&self);
    fn produce(&self);
    /// One action of an operator's.
    fn operate(&self, hosts: &Hosts);
    /// After the faults: undoes what the operator has left paused or broken.
    fn mend(&self, hosts: &Hosts);
    /// It sees the committed logs, and nothing of the hosts.
    fn check(&self) -> Result<(), Finding>;
}

pub fn create_topic(name: &str, partitions: i32, policy: &str) {
    let config = TopicConfig([("cleanup.policy".into(), policy.into())].into());
    BROKER.with_borrow_mut(|broker| broker.create_topic(name, partitions, config));
}

pub fn spec(json: Value) -> Spec {
    serde_json::from_value(json).expect("it is a spec")
}

pub fn append(at: &Partition, key: &str, value: &str) {
    let record = OwnedRecord::new(&at.topic, at.number, &Record::keyed(key.as_bytes(), Some(value.as_bytes())));
    BROKER.with_borrow_mut(|broker| broker.produce(None, at, record)).expect("the topic exists");
}

/// As a producer that uses transactions now and then, and aborts some.
pub fn send(at: &Partition, values: &[String]) {
    if fastrand::u8(..4) > 0 {
        return values.iter().for_each(|value| append(at, "", value));
    }
    let epoch = BROKER.with_borrow_mut(|broker| broker.fence(&runtime::new_id()));
    for value in values {
        let record = OwnedRecord::new(&at.topic, at.number, &Record::keyed(b"", Some(value.as_bytes())));
        BROKER.with_borrow_mut(|broker| broker.produce(Some(&epoch), at, record)).expect("the topic exists");
    }
    let commits = fastrand::u8(..3) > 0;
    runtime::after(faults::some_time(1, 8000), move || {
        BROKER.with_borrow_mut(|broker| {
            if commits { broker.commit(&epoch).expect("it is in time") } else { drop(broker.fence(&epoch.0)) }
        })
    });
}

/// Counts a request that was carried out among the faults: each disturbs the workers as much.
pub fn order<T: 'static>(
    hosts: &Hosts,
    name: &str,
    what: &'static str,
    make: impl Fn(&crate::engine::Engine, &control::Request) -> control::Result<T> + Clone + 'static,
) -> bool {
    let is_done = hosts.change(name, what, make);
    if is_done {
        faults::count(what);
    }
    is_done
}

/// Deploys the running spec with a change.
pub fn revise(hosts: &Hosts, name: &str, what: &'static str, change: impl Fn(&mut Spec) + Clone + 'static) -> bool {
    order(hosts, name, what, move |engine, request| {
        let transform = control::read_transform(engine, &request.name)?;
        let (mut spec, revision) = (transform.spec().clone(), transform.revision());
        change(&mut spec);
        let accepts = Box::new(move |found| found == Some(revision));
        control::deploy(
            engine,
            &control::Request { name: request.name.clone(), write: request.write.clone(), accepts },
            &spec,
        )
    })
}

pub fn set_paused(hosts: &Hosts, name: &str, paused: bool) -> bool {
    let what = if paused { "an operator pauses" } else { "an operator resumes" };
    order(hosts, name, what, move |engine, request| control::set_paused(engine, request, paused))
}

/// A change that must make no difference to the outputs. A guest with `skew` set gives wrong ones.
pub fn disturb(hosts: &Hosts, name: &str) {
    let (nonce, workers, is_wrong) = (runtime::new_id(), fastrand::u32(1..=2), fastrand::bool());
    match fastrand::u8(..4) {
        0 => {
            set_paused(hosts, name, true);
            runtime::sleep(faults::some_time(10, 5000));
            set_paused(hosts, name, false)
        }
        1 => revise(hosts, name, "an operator changes the workers", move |spec| spec.workers = workers),
        2 => revise(hosts, name, "an operator swaps the guest", move |spec| {
            drop(spec.config.insert("nonce".into(), nonce.clone()))
        }),
        _ => revise(hosts, name, "an operator starts a rollout", move |spec| {
            spec.config.extend([("nonce".into(), nonce.clone()), ("skew".into(), u8::from(is_wrong).to_string())]);
            spec.guard =
                Some(Guard { records: 5, deadline_seconds: 10, max_difference_rate: Some(0.0), ..Guard::default() });
        }),
    };
}

/// The running spec, if any host can say.
pub fn running(hosts: &Hosts, name: &'static str) -> Option<Option<Spec>> {
    let answer = hosts.ask(move |engine| {
        engine.cluster.catalog.sync()?;
        Ok(engine.cluster.catalog.transform(name).map(|transform| transform.spec().clone()))
    });
    answer?.ok()
}

/// Creates the transform if it does not exist, and resumes it if it is paused. Returns whether it ran already.
pub fn keep_running(hosts: &Hosts, name: &'static str, spec: impl FnOnce() -> Spec) -> bool {
    match running(hosts, name) {
        Some(Some(spec)) if spec.paused => drop(set_paused(hosts, name, false)),
        Some(Some(_)) => return true,
        Some(None) => {
            let spec = spec();
            order(hosts, name, "an operator creates a transform", move |engine, request| {
                let accepts = Box::new(|found: Option<u32>| found.is_none());
                control::deploy(
                    engine,
                    &control::Request { name: name.into(), write: request.write.clone(), accepts },
                    &spec,
                )
            });
        }
        None => {}
    }
    false
}
