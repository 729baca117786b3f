//! A pipeline drawn at random, whose every stage must equal a batch computation over its committed inputs.

mod batch;
mod guests;
mod plan;
mod promises;
mod rows;
mod snapshot;
mod source;
mod table;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use self::plan::{DEFAULT_IDLE_SECONDS, Flow, Kind, Plan, Stage};
use self::promises::MOST_PARTITIONS;
use self::source::{Source, draw_key};
use self::table::{ROWS, Table};
use super::common::{
    Finding, Workload, configure, create_topic, disturb, keep_running, one_in, partition_count, pick,
    redrive_new_letters,
};
use crate::broker::{BROKER, Broker};
use crate::faults::{self, some_time};
use crate::guests::Module;
use crate::hosts::Hosts;
use crate::model::Partition;
use crate::runtime::{self, now_ms, true_ms};

const LONG_HOLD_MS: i64 = 3 * 3_600_000;
/// After this, no request to create a transform is still on its way, to bring it back once it is deleted.
const SETTLING: Duration = Duration::from_secs(30);

/// The transform that does a stage's work.
struct Deployed {
    name: RefCell<String>,
    running_since: Cell<Option<Duration>>,
}

pub struct Pipeline {
    plan: Plan,
    deployed: Vec<Deployed>,
    sources: Vec<Rc<Source>>,
    table: Option<Table>,
    grows: bool,
    has_outages: bool,
    /// Whatever the stages had by this time must come out.
    mended_at: Cell<Option<i64>>,
}

impl Pipeline {
    pub fn draw(skew_ms: i64) -> Self {
        let plan = Plan::draw(skew_ms);
        let sources: Vec<_> = plan.sources.iter().map(|flow| Rc::new(Source::draw(flow, &plan))).collect();
        let looks_up = plan.stages.iter().any(|stage| matches!(stage.kind, Kind::Map { looks_up: true, .. }));
        let table = looks_up.then(Table::draw);
        tracing::debug!("PLAN clocks wrong by up to {skew_ms} ms, {table:?}");
        sources.iter().for_each(|source| tracing::debug!("PLAN {source:?}"));
        for stage in &plan.stages {
            let spec = serde_json::to_string(&stage.spec()).unwrap_or_default();
            tracing::debug!("PLAN {:?} into {} partitions: {spec}", stage.kind, stage.output.partitions);
        }
        let name = |stage: &Stage| Deployed { name: stage.output.topic.clone().into(), running_since: None.into() };
        let deployed = plan.stages.iter().map(name).collect();
        Self { plan, deployed, sources, table, grows: one_in(3), has_outages: one_in(3), mended_at: None.into() }
    }

    fn flows(&self) -> Vec<&Flow> {
        self.plan.sources.iter().chain(self.plan.stages.iter().map(|stage| &stage.output)).collect()
    }

    /// Deploys in order, since nothing can wait for a writer that does not exist yet. Returns how many stages run.
    fn keep_running(&self, hosts: &Hosts) -> usize {
        if self.table.as_ref().and_then(Table::writer).is_some_and(|spec| !keep_running(hosts, ROWS, || spec)) {
            return 0;
        }
        let runs = |(stage, deployed): &(&Stage, &Deployed)| {
            let name = deployed.name.borrow().clone();
            let runs = runtime::elapsed() >= stage.deployed_from && keep_running(hosts, &name, || stage.spec());
            if runs && deployed.running_since.get().is_none() {
                deployed.running_since.set(Some(runtime::elapsed()));
            }
            runs
        };
        self.plan.stages.iter().zip(&self.deployed).take_while(runs).count()
    }

    fn grow(&self, topic: &str) {
        let reads_by_partition = |stage: &Stage| stage.is_by_partition() && stage.inputs[0].0.topic == topic;
        let partitions = partition_count(topic) + fastrand::i32(1..=2);
        if partitions > MOST_PARTITIONS || self.plan.stages.iter().any(reads_by_partition) {
            return;
        }
        faults::count("a topic grows");
        tracing::debug!("FAULT {topic} has {partitions} partitions");
        BROKER.with_borrow_mut(|broker| broker.grow_topic(topic, partitions));
        if let Some(source) = self.sources.iter().find(|source| source.topic == topic).cloned() {
            runtime::after(some_time(3000, 10_000), move || source.notice_growth(partitions));
        }
    }

    /// Only those in use: an import that was given up leaves one that nothing reads.
    fn check_trimmed(&self, broker: &Broker) -> Result<(), Finding> {
        let read = broker.groups.values().flat_map(|group| group.seats.values()).flat_map(|seat| &seat.topics);
        for (name, topic) in read.filter_map(|name| broker.topics.get_key_value(name)) {
            let mut oldest = topic.logs.iter().filter_map(|log| log.committed_from(0).next());
            if name.ends_with(".routed") && oldest.any(|stored| Some(true_ms(stored.written)) < self.mended_at.get()) {
                return Err(Finding::Unfinished(format!("{name} is not trimmed")));
            }
        }
        Ok(())
    }

    fn check_stage(&self, broker: &Broker, stage: &Stage) -> Result<(), Finding> {
        let (inputs, outputs) = (rows::inputs(broker, stage), rows::outputs(broker, stage));
        let pairs = promises::pairs(&inputs, &outputs);
        let kept = match (stage.kind, &self.table) {
            (Kind::Map { looks_up: true, .. }, Some(table)) => {
                promises::look_ups_are_fresh(&pairs, &table.edits(broker))
            }
            (Kind::Map { .. }, _) => Ok(()),
            _ => promises::nothing_is_late(&pairs),
        };
        let anomaly = |broken| Finding::Anomaly(format!("in {}, {broken}", stage.output.topic));
        kept.map_err(anomaly)?;
        batch::compare(stage, &inputs, &outputs, self.mended_at.get().unwrap_or(i64::MIN))?;
        if matches!(stage.kind, Kind::Count { .. }) {
            promises::keys_keep_order(stage, &pairs).map_err(anomaly)?;
        }
        Ok(())
    }
}

