//! Transforms and their revisions.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::deploy::{plan_put, put_command};
use super::extract::{Name, Write};
use super::problem::{Problem, Result};
use super::{App, catch_up, find_transform, read_transform, write};
use crate::catalog::{Applied, Change, Command, Refusal, Revision, Rollout, RolloutState, Spec, Transform};
use crate::cluster::written_topics::Created;
use crate::engine::status::{Board, Status};
use crate::engine::{Engine, rollout};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_transforms))
        .routes(routes!(get_transform, put_transform, delete_transform))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(rollback))
        .routes(routes!(list_revisions))
        .routes(routes!(cancel_rollout))
        .routes(routes!(promote))
        .routes(routes!(rotate_secrets))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Transform)]
pub struct TransformView {
    pub name: String,
    /// New each time a transform of this name is created.
    pub id: String,
    pub revision: u32,
    pub spec: Spec,
    /// The latest guarded rollout, ended or not.
    #[schema(required)]
    pub rollout: Option<Rollout>,
    pub status: Status,
}

#[derive(Serialize, ToSchema)]
struct Transforms {
    transforms: Vec<TransformView>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Revisions)]
pub struct History {
    pub revisions: Vec<Revision>,
    pub rollouts: Vec<Rollout>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rollback {
    revision: u32,
}

fn with_live_tally(engine: &Engine, board: &Board, transform: &Transform, rollout: &Rollout) -> Rollout {
    let mut rollout = rollout.clone();
    if rollout.state == RolloutState::Running {
        rollout.tally = board.trial(transform, &rollout).tally;
    } else if let Err(error) = engine.cluster.link.health().and_then(|()| engine.cluster.examples.fill_in(&mut rollout))
    {
        tracing::debug!("{error}");
    }
    rollout
}

/// With the inputs' ends read afresh, so that a lag of 0 covers what the caller has just produced.
fn views(engine: &Engine, transforms: &[Arc<Transform>]) -> Vec<TransformView> {
    if engine.cluster.link.health().is_ok() {
        engine.monitor.refresh_ends(&engine.cluster.link.admin, transforms);
    }
    let board = engine.status_board();
    let view = |transform: &Arc<Transform>| TransformView {
        name: transform.name.clone(),
        id: transform.id.clone(),
        revision: transform.revision(),
        spec: transform.spec().clone(),
        rollout: transform.rollouts.back().map(|rollout| with_live_tally(engine, &board, transform, rollout)),
        status: board.status(transform),
    };
    transforms.iter().map(view).collect()
}

fn reply(engine: &Engine, name: &str, status: StatusCode) -> Result<Response> {
    let view = views(engine, &[find_transform(engine, name)?]).swap_remove(0);
    Ok((status, [(header::ETAG, format!("\"{}\"", view.revision))], Json(view)).into_response())
}

/// Applies a command to a transform that must exist and meet the request's preconditions.
pub fn command(
    engine: &Engine,
    name: &str,
    request: &Write,
    mut plan: impl FnMut(&Transform, &mut Created) -> Result<Option<Command>>,
) -> Result<Applied> {
    write(engine, &request.request, |created| {
        let transform = find_transform(engine, name)?;
        request.check_preconditions(Some(transform.revision()))?;
        plan(&transform, created)
    })
}

async fn revise(
    app: App,
    name: String,
    request: Write,
    change: Change,
    spec: impl Fn(&Transform) -> Result<Spec> + Send + 'static,
) -> Result<Response> {
    app.run(move |engine| {
        command(engine, &name, &request, |transform, created| {
            let put = plan_put(engine, &name, Some(transform), spec(transform)?, change, created)?;
            Ok(put_command(put, Some(transform), request.request.repeatable))
        })?;
        reply(engine, &name, StatusCode::OK)
    })
    .await
}

/// List the transforms
#[utoipa::path(get, path = "/v1/transforms", responses((status = 200, description = "The transforms", body = Transforms)))]
async fn list_transforms(State(app): State<App>) -> Result<Response> {
    app.run(|engine| {
        catch_up(engine);
        Ok(Json(Transforms { transforms: views(engine, &engine.cluster.catalog.transforms()) }))
    })
    .await
}

/// Describe a transform, with its status
#[utoipa::path(get, path = "/v1/transforms/{name}", responses((status = 200, description = "The transform", body = TransformView)))]
async fn get_transform(State(app): State<App>, Name(name): Name) -> Result<Response> {
    app.run(move |engine| {
        catch_up(engine);
        reply(engine, &name, StatusCode::OK)
    })
    .await
}

/// Create or update a transform
#[utoipa::path(put, path = "/v1/transforms/{name}", request_body = Spec, responses(
    (status = 201, description = "Created", body = TransformView),
    (status = 200, description = "Updated, or unchanged", body = TransformView),
    (status = 202, description = "A guarded rollout has started", body = TransformView),
))]
async fn put_transform(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    let spec: Spec = request.json("invalid-spec")?;
    spec.validate()?;
    app.run(move |engine| {
        let applied = write(engine, &request.request, |created| {
            let existing = engine.cluster.catalog.transform(&name);
            let existing = existing.as_deref();
            request.check_preconditions(existing.map(Transform::revision))?;
            let change = if existing.is_some() { Change::Update } else { Change::Create };
            Ok(put_command(
                plan_put(engine, &name, existing, spec.clone(), change, created)?,
                existing,
                request.request.repeatable,
            ))
        })?;
        let status = match applied {
            Applied::Created => StatusCode::CREATED,
            Applied::RolloutStarted => StatusCode::ACCEPTED,
            _ => StatusCode::OK,
        };
        reply(engine, &name, status)
    })
    .await
}

