//! A worker's thread: one session after another, until it is told to stop.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Engine;
use super::keeper::Keeper;
use super::session::{Remains, Session};
use super::suspicion::Suspicion;
use crate::bell::Bell;
use crate::catalog::Refusal;
use crate::cluster::{PartitionReport, Problem, ProblemCode, WriteError};
use crate::kafka::{self, Cause, Producer};
use crate::pipeline::RunError;
use crate::sandbox::Level;
use crate::{state, threads};

const LEAVE_TIMEOUT: Duration = Duration::from_secs(1);

/// Why a session ends. Whatever it had not committed is gone.
#[derive(Debug, thiserror::Error)]
pub enum End {
    #[error("the worker is stopping")]
    Stop,
    /// Nothing is wrong, but the session's clients no longer fit.
    #[error("{0}")]
    Renew(&'static str),
    /// The same, and the partitions must be shared out again.
    #[error("{0}")]
    Rejoin(&'static str),
    #[error(transparent)]
    Kafka(#[from] kafka::Error),
    #[error(transparent)]
    Problem(#[from] Problem),
}

impl From<RunError> for End {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Start(_) => Problem::new(ProblemCode::GuestStartFailed, error).into(),
            RunError::State(error) => error.into(),
            RunError::Host(_) => Problem::new(ProblemCode::HostResources, error).into(),
        }
    }
}

impl From<state::Error> for End {
    fn from(error: state::Error) -> Self {
        Problem::new(ProblemCode::StateUnavailable, error).into()
    }
}

impl From<WriteError> for End {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Kafka(error) => error.into(),
            WriteError::Refused(Refusal::NotFound(_)) => Self::Rejoin("the transform has been deleted"),
            WriteError::Refused(refusal) => Problem::new(ProblemCode::OutputMissing, refusal).into(),
        }
    }
}

#[derive(Default)]
pub struct WorkerStatus {
    pub partitions: Vec<PartitionReport>,
    pub problem: Option<Problem>,
}

pub struct Worker {
    pub index: usize,
    /// The same after a restart, so that initialising it ends the predecessor's transaction.
    pub transactional_id: String,
    pub status: Mutex<WorkerStatus>,
    /// Ends an idle wait: for records, a rebalance, a new plan or a stop.
    pub bell: Arc<Bell>,
    stopping: AtomicBool,
    finished: AtomicBool,
}

/// Where a session runs.
#[derive(Clone, Copy)]
pub struct Post<'a> {
    pub engine: &'a Engine,
    pub keeper: &'a Keeper,
    pub worker: &'a Worker,
}

impl Post<'_> {
    /// For rare events. They go to both logs, and a guest's flood of lines cannot crowd them out.
    pub fn announce(&self, message: String) {
        tracing::warn!(transform = self.keeper.name, worker = self.worker.index, "{message:?}");
        self.engine.cluster.logs.write(&self.keeper.id, Level::Error, message);
    }
}

impl Worker {
    pub fn start(engine: &Arc<Engine>, keeper: &Arc<Keeper>, index: usize) -> std::io::Result<Arc<Self>> {
        let cluster = &engine.cluster;
        let transactional_id =
            cluster.link.namespace.worker_transactional_id(&keeper.name, &keeper.id, &cluster.identity.host, index);
        let worker = Arc::new(Self {
            index,
            transactional_id,
            status: Mutex::default(),
            bell: Arc::default(),
            stopping: AtomicBool::new(false),
            finished: AtomicBool::new(false),
        });
        let (engine, keeper, running) = (engine.clone(), keeper.clone(), worker.clone());
        threads::spawn("worker", move || {
            // After a panic the keeper starts another worker, which recovers as from a crash.
            if catch_unwind(AssertUnwindSafe(|| run(Post { engine: &engine, keeper: &keeper, worker: &running })))
                .is_err()
            {
                std::thread::sleep(Duration::from_secs(1));
            }
            running.finished.store(true, SeqCst);
        })?;
        Ok(worker)
    }

    pub fn stop(&self) {
        self.stopping.store(true, SeqCst);
        self.bell.ring();
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    pub fn has_finished(&self) -> bool {
        self.finished.load(SeqCst)
    }
}

/// Returns whether it has ended.
fn end_transaction(post: Post) -> bool {
    Producer::fence(&post.engine.cluster.link.settings, &post.worker.transactional_id).is_ok()
}

/// Returns whether a transaction is still open.
fn clear_up(post: Post, end: &End, remains: Remains, transaction_was_open: bool) -> bool {
    // A session that got as far as the group had ended any earlier transaction.
    let is_open = remains.abandoned_transaction || transaction_was_open && remains.member.is_none();
    if matches!(end, End::Renew(_) | End::Kafka(_)) {
        return is_open;
    }
    // There may be no next session for a long time, to take this one's place in the group and to
    // end its transaction. The next owner would wait for both.
    let is_open = is_open && !end_transaction(post);
    if let Some(member) = remains.member {
        member.leave(LEAVE_TIMEOUT);
    }
    is_open
}

fn run(post: Post) {
    let Post { keeper, worker, .. } = post;
    // Readers wait behind such a transaction until the id is next initialised, or it times out.
    let mut transaction_is_open = false;
    let mut suspicion = Suspicion::default();
    // Sessions in a row that ended badly soon after they began.
    let mut setbacks = 0u32;
    while !worker.is_stopping()
        && let Some(plan) = keeper.plan()
    {
        let began = Instant::now();
        let (end, remains) = Session::run(post, plan.clone(), &mut suspicion);
        transaction_is_open = clear_up(post, &end, remains, transaction_is_open);
        worker.status.lock().partitions.clear();
        setbacks = if began.elapsed() > Duration::from_secs(30) { 1 } else { setbacks + 1 };
        let problem = match end {
            End::Stop | End::Renew(_) | End::Rejoin(_) => {
                tracing::info!(transform = keeper.name, worker = worker.index, "{end}");
                setbacks = 0;
                continue;
            }
            End::Problem(problem) => Some(problem),
            End::Kafka(error) => {
                tracing::warn!(
                    transform = keeper.name,
                    worker = worker.index,
                    "starting again from the committed offsets: {error}"
                );
                // One hiccup is the normal course of things, and nobody's problem.
                (matches!(error.cause, Cause::Denied | Cause::Unsafe) || setbacks > 2).then(|| error.into())
            }
        };
        let known = std::mem::replace(&mut worker.status.lock().problem, problem.clone());
        if let Some(problem) = problem.as_ref().filter(|problem| known.is_none_or(|known| known.code != problem.code)) {
            post.announce(problem.to_string());
        }
        let resume = Instant::now() + Duration::from_millis(25 << setbacks.min(6));
        let superseded = || plan.guest.is_ok() && keeper.plan().is_some_and(|newer| !Arc::ptr_eq(&newer, &plan));
        while Instant::now() < resume && !worker.is_stopping() && !superseded() {
            worker.bell.wait(resume.saturating_duration_since(Instant::now()));
        }
    }
    if transaction_is_open {
        end_transaction(post);
    }
}
