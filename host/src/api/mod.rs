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
mod topics;
mod transforms;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use utoipa_axum::router::OpenApiRouter;

pub use access::Tokens;
pub use letters::Letters;
pub use modules::MAX_MODULE_BYTES;
pub use openapi::document;
pub use server::{Tls, serve};
pub use transforms::{History, TransformView};

use crate::catalog::{Applied, Command, Refusal, Transform};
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
}

impl App {
    /// Runs blocking work. The permit goes with it, since the work outlives a client that hangs up.
    async fn run_with<T: Send + 'static>(
        &self,
        permit: OwnedSemaphorePermit,
        work: impl FnOnce(&Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.engine.clone();
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            require_catalog(&engine)?;
            work(&engine)
        });
        task.await.unwrap_or_else(|_| Err(Problem::new(500, "internal", "the request failed; the host's log says why")))
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Engine) -> Result<T> + Send + 'static) -> Result<T> {
        self.run_with(self.requests.enter().await?, work).await
    }

    async fn scan<T: Send + 'static>(&self, work: impl FnOnce(&Engine) -> Result<T> + Send + 'static) -> Result<T> {
        self.run_with(self.scans.enter().await?, |engine| require_kafka(engine).and_then(|()| work(engine))).await
    }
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
fn write(engine: &Engine, request: &Request, mut plan: impl FnMut() -> Result<Option<Command>>) -> Result<Applied> {
    const TRIES: usize = 20;
    let catalog = &engine.cluster.catalog;
    let receipt = || catalog.read().receipt(&request.id, &request.fingerprint).map(|outcome| Ok(outcome?));
    require_kafka(engine)?;
    catalog.sync()?;
    for _ in 0..TRIES {
        if let Some(outcome) = receipt() {
            return outcome;
        }
        let command = match plan() {
            Ok(Some(command)) => command,
            Ok(None) => return Ok(Applied::Done),
            Err(problem) => return receipt().unwrap_or(Err(problem)),
        };
        let changelog = command.new_changelog().cloned();
        let outcome = catalog.write(request, command);
        // Only once the outcome is known: a write that timed out may yet be applied.
        if let Some(changelog) = changelog.filter(|_| !matches!(outcome, Err(WriteError::Kafka(_))))
            && catalog.transforms().iter().all(|transform| transform.changelog.as_ref() != Some(&changelog))
        {
            let _ = engine.cluster.link.admin.delete_topic(&changelog.name);
        }
        if !matches!(outcome, Err(WriteError::Refused(Refusal::Changed))) {
            return Ok(outcome?);
        }
    }
    Err(Refusal::Changed.into())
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
