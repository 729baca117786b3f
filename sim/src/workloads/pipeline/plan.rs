//! Draws a pipeline, and says what a user who follows the manual would deploy for it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::model::Spec;
use crate::workloads::common::{one_in, pick, spec};

pub const DEFAULT_OUT_OF_ORDER_SECONDS: i64 = 5;
pub const DEFAULT_IDLE_SECONDS: i64 = 120;
/// The field that a stage may key by.
pub const GROUP: &str = "/group";

/// What is declared of a topic's time.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub field: Option<&'static str>,
    pub out_of_order_seconds: i64,
    pub idle_seconds: i64,
}

/// A topic, as its readers must know it.
#[derive(Clone, Debug)]
pub struct Flow {
    pub topic: String,
    pub partitions: i32,
    /// What a reader declares. `None` where the writer's watermark says it all.
    pub timing: Option<Timing>,
    /// A field that holds each record's time, so that a reader may name it or not.
    mirror: Option<&'static str>,
    /// Each record is written within `out_of_order_seconds` of its time.
    pub is_prompt: bool,
    /// How far guests' stamps have set its time back.
    pub behind_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamp {
    Inherited,
    Earlier(i64),
    WallClock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// It drops the amounts that `drops` divides, unless that is 0.
    Map {
        rekeys: bool,
        drops: i64,
        stamp: Stamp,
        looks_up: bool,
    },
    Window {
        size_ms: i64,
    },
    /// Each record of the first input, with the second's latest that is not after it.
    AsOf,
    /// Numbers each key's records as they come.
    Count {
        has_poison: bool,
    },
    /// Emits each record from a wall-time timer.
    Delay,
}

#[derive(Debug)]
pub struct Stage {
    pub kind: Kind,
    /// With each one's `key_by`.
    pub inputs: Vec<(Flow, &'static str)>,
    pub output: Flow,
    tasks: Option<i32>,
    /// For its own stamps, where those come from the hosts' clocks.
    out_of_order_seconds: Option<i64>,
    quiet_seconds: Option<i64>,
    pub deployed_from: Duration,
}

#[derive(Debug)]
pub struct Plan {
    pub sources: Vec<Flow>,
    /// Each comes after those that it reads. Its name is its output's.
    pub stages: Vec<Stage>,
    /// Every topic has this many partitions, so that transforms can read directly.
    pub common_partitions: Option<i32>,
    /// With it, no record need come to close the last windows.
    pub quiet_seconds: Option<i64>,
    pub skew_ms: i64,
}

impl Flow {
    fn is_source(&self) -> bool {
        self.topic.starts_with("source")
    }

    /// Defaults are left out for a source only. Behind a stage, what is left out is that stage's to say.
    fn declared(&self) -> Option<Value> {
        let (timing, mut json) = (self.timing?, json!({}));
        if let Some(field) = timing.field {
            json["field"] = format!("/{field}").into();
        }
        if !self.is_source() || timing.out_of_order_seconds != DEFAULT_OUT_OF_ORDER_SECONDS {
            json["out_of_order_seconds"] = timing.out_of_order_seconds.into();
        }
        if !self.is_source() || timing.idle_seconds != DEFAULT_IDLE_SECONDS {
            json["idle_seconds"] = timing.idle_seconds.into();
        }
        Some(json)
    }
}

impl Stage {
    pub fn has_state(&self) -> bool {
        !matches!(self.kind, Kind::Map { .. })
    }

    pub fn has_poison(&self) -> bool {
        self.kind == Kind::Count { has_poison: true }
    }

    /// Whether its time needs more than its writers' watermarks: its own stamps, or a field that it reads.
    pub fn goes_by_own_records(&self) -> bool {
        let reads_field = |flow: &Flow| !flow.is_source() && flow.timing.is_some_and(|timing| timing.field.is_some());
        let restamps = matches!(self.kind, Kind::Map { stamp, .. } if stamp != Stamp::Inherited);
        restamps || self.inputs.iter().any(|(flow, _)| reads_field(flow))
    }

    pub fn is_by_partition(&self) -> bool {
        self.inputs[0].1 == "partition"
    }

    pub fn behind_ms(&self) -> i64 {
        self.inputs.iter().map(|(flow, _)| flow.behind_ms).max().unwrap_or(0)
    }