fn lose_leader(topic: &str) {
    let (at, pause) = (Partition::new(topic, fastrand::i32(0..partition_count(topic))), some_time(1000, 15_000));
    faults::count("a partition's leader does not answer the hosts");
    tracing::debug!("FAULT on {at}, for {pause:?}");
    BROKER.with_borrow_mut(|broker| broker.log(&at).expect("it exists").unreachable_until = runtime::elapsed() + pause);
}

impl Workload for Pipeline {
    fn modules(&self) -> &'static [Module] {
        guests::MODULES
    }

    fn create_topics(&self) {
        self.flows().iter().for_each(|flow| create_topic(&flow.topic, flow.partitions, "delete"));
        create_topic("letters", 2, "delete");
        self.table.iter().for_each(Table::create_topics);
        if one_in(2) {
            self.sources.iter().filter(|_| !one_in(4)).for_each(|source| source.write_backlog());
        }
    }

    fn produce(&self) {
        let (key, pause) = (draw_key(), some_time(3000, 25_000));
        match fastrand::u16(..400) {
            0 => self.sources.iter().for_each(|source| source.fall_silent(pause)),
            1 => pick(&self.sources).fall_silent(pause),
            2..4 if self.grows => self.grow(&pick(&self.flows()).topic),
            4..10 if self.has_outages => lose_leader(&pick(&self.flows()).topic),
            _ => {}
        }
        if let Some(table) = &self.table
            && one_in(2)
        {
            table.edit(&key);
            runtime::sleep(Duration::from_micros(10));
        }
        pick(&self.sources).produce(&key);
    }

    fn operate(&self, hosts: &Hosts) {
        let running = self.keep_running(hosts);
        if running == 0 {
            return;
        }
        let index = fastrand::usize(..running);
        let (stage, deployed) = (&self.plan.stages[index], &self.deployed[index]);
        let name = deployed.name.borrow().clone();
        let has_settled = deployed.running_since.get().is_some_and(|since| runtime::elapsed() > since + SETTLING);
        match (fastrand::u8(..10), stage.kind) {
            (0, _) if self.table.as_ref().and_then(Table::writer).is_some() => disturb(hosts, ROWS),
            (1..3, Kind::Window { .. }) => {
                configure(hosts, &name, "an operator changes a grace", "grace", pick(&[0, 1000, 8000]));
            }
            // Only a record has the guest declare the shorter hold that follows.
            (3, Kind::Window { .. }) if self.sources.iter().all(|source| self.plan.needs_pulse(&source.topic)) => {
                configure(hosts, &name, "an operator changes a hold", "slack", pick(&[0, LONG_HOLD_MS]));
            }
            (1..3, _) if stage.has_poison() => {
                configure(hosts, &name, "an operator swaps the guest", "poison", pick(&[0, 1, 1]));
            }
            (3..6, _) if stage.has_poison() => redrive_new_letters(hosts, &name),
            (4, _) if stage.has_state() && has_settled => {
                let heir = format!("{}-{}", stage.output.topic, runtime::new_id());
                snapshot::hand_over(hosts, &name, &heir);
                deployed.name.replace(heir);
                deployed.running_since.set(None);
            }
            _ => disturb(hosts, &name),
        }
    }

    fn mend(&self, hosts: &Hosts) {
        if self.keep_running(hosts) < self.plan.stages.len() {
            return;
        }
        for (stage, deployed) in self.plan.stages.iter().zip(&self.deployed) {
            let name = deployed.name.borrow().clone();
            if matches!(stage.kind, Kind::Window { .. }) {
                configure(hosts, &name, "an operator changes a hold", "slack", 0);
            } else if stage.has_poison() {
                configure(hosts, &name, "an operator swaps the guest", "poison", 0);
                redrive_new_letters(hosts, &name);
            }
        }
        self.mended_at.set(self.mended_at.get().or(Some(now_ms())));
        self.sources.iter().filter(|source| self.plan.needs_pulse(&source.topic)).for_each(|source| source.pulse());
    }

    /// Stamps and other fields count by partition, so one that gets no records holds them up until it is idle.
    /// And a long hold lasts until its timers fire, which waits for the input that is stamped furthest back.
    fn delay(&self) -> Duration {
        let behind_ms = self.plan.stages.iter().map(|stage| stage.output.behind_ms).max().unwrap_or(0);
        let waiting = self.plan.stages.iter().filter(|stage| stage.goes_by_own_records());
        Duration::from_secs(DEFAULT_IDLE_SECONDS as u64) * waiting.count() as u32
            + Duration::from_millis(behind_ms as u64)
    }

    fn check(&self) -> Result<(), Finding> {
        let mut outcome = self.mended_at.get().map(drop).ok_or(Finding::Unfinished("a stage does not run".into()));
        for stage in &self.plan.stages {
            match BROKER.with_borrow(|broker| self.check_stage(broker, stage)) {
                Err(anomaly @ Finding::Anomaly(_)) => return Err(anomaly),
                checked => outcome = outcome.and(checked),
            }
        }
        outcome.and(BROKER.with_borrow(|broker| self.check_trimmed(broker)))
    }
}
