//! `ichido deploy`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::arguments::{self, TimeArgs};
use super::client::{Client, Connection, has_status, items, parse};
use super::project::{self, Project};
use super::{input, inspect, modules, output};
use crate::wire::{ProblemCode, Revisions, RolloutState, Transform, TransformState};

const START_PATIENCE: Duration = Duration::from_secs(120);
/// A problem of the revision before may still be on show for this long.
const PROBLEM_PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The Wasm file [default: build the project in this folder]
    file: Option<PathBuf>,
    /// The transform's name [default: the file's, or the project's]
    #[arg(long, value_parser = arguments::name)]
    name: Option<String>,
    /// The module's name [default: the running one's, or the transform's]
    #[arg(long, value_parser = arguments::name)]
    module: Option<String>,
    /// Deploy this stored version, with no upload
    #[arg(long, conflicts_with_all = ["file", "watch"])]
    version: Option<u32>,
    /// A JSON spec to start from, in place of the running one
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// A topic to read
    #[arg(long = "input", value_name = "TOPIC")]
    inputs: Vec<String>,
    /// A topic to write; the first is the default
    #[arg(long = "output", value_name = "TOPIC")]
    outputs: Vec<String>,
    /// A config value
    #[arg(long, value_name = "NAME=VALUE", value_parser = arguments::name_value)]
    set: Vec<(String, String)>,
    /// A config value that each host resolves itself
    #[arg(long = "secret", value_name = "NAME=env:VAR|file:FILE")]
    secrets: Vec<String>,
    /// What becomes of a record that fails
    #[arg(long, value_parser = ["halt", "dead-letter", "skip"])]
    on_error: Option<String>,
    /// Where failed records go
    #[arg(long, value_name = "TOPIC")]
    dead_letter_topic: Option<String>,
    /// earliest, latest, an RFC 3339 time, or group:NAME
    #[arg(long)]
    start: Option<String>,
    /// Give the transform state and timers
    #[arg(long)]
    state: bool,
    /// A compacted topic to look keys up in
    #[arg(long = "table", value_name = "TOPIC")]
    tables: Vec<String>,
    /// Threads on each host
    #[arg(long)]
    workers: Option<u32>,
    /// Create missing outputs and the dead-letter topic
    #[arg(long)]
    create_topics: bool,
    /// Write outputs even if they are so old that their topic will delete them at once
    #[arg(long)]
    allow_expiry: bool,
    /// Add headers that say where each output came from
    #[arg(long)]
    stamp: bool,
    #[command(flatten)]
    time: TimeArgs,
    /// After this long with no record, a source's partition no longer holds event time back [default: 5]
    #[arg(long)]
    idle_seconds: Option<u32>,
    /// While every input is idle, let event time follow the wall clock this far behind
    #[arg(long)]
    quiet_seconds: Option<u32>,
    /// Run it in shadow first, and promote it only if it does well
    #[arg(long)]
    guard: bool,
    /// How many records the shadow must handle [default: 1000]
    #[arg(long, requires = "guard")]
    guard_records: Option<u32>,
    /// How long it has for them [default: 300]
    #[arg(long, requires = "guard")]
    guard_seconds: Option<u32>,
    /// The share of records on which it may newly fail [default: 0]
    #[arg(long, requires = "guard")]
    max_failure_rate: Option<f64>,
    /// The share of records whose outputs may differ [default: any difference waits for `ichido promote`]
    #[arg(long, requires = "guard")]
    max_difference_rate: Option<f64>,
    /// Return once the change is stored
    #[arg(long)]
    no_wait: bool,
    /// Build and deploy the project again whenever a file is saved
    #[arg(long, conflicts_with = "file")]
    watch: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> Result<()> {
    let client = args.connection.open()?;
    if !args.watch {
        return deploy(args, &client);
    }
    Project::load()?;
    let (_watcher, changes) = project::watch()?;
    loop {
        if let Err(error) = deploy(args, &client) {
            output::report(&error);
        }
        eprintln!("Watching for changes");
        changes.recv()?;
        // An editor may save in several steps.
        while changes.recv_timeout(POLL).is_ok() {}
    }
}

