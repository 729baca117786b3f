//! The console's files, and the OpenAPI document.

use std::borrow::Cow;
use std::path::Path;

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::App;
use super::extract::Segments;
use super::problem::{Problem, Result};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(async || file("index.html", "no-cache")))
        // Their names hold a hash of their contents.
        .route(
            "/assets/{file}",
            get(async |Segments::<String>(name)| file(&format!("assets/{name}"), "max-age=31536000, immutable")),
        )
        .route("/openapi.json", get(async || axum::Json(super::document())))
}

fn contents(path: &str) -> Option<Cow<'static, [u8]>> {
    if cfg!(debug_assertions) && !path.contains("..") {
        return std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/console").join(path))
            .ok()
            .map(Cow::Owned);
    }
    crate::assets::file(&format!("console/{path}")).map(Cow::Borrowed)
}

fn file(path: &str, caching: &'static str) -> Result<Response> {
    let contents = contents(path)
        .ok_or_else(|| Problem::new(404, "not-found", "the console has no such file, or has not been built"))?;
    let media_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    Ok(([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, caching)], contents).into_response())
}
