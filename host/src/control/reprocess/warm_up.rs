//! How far before a time each stage must start, for its results from that time on to be whole.
//!
//! A window of an hour that ends after 12:00 may hold records from 11:00. If it reads the results of a
//! window of a minute, that must be complete from 11:00, and so read from 10:59. What a stage emits
//! before it is complete is dropped.

use crate::control::chain::{Stage, stateful_from};
use crate::control::error::{Code, ControlError, Result};
use crate::control::preview::shapes_of;
use crate::engine::Engine;
use crate::model::{PartitionTime, Shape, time_fields};

#[derive(Clone, Copy, Default)]
pub struct WarmUp {
    pub complete_from: i64,
    pub reads_from: i64,
}

fn refuse<T>(stage: &Stage, reason: &str) -> Result<T> {
    let reason = format!("{} {reason}, so it cannot be replayed from a time. Reprocess from earliest", stage.name());
    Err(ControlError::new(Code::CannotReprocess, reason))
}

/// How far back its state reaches, and how long it may correct a result.
fn memory_ms(engine: &Engine, stage: &Stage, times: &[PartitionTime]) -> Result<(i64, i64)> {
    if !stage.spec.state {
        return Ok((0, 0));
    }
    let shapes = shapes_of(engine, stage.name(), &stage.spec).unwrap_or_default();
    let declared = shapes.iter().try_fold(0, |sum: i64, shape| sum.checked_add(shape.memory_ms()?));
    let mut tasks = times.iter().filter_map(|time| time.timers).map(|timers| timers.memory_ms).peekable();
    if tasks.peek().is_none() {
        return refuse(stage, "has not run lately, to show what state it keeps");
    }
    match tasks.chain([declared]).collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max()) {
        Some(ms) => Ok((ms, shapes.iter().map(|Shape { corrections_ms, .. }| *corrections_ms).max().unwrap_or(0))),
        None => refuse(
            stage,
            "keeps state that any earlier record may count in, such as a running total, a session or a table",
        ),
    }
}

/// Each stage's records must be in the same times as those of the stage before it.
fn check_one_time(stage: &Stage, all: &[Stage], times: &[PartitionTime]) -> Result<()> {
    if times.iter().any(|time| time.restamps || time.emits_on_wall_time) {
        return refuse(stage, "stamps its outputs with times of its own");
    }
    let specs = Vec::from_iter(all.iter().map(|stage| &stage.spec));
    for input in &stage.spec.inputs {
        let Some(field) = stage.spec.time.field_of(input) else { continue };
        let mut writers = specs.iter().filter(|writer| writer.outputs.contains(input));
        if writers.any(|writer| !time_fields(writer, &specs).contains(field)) {
            return refuse(stage, "reads its time from another field than the stage before it does");
        }
    }
    Ok(())
}

/// One for each stage of the chain.
pub fn warm_ups(engine: &Engine, chain: &[Stage], all: &[Stage], time: i64) -> Result<Vec<WarmUp>> {
    let (view, mut warm_ups) = (engine.view(), vec![WarmUp::default(); chain.len()]);
    for (index, stage) in chain.iter().enumerate().rev() {
        let times = Vec::from_iter(view.claims(&stage.transform).values().filter_map(|(_, claim)| Some(claim.time?.1)));
        if !stateful_from(chain, stage.name()).is_empty() {
            check_one_time(stage, all, &times)?;
        }
        let (memory_ms, corrections_ms) = memory_ms(engine, stage, &times)?;
        let readers = chain.iter().zip(&warm_ups).filter(|(reader, _)| stage.feeds(reader));
        let mut complete_from = readers.map(|(_, reader)| reader.reads_from).fold(time, i64::min);
        // What the old run has yet to emit or may yet correct, from its state or from a backlog that is now passed over, this one must.
        if stage.spec.state || chain.iter().any(|writer| writer.feeds(stage)) {
            let emitted = engine.cluster.watermarks.of_outputs(&stage.transform).and_then(|watermark| watermark.time);
            let Some(emitted) = emitted else {
                return refuse(stage, "has no event time yet");
            };
            complete_from = complete_from.min(emitted.saturating_sub(corrections_ms));
        }
        warm_ups[index] = WarmUp { complete_from, reads_from: complete_from.saturating_sub(memory_ms) };
    }
    Ok(warm_ups)
}
