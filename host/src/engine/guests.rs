//! Gets a spec's guest ready, off the data path: its code, its secrets and its tables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::secrets;
use super::tables::{TableCopy, Tables};
use crate::catalog::{ModuleVersion, Partitioner, SecretDigests, Spec, Transform};
use crate::cluster::{Cluster, Problem, ProblemCode};
use crate::pipeline::{Expiry, OutputRules, OutputTopic, RunError, Runner, Stamp};
use crate::sandbox::{Abi, Compiler, Environment, InvalidModule, LogSink, Program, Secrets, Usage};
use crate::state::{Disk, Table};

/// Each try holds up every other compilation, and may have run the machine out of memory.
const COMPILE_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub struct Guest {
    program: Arc<Program>,
    pub environment: Arc<Environment>,
    tables: Vec<Arc<TableCopy>>,
    follow_input: bool,
    allow_expiry: bool,
    pub secret_digests: SecretDigests,
}

impl Guest {
    pub fn tables_are_ready(&self) -> Result<bool, Problem> {
        self.tables.iter().try_fold(true, |all, table| Ok(table.is_ready()? && all))
    }

    pub fn start(
        &self,
        topics: Vec<OutputTopic>,
        input_retention_ms: Option<i64>,
        stamp: Option<Stamp>,
    ) -> Result<Runner, RunError> {
        let expiry = if self.allow_expiry { Expiry::Allowed } else { Expiry::Refused { input_retention_ms } };
        Runner::start(
            self.program.clone(),
            self.environment.clone(),
            OutputRules { topics, follow_input: self.follow_input, stamp, expiry },
        )
    }
}

pub struct Guests {
    pub compiler: Compiler,
    cluster: Arc<Cluster>,
    tables: Tables,
    secrets_dir: Option<PathBuf>,
    /// By SHA-256.
    loaded: Mutex<BTreeMap<String, Weak<Program>>>,
    /// By SHA-256, stored modules that did not compile here a short while ago.
    failed: Mutex<BTreeMap<String, (Instant, Problem)>>,
    /// One compilation already uses every core, and may use much memory.
    compiling: Mutex<()>,
}

impl Guests {
    pub(super) fn new(
        cluster: &Arc<Cluster>,
        disk: &Arc<Disk>,
        cache: PathBuf,
        secrets_dir: Option<PathBuf>,
    ) -> anyhow::Result<Self> {
        let tables = Tables::new(&cluster.link, disk);
        Ok(Self {
            compiler: Compiler::new(cache)?,
            cluster: cluster.clone(),
            tables,
            secrets_dir,
            loaded: Mutex::default(),
            failed: Mutex::default(),
            compiling: Mutex::default(),
        })
    }

    fn remember(&self, sha256: &str, program: Program) -> Arc<Program> {
        let (program, mut loaded) = (Arc::new(program), self.loaded.lock());
        loaded.retain(|_, program| program.strong_count() > 0);
        loaded.insert(sha256.to_owned(), Arc::downgrade(&program));
        program
    }

    fn compiled(&self, sha256: &str) -> Option<Arc<Program>> {
        let loaded = self.loaded.lock().get(sha256).and_then(Weak::upgrade);
        loaded.or_else(|| Some(self.remember(sha256, self.compiler.cached(sha256)?)))
    }

    pub fn compile(&self, wasm: &[u8], sha256: &str) -> Result<Arc<Program>, InvalidModule> {
        let _turn = self.compiling.lock();
        self.compiled(sha256).map_or_else(|| Ok(self.remember(sha256, self.compiler.compile(wasm, sha256)?)), Ok)
    }

    fn program(&self, version: &ModuleVersion) -> Result<Arc<Program>, Problem> {
        if let Some(program) = self.compiled(&version.sha256) {
            return Ok(program);
        }
        self.failed.lock().retain(|_, (at, _)| at.elapsed() < COMPILE_AGAIN_AFTER);
        if let Some((_, problem)) = self.failed.lock().get(&version.sha256) {
            return Err(problem.clone());
        }
        let wasm =
            self.cluster.blobs.fetch(version).map_err(|error| Problem::new(ProblemCode::ModuleUnavailable, error))?;
        self.compile(&wasm, &version.sha256).map_err(|error| {
            let problem = Problem::new(ProblemCode::ModuleUnavailable, error);
            self.failed.lock().insert(version.sha256.clone(), (Instant::now(), problem.clone()));
            problem
        })
    }

    /// Of this host's values.
    pub fn secret_digests(&self, transform: &Transform) -> Result<SecretDigests, Problem> {
        Ok(secrets::read(self.secrets_dir.as_deref(), transform.spec(), &transform.id)?.1)
    }

    /// May compile, and so take many seconds. `id` is the transform's.
    pub fn load(&self, name: &str, id: &str, spec: &Spec, log: LogSink, usage: Arc<Usage>) -> Result<Guest, Problem> {
        let (secrets, secret_digests) = secrets::read(self.secrets_dir.as_deref(), spec, id)?;
        let tables: Vec<_> = spec.tables.iter().map(|topic| self.tables.open(topic)).collect::<Result<_, _>>()?;
        let version = self.cluster.catalog.read().version_of(spec).cloned();
        let version = version
            .ok_or_else(|| Problem::new(ProblemCode::ModuleUnavailable, "the module version has been deleted"))?;
        let program = self.program(&version)?;
        let environment = Environment {
            name: name.to_owned(),
            inputs: spec.inputs.clone(),
            outputs: spec.outputs.clone(),
            secrets: Secrets::new(secrets.values().map(String::as_str)),
            config: spec.config.clone().into_iter().chain(secrets).collect(),
            tables: spec
                .tables
                .iter()
                .cloned()
                .zip(tables.iter().map(|table| table.clone() as Arc<dyn Table>))
                .collect(),
            limits: spec.limits.into(),
            log,
            usage,
        };
        let follow_input =
            spec.partitioner.map_or(program.abi == Abi::Redpanda, |partitioner| partitioner == Partitioner::Input);
        Ok(Guest {
            program,
            environment: Arc::new(environment),
            tables,
            follow_input,
            allow_expiry: spec.allow_expiry,
            secret_digests,
        })
    }
}
