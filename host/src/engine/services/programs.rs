//! Compiles stored modules in the background, so that nothing else waits for the compiler.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::cluster::Cluster;
use crate::model::{ModuleVersion, Problem, ProblemCode};
use crate::pipeline::{Compiler, InvalidModule, Program};
use crate::runtime::{self, Instant, LongMutex};

/// Each try holds up every other compilation, and may have run the machine out of memory.
const KEEP_OUTCOME: Duration = Duration::from_secs(60);
const FETCH_AGAIN_AFTER: Duration = Duration::from_secs(1);

enum Job {
    Running,
    Ended { outcome: Result<Arc<dyn Program>, Problem>, kept_until: Instant },
}

/// All by SHA-256.
pub struct Programs {
    pub compiler: Box<dyn Compiler>,
    cluster: Arc<Cluster>,
    in_use: Mutex<BTreeMap<String, Weak<dyn Program>>>,
    jobs: Mutex<BTreeMap<String, Job>>,
    /// One compilation already uses every core, and may use much memory.
    compiling: LongMutex<()>,
}

impl Programs {
    pub fn new(cluster: &Arc<Cluster>, compiler: Box<dyn Compiler>) -> Arc<Self> {
        let (in_use, jobs, compiling) = Default::default();
        Arc::new(Self { compiler, cluster: cluster.clone(), in_use, jobs, compiling })
    }

    fn remember(&self, sha256: &str, program: Arc<dyn Program>) -> Arc<dyn Program> {
        let mut in_use = self.in_use.lock();
        in_use.retain(|_, program| program.strong_count() > 0);
        in_use.insert(sha256.to_owned(), Arc::downgrade(&program));
        program
    }

    fn compiled(&self, sha256: &str) -> Option<Arc<dyn Program>> {
        let in_use = self.in_use.lock().get(sha256).and_then(Weak::upgrade);
        in_use.or_else(|| Some(self.remember(sha256, self.compiler.cached(sha256)?)))
    }

    /// For an upload. It waits for its turn.
    pub fn compile(&self, wasm: &[u8], sha256: &str) -> Result<Arc<dyn Program>, InvalidModule> {
        if let Some(program) = self.compiled(sha256) {
            return Ok(program);
        }
        let _turn = self.compiling.lock();
        self.compiled(sha256).map_or_else(|| Ok(self.remember(sha256, self.compiler.compile(wasm, sha256)?)), Ok)
    }

    pub fn forget_old_outcomes(&self) {
        self.jobs.lock().retain(|_, job| !matches!(job, Job::Ended { kept_until, .. } if *kept_until < Instant::now()));
    }

    /// `None` while it is being compiled. The catalog's waiters are woken when that ends.
    pub fn get(self: &Arc<Self>, version: &Arc<ModuleVersion>) -> Result<Option<Arc<dyn Program>>, Problem> {
        self.forget_old_outcomes();
        match self.jobs.lock().get(&version.sha256) {
            Some(Job::Running) => return Ok(None),
            Some(Job::Ended { outcome, .. }) => return outcome.clone().map(Some),
            None => {}
        }
        if let Some(program) = self.compiled(&version.sha256) {
            return Ok(Some(program));
        }
        let mut jobs = self.jobs.lock();
        if !jobs.contains_key(&version.sha256) {
            let (programs, stored) = (self.clone(), version.clone());
            runtime::spawn("compile", move || programs.run_job(&stored))
                .map_err(|error| Problem::new(ProblemCode::HostResources, format!("cannot start a thread: {error}")))?;
            jobs.insert(version.sha256.clone(), Job::Running);
        }
        Ok(None)
    }

    fn run_job(&self, version: &ModuleVersion) {
        // Before the fetch, so that only one job at a time holds a module's bytes.
        let turn = self.compiling.lock();
        let (outcome, keep) = match self.cluster.blobs.fetch(version) {
            Ok(wasm) => {
                (self.compiler.compile(&wasm, &version.sha256).map_err(|error| error.to_string()), KEEP_OUTCOME)
            }
            Err(error) => (Err(error.message), FETCH_AGAIN_AFTER),
        };
        drop(turn);
        let outcome = outcome
            .map(|program| self.remember(&version.sha256, program))
            .map_err(|reason| Problem::new(ProblemCode::ModuleUnavailable, reason));
        self.jobs.lock().insert(version.sha256.clone(), Job::Ended { outcome, kept_until: Instant::now() + keep });
        self.cluster.catalog.wake();
    }
}
