//! Connections to brokers, on tokio: what `protocol` sends its requests over on a host.

mod connection;
mod framing;
mod given;
mod handshake;
mod options;
mod sasl;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

use crate::protocol::{Address, Connection, Network};
pub use given::Given;
pub use options::Options;
pub use sasl::Bearer;

pub struct Sockets {
    executor: Handle,
    /// Its threads compress and unpack. Each has a heap of its own, so more than the cores would only take memory.
    codecs: Handle,
    options: Arc<Options>,
}

impl Sockets {
    /// Its threads are apart from the API's, so that neither can hold up the other. They last as long as the process.
    pub fn start(options: Options) -> std::io::Result<Self> {
        let cores = std::thread::available_parallelism()?.get();
        let keep = |runtime: Runtime| Box::leak(Box::new(runtime)).handle().clone();
        let mut executor = Builder::new_multi_thread();
        // Its blocking threads look up names.
        executor.worker_threads(cores.div_ceil(4).min(8)).max_blocking_threads(16).thread_name("kafka-io").enable_all();
        let codecs =
            Builder::new_current_thread().max_blocking_threads(cores.max(2)).thread_name("kafka-codec").build()?;
        Ok(Self { executor: keep(executor.build()?), codecs: keep(codecs), options: Arc::new(options) })
    }
}

impl Network for Sockets {
    fn connection(&self, address: &Address) -> Arc<dyn Connection> {
        let (connection, serve) = connection::open(address.clone(), self.options.clone(), self.codecs.clone());
        self.executor.spawn(serve);
        Arc::new(connection)
    }

    fn after(&self, pause: Duration, work: Box<dyn FnOnce() + Send>) {
        self.executor.spawn(async move {
            tokio::time::sleep(pause).await;
            work();
        });
    }
}
