//! The HTTP API. It changes what runs only by writing to the catalog, and never commits an offset
//! itself: a host that lags might still be processing that partition.

mod access;
mod browse;
mod cluster;
mod console;
mod deploy;
mod extract;
mod inspect;
mod letters;
mod modules;
mod offsets;
mod openapi;
mod preview;
mod problem;
mod reset;
mod server;
mod shape;
mod topics;
mod transforms;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use utoipa_axum::router::OpenApiRouter;

pub use access::Tokens;
pub use letters::Letters;
pub use modules::MAX_MODULE_BYTES;
pub use openapi::document;
pub use server::{Tls, serve};
pub use transforms::{History, TransformView};

use crate::catalog::{Applied, Command, Refusal, Transform};
use crate::cluster::written_topics::Created;
use crate::cluster::{Request, WriteError};
use crate::engine::Engine;
use problem::{Problem, Result};

/// A bound on how many requests of one kind are served at once.
#[derive(Clone)]
struct Gate {
    permits: Arc<Semaphore>,
    patience: Duration,
    what: &'static str,
}

impl Gate {
    fn new(what: &'static str, permits: usize, patience_seconds: u64) -> Self {
        Self { permits: Arc::new(Semaphore::new(permits)), patience: Duration::from_secs(patience_seconds), what }
    }

    async fn enter(&self) -> Result<OwnedSemaphorePermit> {
        let entered = tokio::time::timeout(self.patience, self.permits.clone().acquire_owned()).await;
        entered.ok().and_then(|permit| permit.ok()).ok_or_else(|| {
            Problem::new(429, "busy", format!("too many {} are in progress; try again shortly", self.what))
        })
    }
}

#[derive(Clone)]
pub struct App {
    engine: Arc<Engine>,
    tokens: Arc<Tokens>,
    requests: Gate,
    /// Each holds a whole module in memory.
    transfers: Gate,
    previews: Gate,
    /// Each has Kafka clients of its own.
    scans: Gate,
    /// Each holds up to 8 MiB of JSON, and what is made of it.
    large_bodies: Gate,
}

impl App {
    /// Runs blocking work. The permit goes with it, since the work outlives a client that hangs up.
    /// It then goes with the reply until that is sent, which bounds what slow readers can hold.
    async fn run_with<T: IntoResponse>(
        &self,
        permit: OwnedSemaphorePermit,
        work: impl FnOnce(&Engine) -> Result<T> + Send + 'static,
    ) -> Result<Response> {
        let engine = self.engine.clone();
        let task = tokio::task::spawn_blocking(move || {
            require_catalog(&engine)?;
            Ok(holding(permit, work(&engine)?.into_response()))
        });
        task.await.unwrap_or_else(|_| Err(Problem::new(500, "internal", "the request failed; the host's log says why")))
    }

    async fn run<T: IntoResponse>(&self, work: impl FnOnce(&Engine) -> Result<T> + Send + 'static) -> Result<Response> {
        self.run_with(self.requests.enter().await?, work).await
    }

    async fn scan<T: IntoResponse>(
        &self,
        work: impl FnOnce(&Engine) -> Result<T> + Send + 'static,
    ) -> Result<Response> {
        self.run_with(self.scans.enter().await?, |engine| require_kafka(engine).and_then(|()| work(engine))).await
    }
}

/// The server drops a body as soon as it has queued its bytes, so it is they that hold the permit.
fn holding(permit: OwnedSemaphorePermit, mut response: Response) -> Response {
    struct Held(Bytes, #[allow(dead_code, reason = "it is there to be dropped")] Arc<OwnedSemaphorePermit>);
    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    let Some(length) = response.body().size_hint().exact().filter(|&length| length > extract::SMALL_BYTES as u64)
    else {
        return response;
    };
    response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    let permit = Arc::new(permit);
    let hold = move |data| Bytes::from_owner(Held(data, permit.clone()));
    response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&hold))))
}

fn require_catalog(engine: &Engine) -> Result<()> {
    let cluster = &engine.cluster;
    match cluster.catalog.unreadable() {
        Some(reason) => Err(Problem::new(503, "newer-format", reason)),
        None if cluster.catalog.is_loaded() => Ok(()),
        None => Ok(cluster.link.health()?),
    }
}

fn require_kafka(engine: &Engine) -> Result<()> {
    Ok(engine.cluster.link.health()?)
}

/// Lets a read see what other hosts have just written. During an outage it sees the last known state.
fn catch_up(engine: &Engine) {
    if engine.cluster.link.health().is_ok() {
        let _ = engine.cluster.catalog.sync();
    }
}

fn find_transform(engine: &Engine, name: &str) -> Result<Arc<Transform>> {
    engine.cluster.catalog.transform(name).ok_or_else(|| Refusal::NotFound(format!("the transform {name}")).into())
}

fn read_transform(engine: &Engine, name: &str) -> Result<Arc<Transform>> {
    catch_up(engine);
    find_transform(engine, name)
}

/// Applies the command that `plan` makes from the catalog as it stands, planning again if another
/// write gets in first. A retry of an applied request gets its first outcome, and plans nothing.
/// `None` is a write that would change nothing.
fn write(
    engine: &Engine,
    request: &Request,
    mut plan: impl FnMut(&mut Created) -> Result<Option<Command>>,
) -> Result<Applied> {
    const TRIES: usize = 20;
    let catalog = &engine.cluster.catalog;
    let receipt = || catalog.read().receipt(&request.id, &request.fingerprint).map(|outcome| Ok(outcome?));
    require_kafka(engine)?;
    catalog.sync()?;
    let (mut created, mut tries) = (Created::default(), 1);
    let outcome = loop {
        if let Some(outcome) = receipt() {
            break outcome;
        }
        let command = match plan(&mut created) {
            Ok(Some(command)) => command,
            Ok(None) => break Ok(Applied::Done),
            Err(problem) => break receipt().unwrap_or(Err(problem)),
        };
        match catalog.write(request, command) {
            // It may yet be applied, so its topics must stay.
            Err(WriteError::Kafka(error)) => return Err(error.into()),
            Err(WriteError::Refused(Refusal::Changed)) if tries < TRIES => tries += 1,
            outcome => break outcome.map_err(Problem::from),
        }
    };
    created.discard_unused(&engine.cluster);
    outcome
}

fn routes() -> OpenApiRouter<App> {
    [
        modules::routes,
        transforms::routes,
        offsets::routes,
        reset::routes,
        letters::routes,
        preview::routes,
        inspect::routes,
        topics::routes,
        cluster::routes,
    ]
    .into_iter()
    .fold(OpenApiRouter::new(), |all, routes| all.merge(routes()))
}

pub fn router(engine: Arc<Engine>, tokens: Tokens) -> Router {
    let app = App {
        engine,
        tokens: Arc::new(tokens),
        requests: Gate::new("requests", 64, 20),
        transfers: Gate::new("module uploads and downloads", 4, 60),
        large_bodies: Gate::new("requests with large bodies", 8, 20),
        previews: Gate::new("previews", 4, 0),
        scans: Gate::new("reads and writes of topics", 16, 20),
    };
    routes()
        .split_for_parts()
        .0
        .merge(console::routes())
        .fallback(async || Problem::new(404, "not-found", "there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(405, "method-not-allowed", "the route does not take that method")
        })
        .layer(axum::middleware::from_fn_with_state(app.clone(), access::check))
        .with_state(app)
}