fn name_of(file: &Path) -> Result<String> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace(['_', '.', ' '], "-");
    arguments::name(&stem)
        .map_err(anyhow::Error::msg)
        .context("the file's name does not suit a transform; give one with --name")
}

/// The fields that are set.
fn given<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    let set = |value: &Value| !(value.is_null() || *value == json!(false) || *value == json!([]));
    fields.into_iter().filter(|(_, value)| set(value)).map(|(name, value)| (name.to_owned(), value)).collect()
}

fn apply_flags(args: &Args, spec: &mut Map<String, Value>) -> Result<()> {
    let start = args
        .start
        .as_ref()
        .map(|start| start.strip_prefix("group:").map_or(json!(start), |group| json!({"group": group})));
    let guard = given([
        ("records", json!(args.guard_records)),
        ("deadline_seconds", json!(args.guard_seconds)),
        ("max_failure_rate", json!(args.max_failure_rate)),
        ("max_difference_rate", json!(args.max_difference_rate)),
    ]);
    spec.extend(given([
        ("module", json!(args.module)),
        ("version", json!(args.version)),
        ("inputs", json!(args.inputs)),
        ("outputs", json!(args.outputs)),
        ("on_error", json!(args.on_error)),
        ("dead_letter_topic", json!(args.dead_letter_topic)),
        ("start", json!(start)),
        ("state", json!(args.state)),
        ("tables", json!(args.tables)),
        ("workers", json!(args.workers)),
        ("create_topics", json!(args.create_topics)),
        ("allow_expiry", json!(args.allow_expiry)),
        ("stamp", json!(args.stamp)),
    ]));
    let secrets = args.secrets.iter().map(|secret| {
        let parsed = secret.split_once('=').and_then(|(name, source)| {
            Some((name, source.split_once(':').filter(|(kind, _)| matches!(*kind, "env" | "file"))?))
        });
        // It is not repeated, since it may be the secret itself.
        let (name, (kind, place)) =
            parsed.context("--secret takes NAME=env:VARIABLE or NAME=file:FILE, never a value")?;
        Ok((name.to_owned(), json!({kind: place})))
    });
    let config = args.set.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    let mut time = given([("idle_seconds", json!(args.idle_seconds)), ("quiet_seconds", json!(args.quiet_seconds))]);
    time.extend(args.time.given());
    let merged = [("config", config), ("secrets", secrets.collect::<Result<_>>()?)]
        .into_iter()
        .chain((!time.is_empty()).then_some(("time", time)))
        .chain(args.guard.then_some(("guard", guard)));
    for (field, entries) in merged {
        spec.entry(field)
            .or_insert(json!({}))
            .as_object_mut()
            .with_context(|| format!("the spec's {field} is not an object"))?
            .extend(entries);
    }
    Ok(())
}

