//! Follows one transform in the catalog, and keeps its workers supplied with a plan.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Mutex;

use super::meters::Meters;
use super::worker::Worker;
use super::{Engine, Guest, secrets};
use crate::catalog::{Command, Refusal, Rollout, Spec, Transform};
use crate::cluster::{Problem, ProblemCode, Request, TransformReport, Trial, WriteError};
use crate::sandbox::{Level, LogSink};
use crate::threads;

/// One consistent view of a transform, with its guest compiled. Workers change plans only
/// between transactions.
#[derive(Clone)]
pub struct Plan {
    pub transform: Arc<Transform>,
    pub guest: Result<Arc<Guest>, Problem>,
    pub candidate: Option<(Arc<Rollout>, Arc<Guest>)>,
}

pub struct Keeper {
    pub name: String,
    pub id: String,
    pub meters: Meters,
    /// Rate-limited, for whatever a guest or its records can cause.
    pub log: LogSink,
    pub trial: Mutex<Option<Trial>>,
    plan: Mutex<Option<Arc<Plan>>>,
    workers: Mutex<Vec<Arc<Worker>>>,
    finished: AtomicBool,
}

impl Keeper {
    pub fn start(engine: &Arc<Engine>, transform: &Transform) -> std::io::Result<Arc<Self>> {
        let keeper = Arc::new(Self {
            name: transform.name.clone(),
            id: transform.id.clone(),
            meters: Meters::default(),
            log: engine.cluster.logs.sink(&transform.id),
            trial: Mutex::default(),
            plan: Mutex::default(),
            workers: Mutex::default(),
            finished: AtomicBool::new(false),
        });
        let (running, engine) = (keeper.clone(), engine.clone());
        threads::spawn("keeper", move || running.run(&engine))?;
        Ok(keeper)
    }

    fn run(self: &Arc<Self>, engine: &Arc<Engine>) {
        let catalog = &engine.cluster.catalog;
        let mut seen = -1;
        loop {
            seen = catalog.wait_for_change(seen, Duration::from_secs(1));
            let Some(transform) =
                catalog.transform(&self.name).filter(|transform| transform.id == self.id && engine.may_run())
            else {
                break;
            };
            self.update_plan(engine, &transform);
            if self.plan().is_some() {
                self.staff(engine, transform.spec().workers as usize);
            }
            self.update_candidate(engine, &transform);
        }
        self.stop_workers();
        while !self.workers_have_finished() {
            std::thread::sleep(Duration::from_millis(20));
        }
        self.finished.store(true, SeqCst);
    }

    pub fn plan(&self) -> Option<Arc<Plan>> {
        self.plan.lock().clone()
    }

    fn issue(&self, plan: Plan) {
        *self.plan.lock() = Some(Arc::new(plan));
        self.workers.lock().iter().for_each(|worker| worker.bell.ring());
    }

    /// `None` if the catalog has moved on from `transform`, which must be read again.
    fn load(
        &self,
        engine: &Engine,
        transform: &Transform,
        spec: &Spec,
        log: LogSink,
    ) -> Result<Option<Guest>, Problem> {
        let guest = engine.guests.load(&self.name, &self.id, spec, log, self.meters.usage.clone())?;
        secrets::check(&guest.secret_digests, &transform.secret_digests)?;
        if guest.secret_digests.keys().all(|place| transform.secret_digests.contains_key(place)) {
            return Ok(Some(guest));
        }
        let (name, base, digests) = (self.name.clone(), transform.base(), guest.secret_digests.clone());
        match engine.cluster.catalog.write(&Request::internal(), Command::PinSecrets { name, base, digests }) {
            // The last host to be upgraded pins them.
            Err(WriteError::Refused(Refusal::HostTooOld { .. })) => Ok(Some(guest)),
            Err(WriteError::Kafka(error)) => Err(error.into()),
            _ => Ok(None),
        }
    }

