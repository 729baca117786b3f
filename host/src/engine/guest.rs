//! A spec's guest, with all that it needs to start: its code, its secrets and its tables.

use std::sync::Arc;

use super::secrets::read_secrets;
use super::services::Services;
use super::tables::TableCopy;
use crate::model::{Abi, Partitioner, Problem, ProblemCode, SecretDigests, Spec};
use crate::pipeline::{
    Environment, Expiry, LogSink, OutputRules, OutputTopic, Program, RunError, Runner, Secrets, Stamp, Usage,
};
use crate::state::Table;

pub struct Guest {
    program: Arc<dyn Program>,
    pub environment: Arc<Environment>,
    pub tables: Vec<Arc<TableCopy>>,
    follow_input: bool,
    allow_expiry: bool,
    pub secret_digests: SecretDigests,
}

/// Whom a guest is loaded for.
pub struct Owner<'a> {
    pub name: &'a str,
    pub id: &'a str,
    pub log: LogSink,
    pub usage: Arc<Usage>,
}

impl Guest {
    /// `None` while its module is being compiled.
    pub fn load(services: &Services, spec: &Spec, owner: Owner) -> Result<Option<Self>, Problem> {
        let (secrets, secret_digests) = read_secrets(&*services.machine, spec, owner.id)?;
        let version = services.cluster.catalog.read().version_of(spec).cloned();
        let version = version
            .ok_or_else(|| Problem::new(ProblemCode::ModuleUnavailable, "the module version has been deleted"))?;
        let Some(program) = services.programs.get(&version)? else {
            return Ok(None);
        };
        let tables: Vec<_> = spec.tables.iter().map(|topic| services.tables.open(topic)).collect::<Result<_, _>>()?;
        let environment = Environment {
            name: owner.name.to_owned(),
            inputs: spec.inputs.clone(),
            outputs: spec.outputs.clone(),
            secrets: Secrets::new(secrets.values().map(String::as_str)),
            config: spec.config.clone().into_iter().chain(secrets).collect(),
            tables: tables.iter().map(|table| (table.topic.clone(), table.clone() as Arc<dyn Table>)).collect(),
            limits: spec.limits,
            time: spec.time.clone(),
            log: owner.log,
            usage: owner.usage,
        };
        let follow_input =
            spec.partitioner.map_or(program.abi() == Abi::Redpanda, |partitioner| partitioner == Partitioner::Input);
        let (environment, allow_expiry) = (Arc::new(environment), spec.allow_expiry);
        Ok(Some(Self { program, environment, tables, follow_input, allow_expiry, secret_digests }))
    }

    /// The first that is still loading.
    pub fn loading_table(&self) -> Result<Option<&str>, Problem> {
        self.tables.iter().try_fold(None, |first, table| Ok(first.or((!table.is_ready()?).then_some(&*table.topic))))
    }

    pub fn start(
        &self,
        topics: Vec<OutputTopic>,
        input_retention_ms: Option<i64>,
        stamp: Option<Stamp>,
    ) -> Result<Runner, RunError> {
        let expiry = if self.allow_expiry { Expiry::Allowed } else { Expiry::Refused { input_retention_ms } };
        let rules = OutputRules { topics, follow_input: self.follow_input, stamp, expiry };
        Runner::start(self.program.clone(), self.environment.clone(), rules)
    }
}
