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
use super::convert::Convert;
use super::extract::{Name, Query, Segments, Write};
use super::problem::Result;
use crate::control::{self, SnapshotItem, read_transform};
use crate::model::{Bytes, Header, OwnedRecord, Record};
use crate::state::{Change, Clock};
use crate::wire::{Import, Snapshot, SnapshotPage, StateChange, StateChangeKind as Kind};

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
    /// The head that the import was begun with.
    snapshot: Option<Snapshot>,
    changes: Vec<StateChange>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct BeginImport {
    /// The head of the snapshot. With it the host checks that the state fits, and places each change.
    snapshot: Option<Snapshot>,
    /// Whether an input that the snapshot has not read is to go on from the spec's `start`.
    uses_start: bool,
}

fn to_wire(partition: i32, item: SnapshotItem) -> StateChange {
    let mut headers = Vec::new();
    let (kind, key, value, at) = match item {
        SnapshotItem::Change(Change::Entry(key, value)) => (Kind::Entry, key, value, None),
        SnapshotItem::Change(Change::Timer(Clock::Event, key, at)) => (Kind::EventTimeTimer, key, None, at),
        SnapshotItem::Change(Change::Timer(Clock::Wall, key, at)) => (Kind::WallTimeTimer, key, None, at),
        SnapshotItem::Change(Change::EventTime(value)) => (Kind::EventTime, &[][..], value, None),
        SnapshotItem::Change(Change::Notes(value)) => (Kind::Notes, &[][..], value, None),
        SnapshotItem::Routed(record) => {
            headers = OwnedRecord::new("", partition, &record).headers;
            (Kind::RoutedRecord, record.key.unwrap_or_default(), record.value, None)
        }
    };
    StateChange { partition, kind, key: Bytes(key.into()), value: value.map(|value| Bytes(value.into())), at, headers }
}

fn from_wire(change: &StateChange) -> (i32, SnapshotItem<'_>) {
    let (key, value) = (&change.key.0, change.value.as_ref().map(|value| &*value.0));
    let item = match change.kind {
        Kind::Entry => SnapshotItem::Change(Change::Entry(key, value)),
        Kind::EventTimeTimer => SnapshotItem::Change(Change::Timer(Clock::Event, key, change.at)),
        Kind::WallTimeTimer => SnapshotItem::Change(Change::Timer(Clock::Wall, key, change.at)),
        Kind::EventTime => SnapshotItem::Change(Change::EventTime(value)),
        Kind::Notes => SnapshotItem::Change(Change::Notes(value)),
        Kind::RoutedRecord => SnapshotItem::Routed(Record {
            headers: change.headers.iter().map(Header::from).collect(),
            ..Record::keyed(key, value)
        }),
    };
    (change.partition, item)
}

/// Begin an export of a paused transform's state
#[utoipa::path(get, path = "/v1/transforms/{name}/snapshot", responses((status = 200, description = "Its offsets", body = Snapshot)))]
async fn get_snapshot(State(app): State<App>, Name(name): Name) -> Result<Response> {
    app.scan(move |engine| {
        let snapshot = control::describe_snapshot(engine, &*read_transform(engine, &name)?)?;
        Ok(Json::<Snapshot>(snapshot.convert()))
    })
    .await
}

/// Read a page of an export
#[utoipa::path(get, path = "/v1/transforms/{name}/snapshot/changes", params(PageQuery), responses((status = 200, description = "Changes, oldest first", body = SnapshotPage)))]
async fn read_snapshot(State(app): State<App>, Name(name): Name, Query(query): Query<PageQuery>) -> Result<Response> {
    app.scan(move |engine| {
        let (transform, mut changes) = (read_transform(engine, &name)?, Vec::new());
        let place = (&*query.token, query.partition, query.from.unwrap_or(0));
        let next =
            control::read_snapshot(engine, &transform, place, |change| changes.push(to_wire(query.partition, change)))?;
        Ok(Json(SnapshotPage { changes, next }))
    })
    .await
}

/// Begin an import into a paused transform
#[utoipa::path(post, path = "/v1/transforms/{name}/imports", request_body = Option<BeginImport>, responses((status = 201, description = "An empty import", body = Import)))]
async fn begin_import(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    app.scan(move |engine| {
        let BeginImport { snapshot, uses_start } = request.json("invalid-request")?;
        let (transform, from) = (read_transform(engine, &name)?, snapshot.convert());
        let begun = control::begin_import(engine, &transform, Option::as_ref(&from), uses_start)?;
        Ok((StatusCode::CREATED, Json::<Import>(begun.convert())))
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
        let ImportRequest { snapshot, changes } = request.json("invalid-request")?;
        let changes: Vec<_> = changes.iter().map(from_wire).collect();
        let (transform, from) = (read_transform(engine, &name)?, snapshot.convert());
        control::import(engine, &transform, (&path.1, Option::as_ref(&from)), &request.request, &changes)?;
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
        control::abandon_import(engine, &*read_transform(engine, &name)?, &path.1)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