/// Delete a transform, with its offsets and state
#[utoipa::path(delete, path = "/v1/transforms/{name}", responses((status = 204, description = "Deleted")))]
async fn delete_transform(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    app.run(move |engine| {
        command(engine, &name, &request, |transform, _| {
            Ok(Some(Command::Delete { name: name.clone(), base: transform.base() }))
        })?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

/// Pause a transform
#[utoipa::path(post, path = "/v1/transforms/{name}/pause", responses((status = 200, description = "The transform", body = TransformView)))]
async fn pause(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    revise(app, name, request, Change::Pause, |transform| Ok(Spec { paused: true, ..transform.spec().clone() })).await
}

/// Resume a transform
#[utoipa::path(post, path = "/v1/transforms/{name}/resume", responses((status = 200, description = "The transform", body = TransformView)))]
async fn resume(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    revise(app, name, request, Change::Resume, |transform| Ok(Spec { paused: false, ..transform.spec().clone() })).await
}

/// Restore an earlier revision's spec
#[utoipa::path(post, path = "/v1/transforms/{name}/rollback", request_body = Rollback, responses((status = 200, description = "The transform", body = TransformView)))]
async fn rollback(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    let Rollback { revision } = request.json("invalid-request")?;
    revise(app, name, request, Change::Rollback, move |transform| {
        let found = transform.revisions.iter().find(|kept| kept.revision == revision);
        found
            .map(|found| found.spec.clone())
            .ok_or_else(|| Problem::invalid("revision", format!("the history has no revision {revision}")))
    })
    .await
}

/// List a transform's revisions and rollouts, newest first
#[utoipa::path(get, path = "/v1/transforms/{name}/revisions", responses((status = 200, description = "The history", body = History)))]
async fn list_revisions(State(app): State<App>, Name(name): Name) -> Result<Response> {
    app.run(move |engine| {
        let (transform, board) = (read_transform(engine, &name)?, engine.status_board());
        let revisions = transform.revisions.iter().rev().map(|revision| (**revision).clone()).collect();
        let rollouts = transform
            .rollouts
            .iter()
            .rev()
            .map(|rollout| with_live_tally(engine, &board, &transform, rollout))
            .collect();
        Ok(Json(History { revisions, rollouts }))
    })
    .await
}

/// Cancel a guarded rollout
#[utoipa::path(delete, path = "/v1/transforms/{name}/rollout", responses((status = 200, description = "The transform", body = TransformView)))]
async fn cancel_rollout(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    end_rollout(app, name, request, RolloutState::Cancelled, "cancelled").await
}

/// Promote the candidate of a guarded rollout
#[utoipa::path(post, path = "/v1/transforms/{name}/promote", responses((status = 200, description = "The transform", body = TransformView)))]
async fn promote(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    end_rollout(app, name, request, RolloutState::Promoted, "promoted").await
}

async fn end_rollout(
    app: App,
    name: String,
    request: Write,
    state: RolloutState,
    done: &'static str,
) -> Result<Response> {
    app.run(move |engine| {
        command(engine, &name, &request, |transform, created| {
            let open = transform.open_rollout().ok_or(Refusal::NoRollout)?;
            let tally = with_live_tally(engine, &engine.status_board(), transform, open).tally;
            let verdict = (state, format!("{done} by {}", request.request.author));
            Ok(Some(rollout::end(engine, transform, open, verdict, tally, created)?))
        })?;
        reply(engine, &name, StatusCode::OK)
    })
    .await
}

/// Make the answering host's values of the secrets those that every host must have
#[utoipa::path(post, path = "/v1/transforms/{name}/rotate-secrets", responses((status = 200, description = "The transform", body = TransformView)))]
async fn rotate_secrets(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    app.run(move |engine| {
        command(engine, &name, &request, |transform, _| {
            let digests =
                engine.guests.secret_digests(transform).map_err(|problem| Problem::invalid("secrets", problem))?;
            if digests.is_empty() {
                return Err(Problem::invalid("secrets", "the transform has none"));
            }
            Ok(Some(Command::RotateSecrets { name: name.clone(), base: transform.base(), digests }))
        })?;
        reply(engine, &name, StatusCode::OK)
    })
    .await
}