    fn update_plan(&self, engine: &Engine, transform: &Arc<Transform>) {
        let before = self.plan();
        if before.as_ref().is_some_and(|plan| Arc::ptr_eq(&plan.transform, transform) && plan.guest.is_ok()) {
            return;
        }
        let reusable = before.as_ref().filter(|plan| plan.transform.spec().differs_only_in_pausing(transform.spec()));
        let reusable = reusable.and_then(|plan| plan.guest.clone().ok());
        let guest =
            match reusable.filter(|guest| secrets::check(&guest.secret_digests, &transform.secret_digests).is_ok()) {
                Some(guest) => Ok(guest),
                None => match self.load(engine, transform, transform.spec(), self.log.clone()).transpose() {
                    Some(loaded) => loaded.map(Arc::new),
                    None => return,
                },
            };
        let running = transform.running_rollout().map(|rollout| rollout.id);
        let candidate =
            before.and_then(|plan| plan.candidate.clone()).filter(|(rollout, _)| Some(rollout.id) == running);
        self.issue(Plan { transform: transform.clone(), guest, candidate });
    }

    fn update_candidate(&self, engine: &Engine, transform: &Transform) {
        let (Some(rollout), Some(plan)) = (transform.running_rollout(), self.plan()) else {
            *self.trial.lock() = None;
            return;
        };
        if plan.candidate.is_some() {
            return;
        }
        let log = self.log.clone();
        let log = Arc::new(move |level: Level, message| log(level, format!("[candidate] {message}")));
        let Some(loaded) = self.load(engine, transform, &rollout.spec, log).transpose() else {
            return;
        };
        // A module that cannot be fetched now may be later; a missing secret is the release's fault.
        let cannot_start = loaded
            .as_ref()
            .err()
            .filter(|problem| matches!(problem.code, ProblemCode::SecretMissing | ProblemCode::SecretMismatch))
            .map(ToString::to_string);
        *self.trial.lock() = Some(Trial { rollout: rollout.id, cannot_start, ..Trial::default() });
        if let Ok(guest) = loaded {
            self.issue(Plan { candidate: Some((rollout.clone(), Arc::new(guest))), ..(*plan).clone() });
        }
    }

    fn staff(self: &Arc<Self>, engine: &Arc<Engine>, wanted: usize) {
        let mut workers = self.workers.lock();
        workers.retain(|worker| !worker.has_finished());
        workers.iter().filter(|worker| worker.index >= wanted).for_each(|worker| worker.stop());
        // An index is used again only once its last holder has gone, or the two would fence each other.
        for index in 0..wanted {
            if workers.iter().all(|worker| worker.index != index) && engine.may_run() {
                match Worker::start(engine, self, index) {
                    Ok(worker) => workers.push(worker),
                    Err(error) => {
                        tracing::error!(transform = self.name, "cannot start a worker: {error}")
                    }
                }
            }
        }
    }

    pub fn stop_workers(&self) {
        self.workers.lock().iter().for_each(|worker| worker.stop());
    }

    pub fn workers_have_finished(&self) -> bool {
        self.workers.lock().iter().all(|worker| worker.has_finished())
    }

    pub fn has_finished(&self) -> bool {
        self.finished.load(SeqCst)
    }

    pub fn report(&self) -> TransformReport {
        let (rates, latency_ms) = self.meters.recent();
        let mut report = TransformReport {
            counts: self.meters.counts(),
            rates,
            latency_ms,
            trial: self.trial.lock().clone(),
            ..TransformReport::default()
        };
        for worker in self.workers.lock().iter() {
            let status = worker.status.lock();
            report.transactional_ids.push(worker.transactional_id.clone());
            report.partitions.extend_from_slice(&status.partitions);
            if let Some(problem) = status.problem.as_ref().filter(|problem| !report.problems.contains(problem)) {
                report.problems.push(problem.clone());
            }
        }
        report
    }
}
