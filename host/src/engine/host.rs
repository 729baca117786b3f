//! One host's engine: its services, and a supervisor for each transform.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use super::services::Services;
use super::supervisor::Supervisor;
use crate::model::{FORMAT, HostReport};
use crate::runtime::now_ms;

pub struct Engine {
    services: Arc<Services>,
    /// The parts of this host's report that never change.
    pub(super) constant_report: HostReport,
    /// By transform id.
    supervisors: Mutex<BTreeMap<String, Arc<Supervisor>>>,
}

impl Deref for Engine {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.services
    }
}

impl Engine {
    pub fn new(services: Services, listen: String) -> Arc<Self> {
        let identity = &services.cluster.identity;
        let constant_report = HostReport {
            id: identity.host.clone(),
            boot: identity.boot.clone(),
            name: services.machine.name(),
            listen,
            version: env!("CARGO_PKG_VERSION").into(),
            format: FORMAT,
            started_at: identity.started_at,
            ..HostReport::default()
        };
        Arc::new(Self { services: Arc::new(services), constant_report, supervisors: Mutex::default() })
    }

    pub(super) fn supervise_all(&self) {
        let mut supervisors = self.supervisors.lock();
        supervisors.retain(|_, supervisor| !supervisor.has_finished());
        for transform in self.cluster.catalog.transforms() {
            if !supervisors.contains_key(&transform.id) && self.may_run() {
                match Supervisor::start(&self.services, &transform) {
                    Ok(supervisor) => drop(supervisors.insert(transform.id.clone(), supervisor)),
                    Err(error) => tracing::error!(transform = transform.name, "cannot start a thread: {error}"),
                }
            }
        }
    }

    pub(super) fn supervisors(&self) -> Vec<Arc<Supervisor>> {
        self.supervisors.lock().values().cloned().collect()
    }

    /// This host as it is now.
    pub fn report(&self) -> HostReport {
        let transforms =
            self.supervisors().into_iter().map(|supervisor| (supervisor.deployment.id.clone(), supervisor.report()));
        HostReport { at: now_ms(), transforms: transforms.collect(), ..self.constant_report.clone() }
    }
}
