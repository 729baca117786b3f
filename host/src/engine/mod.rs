//! Runs the catalog's transforms. It knows nothing of HTTP.
//!
//! ```text
//! Engine ─ a keeper for each transform: loads its guest, and hands a Plan to
//!            └ workers, one thread each, which run one Session after another:
//!                read ▶ Processor ▶ Transaction ▶ commit ▶ apply state
//! ```
//!
//! A session is a group member, a reader, a producer, a guest and some lanes. There is one way to
//! recover from anything: drop the session, and start another from the broker's offsets.

mod checkpoint;
mod crash_point;
mod guests;
mod janitor;
mod keeper;
mod lane;
pub mod letter;
mod meters;
mod monitor;
mod opening;
mod processor;
mod redrive;
pub mod rollout;
mod secrets;
mod session;
mod shadow;
pub mod status;
mod suspicion;
pub mod tables;
mod topics;
mod transaction;
mod worker;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use checkpoint::{Checkpoint, Resume};
pub use guests::{Guest, Guests};
pub use monitor::{Monitor, Point};
pub use topics::output_topic;

use crate::catalog::Transform;
use crate::cluster::{Cluster, HostReport};
use crate::kafka::{self, Committed, Partition};
use crate::state::Disk;
use crate::{clock, threads};
use keeper::Keeper;

pub struct Engine {
    pub cluster: Arc<Cluster>,
    pub guests: Guests,
    pub monitor: Monitor,
    disk: Arc<Disk>,
    /// The parts of this host's report that never change.
    card: HostReport,
    /// By transform id.
    keepers: Mutex<BTreeMap<String, Arc<Keeper>>>,
    stopping: AtomicBool,
}

impl Engine {
    pub fn new(
        cluster: Cluster,
        data_dir: &Path,
        secrets_dir: Option<PathBuf>,
        listen: String,
    ) -> anyhow::Result<Arc<Self>> {
        let (cluster, disk) = (Arc::new(cluster), Disk::new(data_dir.join("state")));
        let identity = &cluster.identity;
        let card = HostReport {
            id: identity.host.clone(),
            boot: identity.boot.clone(),
            name: machine_name(),
            listen,
            version: env!("CARGO_PKG_VERSION").into(),
            format: crate::catalog::FORMAT,
            started_at: identity.started_at,
            ..HostReport::default()
        };
        let guests = Guests::new(&cluster, &disk, data_dir.join("compiled"), secrets_dir)?;
        Ok(Arc::new(Self {
            cluster,
            guests,
            monitor: Monitor::default(),
            disk,
            card,
            keepers: Mutex::default(),
            stopping: AtomicBool::new(false),
        }))
    }

    /// Waits for Kafka, then keeps a keeper for each transform until `stop` or a fatal error.
    pub fn run(self: &Arc<Self>) -> anyhow::Result<()> {
        self.cluster.connect()?;
        self.every("reporter", Duration::from_secs(1), Self::publish_report)?;
        self.every("monitor", Duration::from_secs(1), monitor::sample)?;
        self.every("unowned", Duration::from_secs(1), monitor::unowned_offsets())?;
        self.every("rollouts", Duration::from_millis(500), rollout::judge)?;
        self.every("fencer", Duration::from_millis(250), janitor::fencer())?;
        self.every("sweeper", Duration::from_secs(1), janitor::sweeper())?;
        let mut seen = -1;
        while !self.stopping.load(SeqCst) {
            anyhow::ensure!(
                !self.cluster.roster.has_elder_twin(),
                "another running host has this host's id {}: its data directory is a copy of that one's. Delete identity.json from the copy",
                self.card.id
            );
            seen = self.cluster.catalog.wait_for_change(seen, Duration::from_millis(500));
            let mut keepers = self.keepers.lock();
            keepers.retain(|_, keeper| !keeper.has_finished());
            for transform in self.cluster.catalog.transforms() {
                if !keepers.contains_key(&transform.id) && self.may_run() {
                    match Keeper::start(self, &transform) {
                        Ok(keeper) => drop(keepers.insert(transform.id.clone(), keeper)),
                        Err(error) => tracing::error!(transform = transform.name, "cannot start a thread: {error}"),
                    }
                }
            }
        }
        Ok(())
    }

    fn may_run(&self) -> bool {
        !self.stopping.load(SeqCst) && self.cluster.catalog.unreadable().is_none()
    }

    fn every(
        self: &Arc<Self>,
        name: &str,
        period: Duration,
        mut chore: impl FnMut(&Self) + Send + 'static,
    ) -> std::io::Result<()> {
        let engine = self.clone();
        threads::spawn(name, move || {
            while !engine.stopping.load(SeqCst) {
                let began = Instant::now();
                chore(&engine);
                std::thread::sleep(period.saturating_sub(began.elapsed()));
            }
        })
        .map(drop)
    }

    fn keepers(&self) -> Vec<Arc<Keeper>> {
        self.keepers.lock().values().cloned().collect()
    }

    /// The transform's offsets, as Kafka holds them.
    pub fn committed(
        &self,
        transform: &Transform,
        partitions: &[Partition],
    ) -> kafka::Result<BTreeMap<Partition, Committed>> {
        let link = &self.cluster.link;
        kafka::group_offsets(&link.settings, &link.namespace.group(&transform.name, &transform.id), partitions)
    }

    /// This host as it is now.
    pub fn report(&self) -> HostReport {
        let transforms = self.keepers().into_iter().map(|keeper| (keeper.id.clone(), keeper.report())).collect();
        HostReport { at: clock::now_ms(), transforms, ..self.card.clone() }
    }

    fn publish_report(&self) {
        if let Err(error) = self.cluster.roster.publish(&self.report()) {
            tracing::debug!("{error}");
        }
    }

    /// The Prometheus text of this host's metrics.
    pub fn metrics(&self) -> String {
        meters::encode(self.keepers(), self.status_board())
    }

    /// Has each worker commit what it has and leave its group. Returns whether all did in time;
    /// the transactions of the rest are never committed.
    pub fn stop(self: &Arc<Self>, grace: Duration) -> bool {
        let deadline = Instant::now() + grace;
        let wait_until = |deadline, done: &dyn Fn() -> bool| {
            while !done() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(5));
            }
            done()
        };
        self.stopping.store(true, SeqCst);
        self.cluster.catalog.wake();
        let keepers = self.keepers();
        keepers.iter().for_each(|keeper| keeper.stop_workers());
        let stopped = wait_until(deadline, &|| keepers.iter().all(|keeper| keeper.workers_have_finished()));
        // After an unclean stop the others should miss this host, and fence it.
        if stopped && self.cluster.link.health().is_ok() && !self.cluster.roster.has_elder_twin() {
            let engine = self.clone();
            let farewell = threads::spawn("farewell", move || {
                engine.cluster.logs.flush();
                let _ = engine.cluster.roster.publish(&HostReport {
                    stopped: true,
                    at: clock::now_ms(),
                    ..engine.card.clone()
                });
            });
            wait_until(deadline.min(Instant::now() + Duration::from_secs(2)), &|| {
                farewell.as_ref().map_or(true, |thread| thread.is_finished())
            });
        }
        stopped
    }
}

fn machine_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is longer than it is said to be, so it stays terminated.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    std::ffi::CStr::from_bytes_until_nul(&name).map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}
