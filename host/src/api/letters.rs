//! Browsing and redriving dead letters.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::app::App;
use super::convert::Convert;
use super::extract::{Name, Query, Write, bounded};
use super::problem::Result;
use crate::control::{self, browse, read_transform};
use crate::pipeline::show_all;
use crate::wire;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_dead_letters)).routes(routes!(plan_redrive, redrive))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Limit {
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Redrive {
    topic: String,
    /// By partition of that topic, the offset up to which letters are redriven.
    ends: Vec<i64>,
}

/// List the newest dead letters, newest first
#[utoipa::path(get, path = "/v1/transforms/{name}/dead-letters", params(Limit), responses((status = 200, description = "The letters", body = wire::Letters)))]
async fn list_dead_letters(State(app): State<App>, Name(name): Name, Query(query): Query<Limit>) -> Result<Response> {
    let limit = bounded("limit", query.limit, 50, browse::MAX_RECORDS)?;
    app.scan(move |engine| {
        let transform = read_transform(engine, &name)?;
        let mut letters: Vec<wire::Letter> = control::newest_letters(engine, &transform, limit)?.convert();
        let records = letters.iter_mut().map(|letter| {
            let topic = letter.error.topic.clone().unwrap_or_default();
            let parts = transform.spec().formatted_parts(&topic);
            (&mut letter.record, topic, Some(parts))
        });
        show_all(engine.registry.as_ref(), records);
        Ok(Json(wire::Letters {
            topic: transform.spec().dead_letter_topic.clone(),
            letters,
            to_redrive: engine.letter_counts.refresh(&engine.cluster, &transform)?,
            some_deleted: control::has_deleted_letters(engine, &transform)?,
        }))
    })
    .await
}

/// Find which stages would take the dead letters for late, were they redriven now
#[utoipa::path(get, path = "/v1/transforms/{name}/redrive", responses((status = 200, description = "The stages", body = wire::RedrivePlan)))]
async fn plan_redrive(State(app): State<App>, Name(name): Name) -> Result<Response> {
    app.scan(move |engine| {
        let control::RedrivePlan { letters, late_for } =
            control::plan_redrive(engine, &*read_transform(engine, &name)?)?;
        let reader = |(name, letters, event_time)| wire::LateReader { name, letters, event_time };
        Ok(Json(wire::RedrivePlan { letters, late_for: late_for.into_iter().map(reader).collect() }))
    })
    .await
}

/// Run the dead letters that have not been redriven through the current revision
#[utoipa::path(post, path = "/v1/transforms/{name}/redrive", responses((status = 202, description = "Each partition's owner will apply it", body = Redrive)))]
async fn redrive(State(app): State<App>, Name(name): Name, request: Write) -> Result<Response> {
    app.run(move |engine| {
        let ends = control::redrive(engine, &request.about(name))?;
        let topic = ends.first().map(|(topic, ..)| topic.clone()).unwrap_or_default();
        let reply = Redrive { topic, ends: ends.iter().map(|(.., end)| *end).collect() };
        Ok((StatusCode::ACCEPTED, Json(reply)))
    })
    .await
}
