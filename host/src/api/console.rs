//! The console's files.

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::app::App;
use super::extract::Segments;
use super::problem::{ApiError, Result};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(async || file("index.html", "no-cache")))
        // Their names hold a hash of their contents.
        .route(
            "/assets/{file}",
            get(async |Segments::<String>(name)| file(&format!("assets/{name}"), "max-age=31536000, immutable")),
        )
}

/// A debug build reads them from the checkout, so that neither waits for the other's build.
#[derive(rust_embed::Embed)]
#[folder = "$ICHIDO_CONSOLE_DIR"]
#[allow_missing = true]
struct Console;

fn file(path: &str, caching: &'static str) -> Result<Response> {
    let file = Console::get(path)
        .ok_or_else(|| ApiError::new(404, "not-found", "the console has no such file, or has not been built"))?;
    let media_type = format!("{}; charset=utf-8", file.metadata.mimetype());
    Ok(([(header::CONTENT_TYPE, &*media_type), (header::CACHE_CONTROL, caching)], file.data).into_response())
}
