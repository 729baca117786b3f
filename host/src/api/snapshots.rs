//! Exporting and importing state.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::app::App;
use super::extract::{Name, Query, Segments, Write};
use super::problem::Result;
use crate::control::{read_transform, snapshots};
use crate::engine::Engine;
use crate::model::{Bytes, Transform};
use crate::state::{Change, Clock};
use crate::wire::{Import, Snapshot, SnapshotInput, SnapshotPage, StateChange, StateChangeKind as Kind};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_snapshot))
        .routes(routes!(read_snapshot))
        .routes(routes!(begin_import))
        .routes(routes!(add_to_import, abandon_import))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PageQuery {
    token: String,
    partition: i32,
    from: Option<i64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ImportRequest {
    changes: Vec<StateChange>,
}

fn describe(engine: &Engine, transform: &Transform) -> Result<Snapshot> {
    let cut = snapshots::cut(engine, transform)?;
    let input = |topic: &String| SnapshotInput {
        topic: topic.clone(),
        topic_id: transform.inputs[topic].topic_id.clone(),
        offsets: cut.offsets.iter().filter(|(at, _)| at.topic == *topic).map(|(_, offset)| *offset).collect(),
    };
    let inputs = transform.spec().inputs.iter().map(input).collect();
    Ok(Snapshot { format: 1, transform: transform.name.clone(), token: cut.token, partitions: cut.partitions, inputs })
}

fn to_wire(partition: i32, change: Change) -> StateChange {
    let (kind, key, value, at) = match change {
        Change::Entry(key, value) => (Kind::Entry, key, value, None),
        Change::Timer(Clock::Event, key, at) => (Kind::EventTimeTimer, key, None, at),
        Change::Timer(Clock::Wall, key, at) => (Kind::WallTimeTimer, key, None, at),
        Change::EventTime(value) => (Kind::EventTime, &[][..], value, None),
    };
    StateChange { partition, kind, key: Bytes(key.into()), value: value.map(|value| Bytes(value.into())), at }
}

fn from_wire(change: &StateChange) -> (i32, Change<'_>) {
    let (key, value) = (&change.key.0, change.value.as_ref().map(|value| &*value.0));
    let converted = match change.kind {
        Kind::Entry => Change::Entry(key, value),
        Kind::EventTimeTimer => Change::Timer(Clock::Event, key, change.at),
        Kind::WallTimeTimer => Change::Timer(Clock::Wall, key, change.at),
        Kind::EventTime => Change::EventTime(value),
    };
    (change.partition, converted)
}

/// Begin an export of a paused transform's state
#[utoipa::path(get, path = "/v1/transforms/{name}/snapshot", responses((status = 200, description = "Its offsets", body = Snapshot)))]
async fn get_snapshot(State(app): State<App>, Name(name): Name) -> Result<Response> {
    app.scan(move |engine| describe(engine, &*read_transform(engine, &name)?).map(Json)).await
}

/// Read a page of an export
#[utoipa::path(get, path = "/v1/transforms/{name}/snapshot/changes", params(PageQuery), responses((status = 200, description = "Changes, oldest first", body = SnapshotPage)))]
async fn read_snapshot(State(app): State<App>, Name(name): Name, Query(query): Query<PageQuery>) -> Result<Response> {
    app.scan(move |engine| {
        let (transform, mut changes) = (read_transform(engine, &name)?, Vec::new());
        let place = (&*query.token, query.partition, query.from.unwrap_or(0));
        let next =
            snapshots::read_page(engine, &transform, place, |change| changes.push(to_wire(query.partition, change)))?;
        Ok(Json(SnapshotPage { changes, next }))
    })
    .await
}

/// Begin an import into a paused transform
#[utoipa::path(post, path = "/v1/transforms/{name}/imports", responses((status = 201, description = "An empty import", body = Import)))]
async fn begin_import(State(app): State<App>, Name(name): Name) -> Result<Response> {
    app.scan(move |engine| {
        let transform = read_transform(engine, &name)?;
        let target = describe(engine, &transform)?;
        Ok((StatusCode::CREATED, Json(Import { id: snapshots::begin_import(engine, &transform)?, target })))
    })
    .await
}

/// Add changes to an import, in one transaction
#[utoipa::path(post, path = "/v1/transforms/{name}/imports/{import}", request_body = ImportRequest, responses((status = 204, description = "Committed")))]
async fn add_to_import(
    State(app): State<App>,
    Name(name): Name,
    Segments(path): Segments<(String, String)>,
    request: Write,
) -> Result<Response> {
    app.scan(move |engine| {
        let ImportRequest { changes } = request.json("invalid-request")?;
        let changes: Vec<_> = changes.iter().map(from_wire).collect();
        snapshots::import(engine, &*read_transform(engine, &name)?, &path.1, &request.request, &changes)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

/// Delete an import that has not been put in place
#[utoipa::path(delete, path = "/v1/transforms/{name}/imports/{import}", responses((status = 204, description = "Deleted")))]
async fn abandon_import(
    State(app): State<App>,
    Name(name): Name,
    Segments(path): Segments<(String, String)>,
) -> Result<Response> {
    app.scan(move |engine| {
        snapshots::abandon_import(engine, &*read_transform(engine, &name)?, &path.1)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
