//! Runs a candidate and the current revision on the same records, with no side effects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::deploy::{missing_topic, pin_version};
use super::extract::{Name, Write, bounded};
use super::problem::{Problem, Result};
use super::{App, browse, catch_up, require_kafka};
use crate::catalog::{Refusal, Spec};
use crate::cluster::written_topics::InputSettings;
use crate::engine::{Engine, output_topic};
use crate::kafka::Partition;
use crate::pipeline::{Offline, Outcome, OutputTopic, RunError};
use crate::record::OwnedRecord;
use crate::sandbox::{Failure, Level};

const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const MAX_LOG_LINES: usize = 200;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(preview))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PreviewRequest {
    spec: Option<Spec>,
    version: Option<u32>,
    last: Option<u32>,
    records: Option<Vec<OwnedRecord>>,
}

#[derive(Serialize, ToSchema)]
struct PreviewLog {
    level: Level,
    message: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = PreviewSide)]
struct Side {
    module: String,
    version: u32,
    failures: usize,
    logs: Vec<PreviewLog>,
}

#[derive(Serialize, ToSchema)]
struct PreviewResult {
    input: OwnedRecord,
    candidate: Outcome,
    #[schema(required)]
    current: Option<Outcome>,
    differs: bool,
}

#[derive(Serialize, ToSchema)]
struct Preview {
    candidate: Side,
    #[schema(required)]
    current: Option<Side>,
    differences: usize,
    results: Vec<PreviewResult>,
}

enum Unfinished {
    CannotStart(Failure),
    Other(Problem),
}

impl<E: Into<Problem>> From<E> for Unfinished {
    fn from(error: E) -> Self {
        Self::Other(error.into())
    }
}

impl From<RunError> for Unfinished {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Start(failure) => Self::CannotStart(failure),
            RunError::State(error) => Self::Other(Problem::new(503, "state-unavailable", error)),
            RunError::Host(_) => Self::Other(Problem::new(503, "host-resources", error)),
        }
    }
}

fn cannot_start(problem: crate::cluster::Problem) -> Unfinished {
    Unfinished::CannotStart(Failure::new(crate::sandbox::FailureKind::Error, problem.message))
}

