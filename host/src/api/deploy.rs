//! Checks a spec against the catalog and Kafka, and turns it into a command.

use std::collections::BTreeMap;

use super::problem::{Problem, Result};
use crate::catalog::{Base, Change, Command, InputStart, Invalid, Put, Spec, Start, TopicRef, Transform};
use crate::cluster::Link;
use crate::engine::Engine;
use crate::kafka::{self, Admin, NewTopic, Partition, Position, TopicInfo};
use crate::{clock, text};

/// Room for the headers that a dead letter adds to a record of the greatest size.
const LETTER_HEADROOM: usize = 64 * 1024;

type Found = BTreeMap<String, TopicInfo>;

fn invalid(field: &'static str, reason: impl Into<String>) -> Problem {
    Invalid { field, reason: reason.into() }.into()
}

pub fn missing_topic(field: &str, topic: &str) -> Problem {
    let remedy =
        if matches!(field, "outputs" | "dead_letter_topic") { "; create it, or set create_topics" } else { "" };
    Problem::in_field(422, "missing-topic", field, format!("the topic {topic} does not exist{remedy}"))
}

/// So that a change of config never upgrades by accident, an update keeps the running version.
pub fn pin_version(engine: &Engine, spec: &mut Spec, existing: Option<&Transform>) -> Result<()> {
    let catalog = engine.cluster.catalog.read();
    let newest = catalog.modules.get(&spec.module).and_then(|module| module.versions.keys().next_back().copied());
    let newest = newest.ok_or_else(|| {
        Problem::in_field(422, "unknown-module", "module", format!("the module {} has not been uploaded", spec.module))
    })?;
    let running = existing
        .map(Transform::spec)
        .filter(|running| running.module == spec.module)
        .and_then(|running| running.version);
    let version = *spec.version.get_or_insert(running.unwrap_or(newest));
    catalog.version(&spec.module, version).map(drop).ok_or_else(|| {
        Problem::in_field(
            422,
            "unknown-module",
            "version",
            format!("the module {} has no version {version}", spec.module),
        )
    })
}

fn check_change(existing: Option<&Transform>, spec: &Spec) -> Result<()> {
    let Some(running) = existing.map(Transform::spec) else {
        return spec
            .guard
            .map_or(Ok(()), |_| Err(invalid("guard", "a guarded rollout needs a running revision to compare with")));
    };
    let immutable = |field, reason| Err(Problem::in_field(409, "immutable-field", field, reason));
    if running.state != spec.state {
        return immutable(
            "state",
            "cannot change once a transform exists; deploy under another name, with \"start\": {\"group\": …}",
        );
    }
    if running.inputs != spec.inputs && spec.state {
        return immutable("inputs", "cannot change in a transform with state, which is divided by their partitions");
    }
    if running.inputs != spec.inputs && spec.guard.is_some() {
        return Err(invalid("guard", "a guarded rollout cannot change the inputs, since it runs on the current ones"));
    }
    Ok(())
}

/// The partition count that the inputs of a stateful transform share.
pub fn common_partitions(spec: &Spec, found: &Found) -> Result<i32> {
    let count = found[&spec.inputs[0]].partitions;
    match spec.inputs.iter().find(|input| found[*input].partitions != count) {
        Some(odd) => Err(invalid(
            "inputs",
            format!(
                "with state, the inputs need equal partition counts, but {} has {count} and {odd} has {}",
                spec.inputs[0], found[odd].partitions
            ),
        )),
        None => Ok(count),
    }
}

fn find_topics(admin: &Admin, spec: &Spec) -> Result<Found> {
    let fields = [
        ("inputs", &spec.inputs[..], false),
        ("tables", &spec.tables, false),
        ("outputs", &spec.outputs, true),
        ("dead_letter_topic", spec.dead_letter_topic.as_slice(), true),
    ];
    let needed = fields.iter().filter(|(_, _, creatable)| !(*creatable && spec.create_topics));
    let needed = needed.flat_map(|(field, topics, _)| topics.iter().map(move |topic| (field, topic)));
    let absent = |found: &Found| needed.clone().find(|(_, topic)| !found.contains_key(*topic));
    let names: Vec<_> = spec.inputs.iter().chain(&spec.tables).chain(spec.written_topics()).collect();
    let found = admin.describe_patiently(&names, |found| absent(found).is_none())?;
    absent(&found).map_or(Ok(found), |(field, topic)| Err(missing_topic(field, topic)))
}

/// Every topic is checked before any is created, so a refused spec leaves none behind.
fn check_topics(admin: &Admin, spec: &Spec) -> Result<Found> {
    let found = find_topics(admin, spec)?;
    for table in &spec.tables {
        if !admin.config(table)?.compacted() {
            return Err(invalid("tables", format!("{table} is not compacted, so its keys would expire")));
        }
    }
    if let Some(topic) = spec.dead_letter_topic.as_ref().filter(|topic| found.contains_key(*topic))
        && admin.config(topic)?.compacted()
    {
        return Err(invalid(
            "dead_letter_topic",
            format!("{topic} is compacted, so it would drop letters that share a key"),
        ));
    }
    Ok(found)
}

