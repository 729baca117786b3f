//! A spec's guest, with all that it needs to start: its code, its secrets and its tables.

use std::sync::Arc;
use std::time::Duration;

use super::secrets::read_secrets;
use super::shared::Services;
use super::tables::TableCopy;
use crate::model::{Problem, ProblemCode, SecretDigests, Spec};
use crate::pipeline::{
    Environment, Expiry, Formats, Input, LogSink, OutputRules, OutputTopic, Program, Registry, RunError, Runner,
    SchemaError, Secrets, Stamp, Usage, follows_input,
};
use crate::state::Table;

/// A supervisor has a pause to attend to meanwhile.
const SCHEMA_PATIENCE: Duration = Duration::from_millis(300);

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
    /// For a preview or a shadow, a scratch copy: neither may register a schema.
    pub registry: Option<Arc<dyn Registry>>,
}

impl Guest {
    /// `None` while its module is being compiled, or its outputs' schemas fetched.
    pub fn load(services: &Services, spec: &Spec, owner: Owner) -> Result<Option<Self>, Problem> {
        let (secrets, secret_digests) = read_secrets(&*services.machine, spec, owner.id)?;
        let version = services.cluster.catalog.read().version_of(spec).cloned();
        let version = version
            .ok_or_else(|| Problem::new(ProblemCode::ModuleUnavailable, "the module version has been deleted"))?;
        let Some(program) = services.programs.get(&version)? else {
            return Ok(None);
        };
        let formats = match Formats::load(owner.registry, spec, SCHEMA_PATIENCE) {
            Err(SchemaError::Pending) => return Ok(None),
            formats => formats.map_err(|error| error.problem())?,
        };
        let open = |topic: &String| services.tables.open(topic, formats.parts(topic), services.registry.clone());
        let tables: Vec<_> = spec.tables.iter().map(open).collect::<Result<_, _>>()?;
        let environment = Environment {
            name: owner.name.to_owned(),
            inputs: Input::all_of(spec),
            outputs: spec.outputs.clone(),
            topic_prefix: spec.topic_prefix.clone(),
            secrets: Secrets::new(secrets.values().map(String::as_str)),
            config: spec.config.clone().into_iter().chain(secrets).collect(),
            tables: tables.iter().map(|table| (table.topic.clone(), table.clone() as Arc<dyn Table>)).collect(),
            limits: spec.limits,
            formats,
            log: owner.log,
            usage: owner.usage,
        };
        let follow_input = follows_input(spec, program.abi());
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
        let rules =
            OutputRules { topics, follow_input: self.follow_input, stamp, expiry, run: None, warm_up_until: None };
        Runner::start(self.program.clone(), self.environment.clone(), rules)
    }
}