    fn module_and_settings(&self) -> (&'static str, Vec<(&'static str, i64)>) {
        match self.kind {
            Kind::Map { rekeys, drops, stamp, .. } => {
                let stamp = match stamp {
                    Stamp::Inherited => ("earlier", 0),
                    Stamp::Earlier(ms) => ("earlier", ms),
                    Stamp::WallClock => ("wall", 1),
                };
                ("map", vec![("rekeys", rekeys.into()), ("drops", drops), stamp])
            }
            Kind::Window { size_ms } => ("window", vec![("size", size_ms)]),
            Kind::AsOf => ("as-of", vec![]),
            Kind::Count { has_poison } => ("count", vec![("poison", has_poison.into())]),
            Kind::Delay => ("delay", vec![]),
        }
    }

    fn time(&self) -> Value {
        let declared = self.inputs.iter().filter_map(|(flow, _)| Some((flow.topic.clone(), flow.declared()?)));
        let mut declared: serde_json::Map<_, _> = declared.collect();
        // An input's own setting stands, so it too must allow for the hosts' clocks.
        for seconds in declared.values_mut().filter_map(|input| input.get_mut("out_of_order_seconds")) {
            let for_clocks = self.out_of_order_seconds.map(|seconds| seconds - DEFAULT_OUT_OF_ORDER_SECONDS);
            *seconds = seconds.as_i64().max(for_clocks).into();
        }
        let mut time = match (declared.values().next(), self.out_of_order_seconds) {
            (Some(only), None) if self.inputs.len() == 1 => only.clone(),
            (_, None) => json!({"inputs": declared}),
            (_, Some(seconds)) => json!({"inputs": declared, "out_of_order_seconds": seconds}),
        };
        if let Some(seconds) = self.quiet_seconds {
            time["quiet_seconds"] = seconds.into();
        }
        time
    }

    pub fn spec(&self) -> Spec {
        let (module, mut settings) = self.module_and_settings();
        settings.push(("by-partition", self.is_by_partition().into()));
        let mut json = json!({
            "module": module, "outputs": [self.output.topic], "state": self.has_state(), "time": self.time(),
            "inputs": self.inputs.iter().map(|(flow, _)| flow.topic.clone()).collect::<Value>(),
            "config": settings.into_iter().map(|(name, value)| (name, value.to_string())).collect::<Value>(),
        });
        match &self.inputs[..] {
            inputs if inputs.iter().all(|(_, key_by)| *key_by == "key") => {}
            [(_, key_by)] => json["key_by"] = (*key_by).into(),
            inputs => json["key_by"] = inputs.iter().map(|(flow, key_by)| (flow.topic.clone(), *key_by)).collect(),
        }
        if let Some(tasks) = self.tasks {
            json["tasks"] = tasks.into();
        }
        if matches!(self.kind, Kind::Map { looks_up: true, .. }) {
            json["tables"] = json!([super::table::ROWS]);
        }
        if self.has_poison() {
            (json["on_error"], json["dead_letter_topic"]) = ("dead-letter".into(), "letters".into());
        }
        spec(json)
    }
}

impl Plan {
    pub fn draw(skew_ms: i64) -> Self {
        let common_partitions = one_in(2).then(|| fastrand::i32(1..=3));
        let quiet_seconds = one_in(5).then_some(25);
        let mut plan = Self { sources: Vec::new(), stages: Vec::new(), common_partitions, quiet_seconds, skew_ms };
        for _ in 0..fastrand::u8(1..=4) {
            let stage = plan.draw_stage();
            plan.stages.push(stage);
        }
        plan
    }

    /// Whether the last windows close only if this source gets more records. Behind wall-time timers they
    /// do anyway, unless a later stage goes by its own stamps or records.
    pub fn needs_pulse(&self, source: &str) -> bool {
        let needs = |stage: &Stage| {
            let reads_source = stage.inputs.iter().any(|(flow, _)| flow.topic == source);
            reads_source && stage.kind != Kind::Delay || stage.goes_by_own_records()
        };
        self.quiet_seconds.is_none() && self.stages.iter().any(needs)
    }

    fn draw_flow(&self, topic: String) -> Flow {
        let partitions = self.common_partitions.unwrap_or(fastrand::i32(1..=4));
        Flow { topic, partitions, timing: None, mirror: None, is_prompt: false, behind_ms: 0 }
    }

    fn draw_source(&mut self) -> Flow {
        let has_default_idle = self.quiet_seconds.is_none() && one_in(6);
        let timing = Timing {
            field: pick(&[None, None, Some("at"), Some("when")]),
            out_of_order_seconds: pick(&[0, 1, DEFAULT_OUT_OF_ORDER_SECONDS, 8]),
            idle_seconds: if has_default_idle { DEFAULT_IDLE_SECONDS } else { pick(&[4, 7, 12]) },
        };
        let flow = self.draw_flow(format!("source-{}", self.sources.len()));
        self.sources.push(Flow { timing: Some(timing), mirror: timing.field, is_prompt: one_in(2), ..flow });
        self.sources[self.sources.len() - 1].clone()
    }

