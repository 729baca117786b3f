//! Browsing and redriving dead letters.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::deploy::missing_topic;
use super::extract::{Name, Query, Write, bounded};
use super::problem::{Problem, Result};
use super::transforms::command;
use super::{App, browse, read_transform};
use crate::catalog::{Applied, Command, TopicRef, Transform};
use crate::engine::letter::{self, LetterError};
use crate::engine::{Checkpoint, Engine};
use crate::kafka::{Partition, Position};
use crate::record::OwnedRecord;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_dead_letters)).routes(routes!(redrive))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Limit {
    limit: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Letter {
    pub record: OwnedRecord,
    pub error: LetterError,
    /// Whether a redrive has been asked for it.
    pub redriven: bool,
    pub state: LetterState,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LetterState {
    /// The next redrive takes it.
    New,
    /// A redrive has been asked for it, and has not reached it yet.
    Waiting,
    Done,
    /// It was redriven, and a newer letter stands for its record.
    FailedAgain,
    /// A reset has its record processed again, so no redrive takes it.
    Superseded,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Letters {
    #[schema(required)]
    pub topic: Option<String>,
    pub letters: Vec<Letter>,
}

#[derive(Default, Serialize, ToSchema)]
struct Redrive {
    topic: String,
    /// By partition of that topic, the offset up to which letters are redriven.
    ends: Vec<i64>,
}

fn letter_topic(engine: &Engine, transform: &Transform) -> Result<Option<(TopicRef, Vec<Partition>)>> {
    let Some(name) = &transform.spec().dead_letter_topic else {
        return Ok(None);
    };
    let info = engine
        .cluster
        .link
        .admin
        .describe([name])?
        .remove(name)
        .ok_or_else(|| missing_topic("dead_letter_topic", name))?;
    Ok(Some((
        TopicRef { name: name.clone(), id: info.id, partitions: info.partitions },
        Partition::all(name, info.partitions).collect(),
    )))
}

/// List the newest dead letters, newest first
#[utoipa::path(get, path = "/v1/transforms/{name}/dead-letters", params(Limit), responses((status = 200, description = "The letters", body = Letters)))]
async fn list_dead_letters(State(app): State<App>, Name(name): Name, Query(query): Query<Limit>) -> Result<Response> {
    let limit = bounded("limit", query.limit, 50, browse::MAX_RECORDS)?;
    app.scan(move |engine| {
        let transform = read_transform(engine, &name)?;
        let Some((topic, partitions)) = letter_topic(engine, &transform)? else {
            return Ok(Json(Letters { topic: None, letters: Vec::new() }));
        };
        let found = browse::newest(&engine.cluster.link, &partitions, limit, |record| {
            letter::open(record).is_some_and(|(_, error)| error.transform_id == transform.id)
        })?;
        let replays = engine.cluster.spans.replays(&transform)?;
        let inputs = Partition::of_topics(&engine.cluster.link.admin.describe(&transform.spec().inputs)?);
        let asked = transform.letter_topics.get(&topic.id).filter(|asked| !asked.redrive_ends.is_empty());
        let committed = engine.committed(&transform, if asked.is_some() { &inputs } else { &[] })?;
        let mut newer = BTreeSet::new();
        let letters = found.iter().rev().filter_map(|stored| {
            let (record, error) = letter::open(&stored.borrow())?;
            let redriven =
                error.timer.is_none() && asked.is_some_and(|asked| record.offset < asked.redrive_end(error.partition));
            let input = Partition::new(error.topic.as_deref().unwrap_or_default(), error.partition);
            let reached = committed.get(&input).and_then(Checkpoint::decode);
            let reached = reached.and_then(|checkpoint| checkpoint.redriven.get(&topic.id).copied()).unwrap_or(0);
            let has_newer = !newer.insert((input, error.offset));
            let state = match (redriven, record.offset < reached) {
                _ if error.is_superseded(record.timestamp, &transform, &replays) => LetterState::Superseded,
                (false, _) => LetterState::New,
                (true, false) => LetterState::Waiting,
                (true, true) if has_newer => LetterState::FailedAgain,
                (true, true) => LetterState::Done,
            };
            Some(Letter { record: OwnedRecord::new(&topic.name, stored.partition?, &record), error, redriven, state })
        });
        Ok(Json(Letters { letters: letters.collect(), topic: Some(topic.name) }))
    })
    .await
}

/// Run the dead letters that have not been redriven through the current revision
#[utoipa::path(post, path = "/v1/transforms/{name}/redrive", responses((status = 202, description = "Each partition's owner will apply it", body = Redrive)))]
async fn redrive(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    app.run(move |engine| {
        let applied = command(engine, &name, &request, |transform, _| {
            let (topic, partitions) = letter_topic(engine, transform)?
                .ok_or_else(|| Problem::invalid("dead_letter_topic", "the transform has none"))?;
            // A letter that is committed may lie past the stable end, behind another worker's transaction.
            let ends = engine.cluster.link.admin.offsets(&partitions, Position::TrueEnd)?.into_values().collect();
            Ok(Some(Command::Redrive { name: name.clone(), base: transform.base(), topic, ends }))
        })?;
        let mut reply = Redrive::default();
        if let Applied::Offsets(ends) = applied {
            reply.topic.extend(ends.first().map(|(topic, ..)| &**topic));
            reply.ends.extend(ends.iter().map(|(.., end)| end));
        }
        Ok((StatusCode::ACCEPTED, Json(reply)))
    })
    .await
}