fn deploy(args: &Args, client: &Client) -> Result<()> {
    // A name with no file and no project changes only the spec.
    let from_project = args.file.is_none() && (args.name.is_none() || Path::new("ichido.toml").exists());
    let project = from_project.then(Project::load).transpose()?;
    let name = match (&args.name, &args.file, &project) {
        (Some(name), ..) => name.clone(),
        (None, _, Some(project)) => project.name.clone(),
        (None, file, None) => name_of(file.as_deref().unwrap_or(Path::new("")))?,
    };
    let running = match client.get(&format!("transforms/{name}")) {
        Err(error) if has_status(&error, 404) => None,
        other => Some(other?),
    };
    let mut spec: Map<String, Value> = match (&args.spec, &project, &running) {
        (Some(path), ..) => serde_json::from_str(&input::read_text(path)?)
            .with_context(|| format!("{} is not a JSON spec", path.display()))?,
        (None, Some(project), _) => project.spec.clone(),
        (None, None, Some(running)) => parse(&running["spec"])?,
        (None, None, None) => Map::new(),
    };
    if args.module.as_ref().is_some_and(|module| spec.get("module") != Some(&json!(module))) {
        spec.remove("version");
    }
    apply_flags(args, &mut spec)?;
    // Deploying code does not undo an operator's pause.
    spec.entry("paused").or_insert(json!(running.as_ref().is_some_and(|running| running["spec"]["paused"] == true)));
    let module = spec
        .entry("module")
        .or_insert(json!(name))
        .as_str()
        .map(arguments::name)
        .context("the spec's module is not a name")?
        .map_err(anyhow::Error::msg)?;
    if let Some(missing) = ["inputs", "outputs"].iter().find(|field| !spec.contains_key(**field)) {
        bail!("the spec has no {missing}; give --{} TOPIC", missing.trim_end_matches('s'));
    }
    let built = project.filter(|_| args.version.is_none()).map(|project| project.build()).transpose()?;
    if let Some(file) = args.file.as_ref().or(built.as_ref()) {
        spec.insert("version".into(), modules::upload(client, &module, file)?["version"].clone());
    }

    if from_project && running.is_none() && spec.get("create_topics") == Some(&json!(true)) {
        create_inputs(client, &spec["inputs"])?;
    }

    // A spec built on the running one must not overwrite a change made meanwhile.
    let revision =
        running.filter(|_| args.spec.is_none() && !from_project).map(|running| format!("\"{}\"", running["revision"]));
    let precondition = revision.as_deref().map(|revision| ("if-match", revision));
    let reply =
        client.send("PUT", &format!("transforms/{name}"), precondition.as_slice(), &serde_json::to_vec(&spec)?)?;
    let mut view: Transform = serde_json::from_slice(reply.body())?;
    let rollout = view.rollout.as_ref().filter(|_| reply.status() == 202).map(|rollout| rollout.id);
    if !args.no_wait {
        if let Some(rollout) = rollout {
            await_verdict(client, &name, rollout)?;
        }
        view = await_start(client, &name)?;
    }
    client.show(&json!(view), |_| match rollout.filter(|_| args.no_wait) {
        Some(_) => output::line(format!("Started a guarded rollout of {name}")),
        None => output::line(inspect::headline(&view)),
    })
}

/// A new project has nothing to read yet. The API never does this: there, a missing input is a typing mistake.
fn create_inputs(client: &Client, inputs: &Value) -> Result<()> {
    let existing = client.get("topics")?;
    for input in inputs.as_array().into_iter().flatten().filter_map(|input| arguments::topic(input.as_str()?).ok()) {
        if !items(&existing, "topics").any(|topic| topic["name"] == input) {
            client.call("PUT", &format!("topics/{input}"), &json!({}))?;
            eprintln!("Created the input topic {input}");
        }
    }
    Ok(())
}

fn await_verdict(client: &Client, name: &str, id: i64) -> Result<()> {
    eprintln!("Running the candidate in shadow");
    loop {
        let history: Revisions = parse(&client.get(&format!("transforms/{name}/revisions"))?)?;
        let rollout = history
            .rollouts
            .iter()
            .find(|rollout| rollout.id == id)
            .context("the rollout is no longer in the history")?;
        match rollout.state {
            RolloutState::Running => std::thread::sleep(3 * POLL),
            RolloutState::Promoted => {
                eprintln!("{}", crate::text::printable(&inspect::describe_rollout(name, rollout)));
                return Ok(());
            }
            _ => {
                client.show(&json!(client.transform(name)?), |_| Ok(()))?;
                bail!("{}", inspect::describe_rollout(name, rollout));
            }
        }
    }
}

fn await_start(client: &Client, name: &str) -> Result<Transform> {
    let began = Instant::now();
    loop {
        let view = client.transform(name)?;
        let status = &view.status;
        let lasting = status.problems.iter().find(|problem| problem.code != ProblemCode::KafkaUnavailable);
        match status.state {
            TransformState::Running | TransformState::Paused | TransformState::Halted => {
                return Ok(view);
            }
            TransformState::Restoring if began.elapsed() > START_PATIENCE => return Ok(view),
            _ if began.elapsed() > PROBLEM_PATIENCE
                && let Some(problem) = lasting =>
            {
                bail!("{name} is deployed, but failing: {}", problem.message)
            }
            _ if began.elapsed() > START_PATIENCE => {
                bail!("{name} is deployed, but has not started; see `ichido status {name}`")
            }
            _ => std::thread::sleep(POLL),
        }
    }
}