/// Each input's outcome, with the outputs of the timers that fell due after it.
fn run(
    engine: &Engine,
    name: &str,
    spec: &Spec,
    inputs: &[OwnedRecord],
    logs: &Arc<Mutex<Vec<PreviewLog>>>,
) -> Result<Vec<Outcome>, Unfinished> {
    let lines = logs.clone();
    let log = Arc::new(move |level, message| {
        let mut lines = lines.lock();
        if lines.len() < MAX_LOG_LINES {
            lines.push(PreviewLog { level, message });
        }
    });
    let guest = engine.guests.load(name, name, spec, log, Arc::default()).map_err(cannot_start)?;
    let deadline = Instant::now() + TIME_LIMIT;
    while !guest.tables_are_ready().map_err(cannot_start)? {
        if Instant::now() > deadline {
            return Err(
                Problem::new(503, "state-unavailable", "the tables are still loading; try again shortly").into()
            );
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let admin = &engine.cluster.link.admin;
    let found = admin.describe(&spec.outputs)?;
    // Supplied records may stand for an input that does not exist yet.
    let input_retention_ms = InputSettings::read(admin, spec).ok().and_then(|inputs| inputs.retention_ms());
    let topics = spec.outputs.iter().map(|name| {
        found.get(name).map_or_else(|| Ok(OutputTopic::unknown(name)), |info| output_topic(admin, name, info))
    });
    let runner = guest.start(topics.collect::<Result<_, _>>()?, input_retention_ms, None)?;

    let (mut outcomes, mut bytes) = (vec![Outcome::default(); inputs.len()], 0);
    Offline::new(runner, spec.state.then(|| spec.inputs.clone())).run(inputs, |index, timer, mut outcome| {
        bytes += outcome.outputs.iter().map(|output| output.borrow().size_on_wire()).sum::<usize>();
        if Instant::now() > deadline || bytes > MAX_OUTPUT_BYTES {
            let reason = format!(
                "the preview took over {} s or gave over {} MiB, at record {index}; ask for fewer",
                TIME_LIMIT.as_secs(),
                MAX_OUTPUT_BYTES >> 20
            );
            return Err(Unfinished::Other(Problem::invalid("last", reason)));
        }
        outcome.outputs.iter_mut().for_each(|output| guest.environment.secrets.hide_in(output));
        if let (Some(_), Some(failure)) = (timer, &mut outcome.error) {
            failure.message.insert_str(0, "a timer that then fell due failed: ");
        }
        outcomes[index].outputs.append(&mut outcome.outputs);
        outcomes[index].error = outcomes[index].error.take().or(outcome.error);
        Ok(())
    })?;
    Ok(outcomes)
}

fn side(spec: &Spec, outcomes: &[Outcome], logs: &Mutex<Vec<PreviewLog>>) -> Side {
    let failures = outcomes.iter().filter(|outcome| outcome.error.is_some()).count();
    Side {
        module: spec.module.clone(),
        version: spec.version.unwrap_or(0),
        failures,
        logs: std::mem::take(&mut logs.lock()),
    }
}

fn inputs(
    engine: &Engine,
    spec: &Spec,
    last: Option<u32>,
    supplied: Option<Vec<OwnedRecord>>,
) -> Result<Vec<OwnedRecord>> {
    let Some(mut records) = supplied else {
        let (link, count) = (&engine.cluster.link, bounded("last", last, 20, browse::MAX_RECORDS)?);
        let found = link.admin.describe(&spec.inputs)?;
        if let Some(input) = spec.inputs.iter().find(|input| !found.contains_key(*input)) {
            return Err(missing_topic("inputs", input));
        }
        return browse::newest(link, &Partition::of_topics(&found), count, |_| true);
    };
    if last.is_some() || records.len() > browse::MAX_RECORDS as usize {
        return Err(Problem::invalid(
            "records",
            format!("give at most {} records, and then no \"last\"", browse::MAX_RECORDS),
        ));
    }
    records.iter_mut().enumerate().for_each(|(index, record)| record.fill_in(&spec.inputs[0], index as i64));
    Ok(records)
}

/// Run a candidate with no side effects, and compare it with the current revision
#[utoipa::path(post, path = "/v1/transforms/{name}/preview", request_body = PreviewRequest, responses((status = 200, description = "What each would do", body = Preview)))]
async fn preview(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    app.run_with(app.previews.enter().await?, move |engine| {
        let request: PreviewRequest = request.json("invalid-request")?;
        require_kafka(engine)?;
        catch_up(engine);
        let existing = engine.cluster.catalog.transform(&name);
        let running = existing.as_ref().map(|transform| transform.spec());
        let mut spec =
            request.spec.or(running.cloned()).ok_or_else(|| Refusal::NotFound(format!("the transform {name}")))?;
        spec.version = request.version.or(spec.version);
        spec.validate()?;
        pin_version(engine, &mut spec, existing.as_deref())?;
        let inputs = inputs(engine, &spec, request.last, request.records)?;

        let (candidate_logs, current_logs) = Default::default();
        let candidate = run(engine, &name, &spec, &inputs, &candidate_logs).map_err(|unfinished| match unfinished {
            Unfinished::CannotStart(failure) => {
                Problem::new(422, "invalid-module", format!("the candidate cannot start: {}", failure.message))
            }
            Unfinished::Other(problem) => problem,
        })?;
        let current = match running.map(|running| run(engine, &name, running, &inputs, &current_logs)).transpose() {
            Ok(outcomes) => outcomes,
            // A fix is previewed just when the current revision is broken.
            Err(Unfinished::CannotStart(failure)) => {
                Some(vec![Outcome { outputs: Vec::new(), error: Some(failure) }; inputs.len()])
            }
            Err(Unfinished::Other(problem)) => return Err(problem),
        };
        let sides = (
            side(&spec, &candidate, &candidate_logs),
            running.zip(current.as_ref()).map(|(spec, outcomes)| side(spec, outcomes, &current_logs)),
        );
        let mut current = current.into_iter().flatten();
        let results = inputs.into_iter().zip(candidate).map(|(input, candidate)| {
            let current = current.next();
            PreviewResult {
                differs: current.as_ref().is_some_and(|current| current.differs_from(&candidate)),
                input,
                candidate,
                current,
            }
        });
        let results: Vec<_> = results.collect();
        Ok(Json(Preview {
            candidate: sides.0,
            current: sides.1,
            differences: results.iter().filter(|result| result.differs).count(),
            results,
        }))
    })
    .await
}
