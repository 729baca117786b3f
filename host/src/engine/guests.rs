//! Gets a spec's guest ready, off the data path: its code, its secrets and its tables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::tables::{TableCopy, Tables};
use crate::catalog::{ModuleVersion, Partitioner, Secret, Spec};
use crate::cluster::{Cluster, Problem, ProblemCode};
use crate::pipeline::{OutputRules, OutputTopic, RunError, Runner, Stamp};
use crate::sandbox::{Abi, Compiler, Environment, InvalidModule, LogSink, Program, Secrets, Usage};
use crate::state::{Disk, Table};

const MAX_SECRET_BYTES: usize = 64 * 1024;
/// Each try holds up every other compilation, and may have run the machine out of memory.
const COMPILE_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub struct Guest {
    program: Arc<Program>,
    pub environment: Arc<Environment>,
    tables: Vec<Arc<TableCopy>>,
    follow_input: bool,
}

impl Guest {
    pub fn tables_are_ready(&self) -> Result<bool, Problem> {
        self.tables.iter().try_fold(true, |all, table| Ok(table.is_ready()? && all))
    }

    pub fn start(&self, topics: Vec<OutputTopic>, stamp: Option<Stamp>) -> Result<Runner, RunError> {
        Runner::start(
            self.program.clone(),
            self.environment.clone(),
            OutputRules { topics, follow_input: self.follow_input, stamp },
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

    fn secret(&self, name: &str, secret: &Secret) -> Result<String, Problem> {
        let missing = |reason: String| {
            Problem::new(
                ProblemCode::SecretMissing,
                format!("the secret {name} is not available on this host: {reason}"),
            )
        };
        let value = match (secret, &self.secrets_dir) {
            (Secret::Env(variable), _) => {
                std::env::var(variable).map_err(|_| missing(format!("{variable} is not set, or is not UTF-8")))?
            }
            (Secret::File(file), None) => {
                return Err(missing(format!("it is in the file {file}, but the host has no --secrets-dir")));
            }
            (Secret::File(file), Some(dir)) => {
                let text = std::fs::read_to_string(dir.join(file))
                    .map_err(|error| missing(format!("cannot read the file {file}: {error}")))?;
                text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()
            }
        };
        if value.len() > MAX_SECRET_BYTES {
            return Err(missing(format!("it is over {MAX_SECRET_BYTES} bytes")));
        }
        Ok(value)
    }

    /// May compile, and so take many seconds.
    pub fn load(&self, name: &str, spec: &Spec, log: LogSink, usage: Arc<Usage>) -> Result<Guest, Problem> {
        let secrets = spec.secrets.iter().map(|(name, secret)| Ok((name.clone(), self.secret(name, secret)?)));
        let secrets: BTreeMap<_, _> = secrets.collect::<Result<_, Problem>>()?;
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
        Ok(Guest { program, environment: Arc::new(environment), tables, follow_input })
    }
}