fn create_written_topics(link: &Link, spec: &Spec, found: &mut Found) -> Result<()> {
    let partitions = found[&spec.inputs[0]].partitions;
    for name in spec.written_topics() {
        if found.contains_key(name) {
            continue;
        }
        let largest_input = spec.inputs.iter().try_fold(0, |largest, input| {
            link.admin.config(input).map(|config| config.max_message_bytes().max(largest))
        })?;
        let (output_limit, letter_limit) = (
            largest_input.max(1_048_588).to_string(),
            (largest_input + LETTER_HEADROOM).min(i32::MAX as usize).to_string(),
        );
        let config: &[_] = match spec.dead_letter_topic.as_ref() == Some(name) {
            true => &[
                ("cleanup.policy", "delete"),
                ("retention.ms", "-1"),
                ("retention.bytes", "-1"),
                ("max.message.bytes", &*letter_limit),
            ],
            false => &[("max.message.bytes", &*output_limit)],
        };
        let (topic, _) =
            link.create_topic(&NewTopic { name, partitions, replicas: link.replication_factor, config })?;
        found.insert(topic.name, TopicInfo { id: topic.id, partitions: topic.partitions });
    }
    Ok(())
}

/// Turns a start into offsets now, so that every host and every later retry agrees on them.
pub fn resolve_start(link: &Link, topic: &str, info: &TopicInfo, start: &Start) -> Result<InputStart> {
    let partitions: Vec<_> = Partition::all(topic, info.partitions).collect();
    link.await_leaders(topic)?;
    let admin = &link.admin;
    let offsets = match start {
        Start::At(at) if at == "earliest" => admin.offsets(&partitions, Position::Earliest)?,
        Start::At(at) => {
            // A partition with nothing that late starts at its end.
            let mut offsets = admin.offsets(&partitions, Position::StableEnd)?;
            if let Some(time) = clock::parse_rfc3339(at) {
                offsets.extend(admin.offsets(&partitions, Position::Time(time))?);
            }
            offsets
        }
        Start::Group { group } => {
            let committed = kafka::group_offsets(&link.settings, group, &partitions)?;
            if committed.is_empty() {
                return Err(invalid("start", format!("the group {group} has no offsets for {topic}")));
            }
            // A partition that the group never committed, it never processed.
            let mut offsets = admin.offsets(&partitions, Position::Earliest)?;
            offsets.extend(committed.into_iter().map(|(partition, committed)| (partition, committed.offset)));
            offsets
        }
    };
    Ok(InputStart {
        topic_id: info.id.clone(),
        offsets: offsets.into_iter().map(|(partition, offset)| (partition.number, offset)).collect(),
        onward_from: BTreeMap::new(),
    })
}

/// `spec` is valid on its own, and `existing` is the transform of that name.
pub fn plan_put(
    engine: &Engine,
    name: &str,
    existing: Option<&Transform>,
    mut spec: Spec,
    change: Change,
) -> Result<Put> {
    let link = &engine.cluster.link;
    pin_version(engine, &mut spec, existing)?;
    check_change(existing, &spec)?;
    engine.cluster.catalog.read().admit(name, change, &spec)?;
    let base = existing.map_or_else(|| Base { id: text::new_id(), revision: 0 }, Transform::base);
    let mut put =
        Put { name: name.to_owned(), base, change, spec, starts: BTreeMap::new(), changelog: None, letter_topic: None };
    // Pausing must work whatever has become of the topics.
    if matches!(change, Change::Pause | Change::Resume) {
        return Ok(put);
    }

    let spec = &put.spec;
    let mut found = check_topics(&link.admin, spec)?;
    let state_partitions = (spec.state && existing.is_none()).then(|| common_partitions(spec, &found)).transpose()?;
    for input in
        spec.inputs.iter().filter(|input| existing.is_none_or(|existing| !existing.inputs.contains_key(*input)))
    {
        put.starts.insert(input.clone(), resolve_start(link, input, &found[input], &spec.start)?);
    }
    create_written_topics(link, spec, &mut found)?;
    put.letter_topic = spec.dead_letter_topic.as_ref().map(|name| TopicRef {
        name: name.clone(),
        id: found[name].id.clone(),
        partitions: found[name].partitions,
    });
    if let Some(partitions) = state_partitions {
        put.changelog = Some(link.create_changelog(&link.namespace.new_changelog(name, &put.base.id), partitions)?);
    }
    Ok(put)
}

/// `None` when it would change nothing, and no retry needs a receipt.
pub fn put_command(put: Put, existing: Option<&Transform>, repeatable: bool) -> Option<Command> {
    (repeatable || existing.is_none_or(|existing| *existing.spec() != put.spec)).then(|| Command::Put(Box::new(put)))
}
