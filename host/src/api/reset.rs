//! Checks a reset against the catalog and Kafka, and turns it into a command.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::deploy::{common_partitions, missing_topic, resolve_start};
use super::extract::{Name, Write};
use super::problem::{Problem, Result};
use super::transforms::command;
use crate::catalog::{Applied, Command, InputStart, Start, Transform};
use crate::clock;
use crate::cluster::written_topics::{Created, plan_changelog};
use crate::engine::{Checkpoint, Engine, Resume};
use crate::kafka::{Admin, Committed, Partition, Position, TopicInfo};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(reset_offsets))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Place {
    topic: String,
    partition: i32,
    offset: i64,
}

#[derive(Serialize, ToSchema)]
struct Places {
    offsets: Vec<Place>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
enum StateChoice {
    Keep,
    Clear,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Reset {
    /// `earliest`, `latest` or an RFC 3339 time.
    to: Option<String>,
    offsets: Option<Vec<Place>>,
    state: Option<StateChoice>,
}

fn explicit_starts(
    admin: &Admin,
    transform: &Transform,
    found: &BTreeMap<String, TopicInfo>,
    places: &[Place],
    whole: bool,
) -> Result<BTreeMap<String, InputStart>> {
    let mut starts = BTreeMap::new();
    for Place { topic, partition, offset } in places {
        let at = Partition::new(topic, *partition);
        let info = found.get(topic).filter(|info| (0..info.partitions).contains(partition));
        let info =
            info.ok_or_else(|| Problem::invalid("offsets", format!("{at} is not one of the transform's inputs")))?;
        let (earliest, end) = (admin.offset(&at, Position::Earliest)?, admin.offset(&at, Position::TrueEnd)?);
        if !(earliest..=end).contains(offset) {
            return Err(Problem::invalid(
                "offsets",
                format!("{at} holds offsets from {earliest} to {end}, not {offset}"),
            ));
        }
        let start = starts.entry(topic.clone()).or_insert(InputStart {
            topic_id: info.id.clone(),
            offsets: BTreeMap::new(),
            onward_from: BTreeMap::new(),
        });
        if start.offsets.insert(*partition, *offset).is_some() {
            return Err(Problem::invalid("offsets", format!("{at} is listed twice")));
        }
    }
    for (topic, info) in found {
        let listed = starts.get(topic).map_or(0, |start| start.offsets.len());
        let recreated = listed > 0 && transform.inputs.get(topic).is_some_and(|input| input.topic_id != info.id);
        if (whole || recreated) && listed < info.partitions as usize {
            return Err(Problem::invalid(
                "offsets",
                format!(
                    "clearing state, or resetting a re-created topic, needs an offset for every partition of {topic}"
                ),
            ));
        }
    }
    Ok(starts)
}

/// A host that has yet to see the pause may still commit past a target. Where no replay was asked
/// for, going back to it would double those records.
fn note_onward_moves(
    transform: &Transform,
    topic: &str,
    start: &mut InputStart,
    committed: &BTreeMap<Partition, Committed>,
) {
    // Offsets in an earlier topic of this name mean nothing.
    let Some(input) = transform.inputs.get(topic).filter(|input| input.topic_id == start.topic_id) else {
        return;
    };
    for (&partition, &target) in &start.offsets {
        let found = committed.get(&Partition::new(topic, partition));
        if let Resume::Committed(offset, checkpoint) | Resume::Origin(Some((offset, checkpoint))) =
            Checkpoint::resume(found, input.origin(partition), u32::MAX)
            && checkpoint.origin >= input.sequence
            && offset <= target
        {
            start.onward_from.insert(partition, checkpoint.origin);
        }
    }
}

fn plan_reset(engine: &Engine, transform: &Transform, reset: &Reset, created: &mut Created) -> Result<Command> {
    let (link, spec) = (&engine.cluster.link, transform.spec());
    if !spec.paused {
        return Err(Problem::new(409, "not-paused", "pause the transform before resetting its offsets"));
    }
    if spec.state && reset.state.is_none() {
        return Err(Problem::invalid("state", "a transform with state needs \"keep\" or \"clear\""));
    }
    let clear = spec.state && reset.state == Some(StateChoice::Clear);
    let found = link.admin.describe(&spec.inputs)?;
    if let Some(input) = spec.inputs.iter().find(|input| !found.contains_key(*input)) {
        return Err(missing_topic("inputs", input));
    }
    let committed = match reset.to.as_deref() {
        // That asks for every record, even if none has been processed yet.
        Some("earliest") => None,
        // Before the targets are resolved, so that `latest` is never behind these.
        _ => Some(engine.committed(transform, &Partition::of_topics(&found))?),
    };
    let mut inputs: BTreeMap<_, _> = match (&reset.to, &reset.offsets) {
        (Some(to), None) if matches!(&**to, "earliest" | "latest") || clock::parse_rfc3339(to).is_some() => {
            let start = |(topic, info): (&String, _)| {
                Ok((topic.clone(), resolve_start(link, topic, info, &Start::At(to.clone()))?))
            };
            found.iter().map(start).collect::<Result<_>>()?
        }
        (Some(_), None) => {
            return Err(Problem::invalid("to", "must be \"earliest\", \"latest\" or an RFC 3339 time with an offset"));
        }
        (None, Some(places)) if !places.is_empty() => explicit_starts(&link.admin, transform, &found, places, clear)?,
        _ => {
            return Err(Problem::invalid("to", "give either \"to\" or some \"offsets\""));
        }
    };
    if let Some(committed) = committed {
        inputs.iter_mut().for_each(|(topic, start)| note_onward_moves(transform, topic, start, &committed));
    }
    // A new changelog clears the state in one step, however large it is.
    let changelog = match clear {
        true => {
            let name = link.namespace.new_changelog(&transform.name, &transform.id);
            Some(created.create(link, &plan_changelog(link, spec, &name, common_partitions(spec, &found)?)?)?)
        }
        false => None,
    };
    Ok(Command::Reset {
        name: transform.name.clone(),
        base: transform.base(),
        last_origin: transform.last_origin(),
        inputs,
        changelog,
    })
}

/// Reset the offsets of a paused transform
#[utoipa::path(patch, path = "/v1/transforms/{name}/offsets", request_body = Reset, responses(
    (status = 202, description = "The offsets that each partition's owner will commit", body = Places),
))]
async fn reset_offsets(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    let reset: Reset = request.json("invalid-request")?;
    app.run(move |engine| {
        let offsets = match command(engine, &name, &request, |transform, created| {
            plan_reset(engine, transform, &reset, created).map(Some)
        })? {
            Applied::Offsets(offsets) => {
                offsets.iter().cloned().map(|(topic, partition, offset)| Place { topic, partition, offset }).collect()
            }
            _ => Vec::new(),
        };
        Ok((StatusCode::ACCEPTED, Json(Places { offsets })))
    })
    .await
}
