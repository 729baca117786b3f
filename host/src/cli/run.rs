//! `ichido run`: a module with no broker, through the same path as a worker's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::arguments::{self, TimeArgs};
use super::input::{self, Format};
use super::output::{self, RecordWriter, Reported};
use crate::dirs;
use crate::model::{self, Bytes, OwnedRecord, sha256_of};
use crate::pipeline::Compiler;
use crate::pipeline::Outcome;
use crate::pipeline::{Environment, Expiry, Offline, OutputRules, OutputTopic, Program, Runner, Secrets};
use crate::sandbox::WasmCompiler;
use crate::state::{self, InputClock, Slice, Table, Timer};
use crate::text::printable;

const INPUT_TOPIC: &str = "input";
const CACHED_CODE_AGE: Duration = Duration::from_secs(86_400);

#[derive(clap::Args)]
pub struct Args {
    /// The Wasm file
    module: PathBuf,
    /// JSON Lines or a JSON array [default: standard input]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// What each line is, in and out
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// A topic that the module may write to; the first is its default
    #[arg(long = "output", value_name = "TOPIC", default_value = "output")]
    outputs: Vec<String>,
    /// A config value
    #[arg(long, value_name = "NAME=VALUE", value_parser = arguments::name_value)]
    set: Vec<(String, String)>,
    /// Give the module state and timers, in memory
    #[arg(long)]
    state: bool,
    /// A table, from a file of JSON records
    #[arg(long = "table", value_name = "TOPIC=FILE", value_parser = arguments::name_value)]
    tables: Vec<(String, String)>,
    /// At the end of the input, fire the timers that are still set
    #[arg(long, requires = "state")]
    drain_timers: bool,
    #[command(flatten)]
    time: TimeArgs,
    /// The guest's memory limit
    #[arg(long, default_value_t = model::Limits::default().memory_mib, value_parser = clap::value_parser!(u32).range(1..=4096))]
    memory_mib: u32,
    /// The guest's CPU time limit for each record
    #[arg(long, default_value_t = model::Limits::default().record_cpu_ms, value_parser = clap::value_parser!(u32).range(1..))]
    record_cpu_ms: u32,
}

struct FileTable(BTreeMap<Vec<u8>, Option<Slice>>);

impl Table for FileTable {
    fn get(&self, key: &[u8]) -> state::Result<Option<Slice>> {
        Ok(self.0.get(key).cloned().flatten())
    }
}

fn load_table((topic, file): &(String, String)) -> Result<(String, Arc<dyn Table>)> {
    let entries = input::open(Some(Path::new(file)), Format::Records)?.map(|entry| {
        let entry = entry?;
        let key = entry.record.key.with_context(|| format!("{} has no key", entry.place))?;
        Ok((key.0, entry.record.value.map(|value| value.0.into())))
    });
    Ok((
        topic.clone(),
        Arc::new(FileTable(entries.collect::<Result<_>>().with_context(|| format!("in the table {file}"))?)),
    ))
}

fn load_program(path: &Path) -> Result<Arc<dyn Program>> {
    let wasm = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (compiler, sha256) = (WasmCompiler::new(dirs::cache()?.join("compiled"))?, sha256_of(&wasm));
    compiler.cached(&sha256).map(Ok).unwrap_or_else(|| {
        compiler.prune(CACHED_CODE_AGE, &|_| false);
        compiler.compile(&wasm, &sha256).with_context(|| path.display().to_string())
    })
}

pub fn run(args: Args) -> Result<()> {
    let program = load_program(&args.module)?;
    program.notes().iter().for_each(|note| eprintln!("note: {note}"));
    let mut records: Box<dyn Iterator<Item = Result<OwnedRecord>> + Send> =
        Box::new((0..).zip(input::open(args.input.as_deref(), args.format)?).map(|(offset, entry)| {
            let mut record = entry?.record;
            record.fill_in(INPUT_TOPIC, offset);
            Ok(record)
        }));
    // Inputs are merged by time, which takes all of their records.
    let mut whole = Vec::new();
    if args.state && matches!(args.format, Format::Records) {
        whole = records.by_ref().collect::<Result<_>>()?;
    }
    let mut inputs: Vec<String> = Vec::new();
    for topic in
        whole.iter().filter_map(|record| record.topic.as_deref()).chain(whole.is_empty().then_some(INPUT_TOPIC))
    {
        if !inputs.iter().any(|known| known == topic) {
            inputs.push(topic.to_owned());
        }
    }
    let clocks = args.state.then(|| vec![InputClock::Records(None); inputs.len()]);
    let environment = Environment {
        name: args.module.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        inputs,
        outputs: args.outputs.clone(),
        config: args.set.into_iter().collect(),
        secrets: Secrets::default(),
        tables: args.tables.iter().map(load_table).collect::<Result<_>>()?,
        limits: model::Limits { memory_mib: args.memory_mib, record_cpu_ms: args.record_cpu_ms },
        time: serde_json::from_value(args.time.given().collect())?,
        log: Arc::new(|level, message| {
            printable(&message).lines().for_each(|line| eprintln!("[{}] {line}", level.name()))
        }),
        usage: Arc::default(),
    };
    let rules = OutputRules {
        topics: args.outputs.iter().map(|name| OutputTopic::unknown(name)).collect(),
        follow_input: false,
        stamp: None,
        expiry: Expiry::Allowed,
    };
    let mut offline = Offline::new(Runner::start(program, Arc::new(environment), rules)?, clocks);

    let mut printer = Printer { writer: RecordWriter::new(args.format), any_failed: false };
    let mut run_batch = |batch: Vec<OwnedRecord>| {
        offline.run(&batch, |index, timer, outcome| printer.print(timer.map_or(Ok(&batch[index]), Err), outcome))?;
        printer.writer.flush()
    };
    run_batch(whole)?;
    input::batches(records, 2048, run_batch)?;
    offline.finish(|timer, outcome| printer.print(Err(timer), outcome))?;
    if args.drain_timers {
        offline.drain_timers(|timer, outcome| printer.print(Err(timer), outcome))?;
    }
    printer.writer.flush()?;
    if printer.any_failed { Err(Reported.into()) } else { Ok(()) }
}

struct Printer {
    writer: RecordWriter,
    any_failed: bool,
}

impl Printer {
    fn print(&mut self, cause: Result<&OwnedRecord, &Timer>, outcome: Outcome) -> Result<()> {
        if let Some(error) = &outcome.error {
            self.any_failed = true;
            let failure = match cause {
                Ok(input) => json!({"input": input, "error": error}),
                Err(timer) => {
                    json!({"timer": {"clock": timer.clock.name(), "key": Bytes(timer.key.clone()), "at": timer.at}, "error": error})
                }
            };
            eprintln!("{}", output::json(&failure)?);
        }
        outcome.outputs.iter().try_for_each(|output| self.writer.write(output))
    }
}