    /// The first input is mostly the last stage's output, so that chains grow long.
    fn draw_input(&mut self, beside: Option<&Flow>) -> Flow {
        // A redrive's outputs are late for any reader.
        let outputs = self.stages.iter().filter(|stage| !stage.has_poison()).map(|stage| &stage.output);
        let is_free = |flow: &&Flow| beside.is_none_or(|beside| beside.topic != flow.topic);
        let flows: Vec<_> = self.sources.iter().chain(outputs).filter(is_free).cloned().collect();
        let mut flow = match flows.last() {
            Some(last) if beside.is_none() && !one_in(4) => last.clone(),
            Some(_) if one_in(2) => pick(&flows),
            _ => self.draw_source(),
        };
        if flow.timing.is_none() && flow.mirror.is_some() && one_in(4) {
            flow.timing = Some(Timing { field: flow.mirror, out_of_order_seconds: 1, idle_seconds: 4 });
        }
        flow
    }

    fn draw_kind(&self) -> Kind {
        // A watermark that follows stamps stands still without records, whatever `quiet_seconds` says.
        let stamps = self.quiet_seconds.is_none() && one_in(3);
        let stamp = pick(&[Stamp::Earlier(3000), Stamp::Earlier(600_000), Stamp::WallClock]);
        let stamp = if stamps { stamp } else { Stamp::Inherited };
        match fastrand::u8(..13) {
            0..4 => Kind::Map { rekeys: one_in(2), drops: pick(&[0, 0, 0, 3, 3, 1]), stamp, looks_up: one_in(2) },
            4..8 => Kind::Window { size_ms: pick(&[2000, 6000]) },
            8..10 => Kind::AsOf,
            10..12 => Kind::Count { has_poison: one_in(2) },
            _ => Kind::Delay,
        }
    }

    fn draw_stage(&mut self) -> Stage {
        let kind = self.draw_kind();
        let mut inputs = vec![self.draw_input(None)];
        if kind == Kind::AsOf || one_in(3) {
            inputs.push(self.draw_input(Some(&inputs[0])));
        }
        let mut stage = Stage {
            kind,
            inputs: inputs.into_iter().map(|flow| (flow, "key")).collect(),
            output: self.draw_flow(format!("stage-{}", self.stages.len())),
            tasks: None,
            out_of_order_seconds: None,
            quiet_seconds: None,
            deployed_from: Duration::from_secs(if one_in(6) { fastrand::u64(..70) } else { 0 }),
        };
        if stage.has_state() {
            draw_keying(&mut stage);
        }
        self.settle_time(&mut stage);
        stage
    }

    /// What the stage declares of time, and what that leaves to its readers.
    fn settle_time(&self, stage: &mut Stage) {
        stage.output.behind_ms = stage.behind_ms();
        match stage.kind {
            Kind::Window { .. } | Kind::AsOf => stage.output.mirror = Some("at"),
            Kind::Map { stamp: Stamp::Earlier(ms), .. } => stage.output.behind_ms += ms,
            Kind::Map { stamp: Stamp::WallClock, .. } | Kind::Delay => {
                // An input that leaves the setting out would get this one, so it is no less than the default.
                stage.out_of_order_seconds = Some(DEFAULT_OUT_OF_ORDER_SECONDS + 2 * self.skew_ms / 1000);
            }
            Kind::Map { .. } if stage.inputs.len() == 1 => {
                let input = &mut stage.inputs[0].0;
                stage.output.mirror = input.mirror;
                // It declares too little, and its readers say what the source needs.
                if input.is_source() && (input.is_prompt || input.mirror.is_none()) && one_in(2) {
                    let too_little = Timing { field: None, out_of_order_seconds: 0, idle_seconds: 4 };
                    stage.output.timing = input.timing.replace(too_little);
                }
            }
            Kind::Map { .. } | Kind::Count { .. } => {}
        }
        if stage.inputs.iter().any(|(flow, _)| flow.timing.is_some()) {
            stage.quiet_seconds = self.quiet_seconds;
        }
    }
}

fn draw_keying(stage: &mut Stage) {
    if stage.inputs.len() == 1 && one_in(8) {
        stage.inputs[0].1 = "partition";
        return;
    }
    stage.inputs.iter_mut().filter(|_| one_in(5)).for_each(|(_, key_by)| *key_by = GROUP);
    stage.tasks = one_in(4).then(|| fastrand::i32(1..=5));
}
