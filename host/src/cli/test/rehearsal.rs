//! Runs a fixture's steps through transforms that feed one another, on a clock of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::expected::{Failure, Outcome};
use super::fixture::Step;
use crate::cli::local::LocalTransform;
use crate::model::{OwnedRecord, Spec};
use crate::pipeline::{self, Program, REQUEST_PATIENCE, Registry, merge_key};
use crate::runtime::stop_clock_at;

/// 2026-01-01, for a fixture that names no time.
const DEFAULT_START_MS: i64 = 1_767_225_600_000;

pub struct Stage {
    pub name: String,
    pub spec: Spec,
    pub program: Arc<dyn Program>,
}

struct Running {
    transform: LocalTransform,
    waiting: Vec<OwnedRecord>,
    /// The greatest time among its own source records.
    source_time: Option<i64>,
    /// How far its outputs are complete.
    watermark: Option<i64>,
}

pub struct Rehearsal {
    /// Upstream first.
    stages: Vec<Running>,
    clock_ms: Option<i64>,
    offsets: BTreeMap<(String, i32), i64>,
    outcomes: Vec<Outcome>,
}

impl Rehearsal {
    pub fn start(stages: &[&Stage], registry: Arc<dyn Registry>) -> Result<Self> {
        ensure!(!stages.is_empty(), "there is no project beside this folder of tests, or under it");
        stop_clock_at(DEFAULT_START_MS);
        let is_written = |topic: &String| stages.iter().any(|stage| stage.spec.outputs.contains(topic));
        let start = |Stage { name, spec, program }: &Stage| {
            let transform = LocalTransform::start((name, spec.clone()), program.clone(), registry.clone(), is_written)
                .context(name.clone())?;
            Ok(Running { transform, waiting: Vec::new(), source_time: None, watermark: None })
        };
        let stages = stages.iter().copied().map(start).collect::<Result<_>>()?;
        Ok(Self { stages, clock_ms: None, offsets: BTreeMap::new(), outcomes: Vec::new() })
    }

    fn now_ms(&self) -> i64 {
        self.clock_ms.unwrap_or(DEFAULT_START_MS)
    }

    /// Gives it to every stage that reads its topic. Returns the latest time that any of them finds in it.
    fn deliver(&mut self, mut record: OwnedRecord, is_source: bool) -> Result<Option<i64>> {
        let (topic, now_ms, mut latest) = (record.topic.clone().unwrap_or_default(), self.now_ms(), None);
        let next = self.offsets.entry((topic.clone(), record.partition.unwrap_or(0))).or_default();
        record.fill_in(&topic, *next);
        record.timestamp.get_or_insert(now_ms);
        *next += 1;
        for Running { transform, waiting, source_time, .. } in &mut self.stages {
            if transform.spec.tables.contains(&topic) {
                transform.put_row(&topic, record.clone())?;
            }
            if transform.spec.inputs.contains(&topic) {
                let stored = transform.encode(record.clone())?;
                let time = merge_key(&transform.environment, (&topic, &stored.borrow()), i64::MAX, REQUEST_PATIENCE)?;
                let time = Some(time).filter(|&time| time != i64::MIN && is_source);
                (latest, *source_time) = (latest.max(time), time.max(*source_time));
                waiting.push(stored);
            }
        }
        Ok(latest)
    }

    /// Runs what is waiting, stage by stage. With `idle`, the inputs then fall silent, and event time goes at least that far.
    fn run(&mut self, idle: Option<Option<i64>>) -> Result<()> {
        stop_clock_at(self.now_ms());
        for index in 0..self.stages.len() {
            let (upstream, stage) = self.stages.split_at_mut(index);
            let Running { transform, waiting, source_time, watermark } = &mut stage[0];
            let writers = upstream.iter().filter(|writer| {
                writer.transform.spec.outputs.iter().any(|topic| transform.spec.inputs.contains(topic))
            });
            let written_time = writers.map(|writer| writer.watermark).min().flatten();
            let mut outcomes = Vec::new();
            let mut note = |outcome: pipeline::Outcome| {
                outcomes.push(outcome);
                Result::<()>::Ok(())
            };
            transform.offline.run(&std::mem::take(waiting), |_, _, outcome| note(outcome))?;
            if let Some(at_least) = idle {
                transform.offline.finish(at_least.max(written_time), |_, outcome| note(outcome))?;
                let own_time = source_time.map(|time| time - transform.spec.time.out_of_order_ms());
                *watermark =
                    if transform.spec.state { transform.offline.watermark() } else { own_time.max(written_time) };
            }
            let name = transform.environment.name.clone();
            for pipeline::Outcome { outputs, error } in outcomes {
                // The rest is a backtrace, which changes with every build.
                let error = error.map(|failure| failure.message.lines().next().unwrap_or_default().to_owned());
                self.outcomes
                    .extend(error.map(|error| Outcome::Failure(Failure { transform: Some(name.clone()), error })));
                for output in outputs {
                    self.deliver(output.clone(), false).with_context(|| format!("an output of {name}"))?;
                    self.outcomes.push(Outcome::Record(output.into()));
                }
            }
        }
        Ok(())
    }

    fn take_record(&mut self, mut record: OwnedRecord) -> Result<()> {
        let specs = || self.stages.iter().map(|stage| &stage.transform.spec);
        let topic = record.topic.get_or_insert_with(|| self.stages[0].transform.spec.inputs[0].clone());
        if specs().any(|spec| spec.tables.contains(topic)) {
            // The records before it must not see it.
            self.run(None)?;
        } else if !specs().any(|spec| spec.inputs.contains(topic)) {
            bail!("no transform here reads {topic}");
        }
        // No record is written before its own time.
        let time = self.deliver(record, true)?;
        self.clock_ms = self.clock_ms.max(time);
        Ok(())
    }

    pub fn take(&mut self, step: Step) -> Result<()> {
        let (clock_ms, event_time) = match step {
            Step::Record(record) => return self.take_record(*record),
            Step::Clock(ms) => (ms, None),
            Step::AdvanceMs(ms) => (self.now_ms().saturating_add(ms), None),
            Step::EventTime(ms) => (ms.max(self.clock_ms.unwrap_or(ms)), Some(ms)),
        };
        ensure!(
            Some(clock_ms) >= self.clock_ms,
            "the clock is at {} already, and cannot go back",
            crate::model::format_ms(self.now_ms())
        );
        self.run(None)?;
        self.clock_ms = Some(clock_ms);
        self.run(Some(event_time))
    }

    pub fn finish(mut self) -> Result<Vec<Outcome>> {
        self.run(Some(None))?;
        Ok(self.outcomes)
    }
}
